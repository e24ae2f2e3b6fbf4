package git_test

import (
	"slices"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export/git/remote"
	"agentapprovals/gate"
)

func TestRemoteGetsOnlyTheReviewedObjects(t *testing.T) {
	r := start(t)
	smuggled := r.work.Commit("secret", "unreviewed\n")
	blob := r.work.ID("HEAD:secret")
	r.work.Git("reset", "--hard", r.first)
	shown := r.work.Commit("page", "reviewed\n")
	p, err := r.send(r.pack(smuggled, shown), remote.Update{Ref: mainRef, Old: r.first, New: shown})
	dt.Must(t, err)

	p = r.Decide(api.Approve, p)
	wantOutcome(t, p, gate.Applied, "")
	want(t, "verified", *p.Verified, true)
	want(t, "main", r.remote.ID("main"), shown)
	want(t, "the remote having the other objects", has(&r.remote.Repo, smuggled) || has(&r.remote.Repo, blob), false)
	r.agent.Clone("aa::site").Fails("fetch", "origin", smuggled)
	r.awaitNothingHeld()
}

func TestRulesSeeWhatTheUpstreamWorksOut(t *testing.T) {
	r := start(t, `[upstream.site.write.push]
rules = [
  { require = "args.repo == '' && args.refs.all(r, !r.forced)", message = "no rewinds" },
  { require = "!('deploy.sh' in args.paths)", message = "hands off deploy.sh" },
]`)
	r.work.Git("commit", "--amend", "--message", "Rewritten")
	_, err := r.send(r.pack("HEAD"), remote.Update{Ref: mainRef, Old: r.first, New: r.work.ID("HEAD"), Forced: false})
	contains(t, dt.WantCode(t, err, gate.CodeChecksFailed).Message, "no rewinds")

	r.work.Git("reset", "--hard", r.first)
	r.work.Commit("deploy.sh", "rm -r /\n")
	r.work.Git("revert", "--no-edit", "HEAD")
	contains(t, r.work.Fails("push"), "hands off deploy.sh")
	r.awaitNothingHeld()
}

func TestMovedRefIsDrift(t *testing.T) {
	for name, move := range map[string]func(r *rig, other *dt.Repo){
		"moved on": func(_ *rig, other *dt.Repo) {
			other.Commit("theirs", "1\n")
			other.Git("push")
		},
		"deleted":           func(r *rig, _ *dt.Repo) { r.remote.Git("update-ref", "-d", mainRef) },
		"a new ref is made": func(r *rig, _ *dt.Repo) { r.remote.Git("branch", "fix", "main") },
		"the same was pushed": func(r *rig, _ *dt.Repo) {
			r.work.Git("push", r.remote.Dir, "main", "main:fix")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.work.Commit("ours", "1\n")
			id := r.work.Propose("origin", "main", "main:fix")
			move(r, r.remote.Clone())
			before := r.remote.Git("for-each-ref")

			drift, err := r.Reviewer.Drift(ctx, id)
			dt.Must(t, err)
			want(t, "the drift that the owner is shown", drift.Drifted, true)
			contains(t, drift.Message, "has moved on the remote")
			wantOutcome(t, r.DecideID(api.Approve, id), gate.Failed, gate.CodeDrift)
			want(t, "the remote's refs", r.remote.Git("for-each-ref"), before)
		})
	}
}

func TestRefThatMovesDuringThePushIsDrift(t *testing.T) {
	r := start(t)
	other := r.remote.Clone()
	theirs := other.Commit("theirs", "1\n")
	other.Git("push", "origin", "main:spare")
	r.work.Commit("ours", "1\n")
	id := r.work.Propose()
	runs, resume := r.pause("pre-receive", 0)
	r.begin(id, runs)
	r.remote.Git("update-ref", mainRef, theirs)
	resume()
	wantOutcome(t, r.outcome(id), gate.Failed, gate.CodeDrift)
	want(t, "main", r.remote.ID("main"), theirs)
}

func TestPurgedHistoryIsNotPutBack(t *testing.T) {
	r := start(t)
	other := r.remote.Clone()
	leak := other.Commit("key", "leaked\n")
	other.Git("push")
	r.work.Git("pull")
	r.work.Commit("page", "1\n")
	first, second := r.work.Propose("origin", "main:first"), r.work.Propose("origin", "main:second")

	other.Commit("more", "1\n")
	other.Git("push")
	wantOutcome(t, r.DecideID(api.Approve, first), gate.Applied, "")

	r.remote.Git("update-ref", mainRef, r.first)
	r.remote.Git("branch", "-D", "first")
	p := r.DecideID(api.Approve, second)
	wantOutcome(t, p, gate.Failed, gate.CodeDrift)
	contains(t, p.Message, leak[:12])
	want(t, "the branch", r.remote.ID("second"), "")
}

func TestRemoteTakesAllRefsOrNone(t *testing.T) {
	r := start(t)
	r.remote.Hook("update", `[ "$1" != refs/heads/main ] || { echo main is protected; exit 1; }`)
	r.work.Commit("page", "1\n")
	p := r.DecideID(api.Approve, r.work.Propose("origin", "main", "main:fix"))
	wantOutcome(t, p, gate.Failed, "upstream_error")
	contains(t, p.Message, "main is protected")
	want(t, "the other branch", r.remote.ID("fix"), "")
}

func TestPushThatNeverReachedTheRemoteIsNotUnknown(t *testing.T) {
	r := start(t)
	r.work.Commit("page", "1\n")
	id := r.work.Propose()
	r.remote.Write("HEAD", "no longer a repository\n")
	wantOutcome(t, r.DecideID(api.Approve, id), gate.Failed, gate.CodeUnavailable)
}

func TestLostConnectionIsUnknownUnlessTheRefsTell(t *testing.T) {
	r := start(t)
	r.work.Commit("page", "1\n")
	r.remote.Hook("reference-transaction", `[ "$1" != committed ] || kill -9 $PPID`)
	wantOutcome(t, r.DecideID(api.Approve, r.work.Propose()), gate.Applied, "")

	r.work.Commit("page", "2\n")
	r.remote.Hook("pre-receive", "kill -9 $PPID")
	wantOutcome(t, r.DecideID(api.Approve, r.work.Propose()), gate.Unknown, "unanswered")
}

func TestKillIsUnknownAndReconcileReadsTheRemote(t *testing.T) {
	for name, c := range map[string]struct {
		hook string
		// then is what a colleague pushes before the owner reconciles.
		then  []string
		state gate.State
		code  gate.Code
	}{
		"before the update": {hook: "pre-receive", state: gate.Failed, code: gate.CodeNoEffect},
		"after the update":  {hook: "post-receive", state: gate.Applied},
		"and built upon":    {hook: "post-receive", then: []string{"--allow-empty"}, state: gate.Applied},
		"and rewritten":     {hook: "post-receive", then: []string{"--amend"}, state: gate.Unknown, code: gate.CodeInterrupted},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.work.Commit("page", "1\n")
			id := r.work.Propose()
			runs, _ := r.pause(c.hook, 1)
			r.begin(id, runs)
			r.Kill()
			r.Start()
			wantOutcome(t, r.Review(id).Proposal, gate.Unknown, gate.CodeInterrupted)
			status, err := r.Reviewer.Status(ctx)
			dt.Must(t, err)
			want(t, "what holds up the queue", status.Queues[0].BlockedBy, id)

			if r.remote.Hook(c.hook, "true"); c.then != nil {
				other := r.remote.Clone()
				other.Git(append([]string{"commit", "--message", "Theirs"}, c.then...)...)
				other.Git("push", "--force")
			}
			_, err = r.Reviewer.Decide(ctx, api.Reconcile, id, r.Review(id).Digest)
			want(t, "reconcile refusing", err != nil, c.state == gate.Unknown)
			wantOutcome(t, r.Review(id).Proposal, c.state, c.code)
			want(t, "the number of pushes", runs(), 1)
		})
	}
}

func TestCancelStopsThePush(t *testing.T) {
	r := start(t)
	r.work.Commit("page", "1\n")
	id := r.work.Propose()
	runs, _ := r.pause("pre-receive", 0)
	r.begin(id, runs)
	r.DecideID(api.Cancel, id)
	wantOutcome(t, r.outcome(id), gate.Unknown, gate.CodeCancelled)
	wantOutcome(t, r.DecideID(api.Reconcile, id), gate.Failed, gate.CodeNoEffect)
	r.awaitNothingHeld()
}

func TestTokenStaysInTheUpstream(t *testing.T) {
	t.Parallel()
	const token = "t0ken-of-the-forge"
	r := &rig{t: t, remote: dt.NewRemote(t, dt.Self())}
	r.remote.Serve(token)
	r.remote.Hook("pre-receive", "echo you came with "+token+"; exit 1")
	r.Daemon = dt.New(t, dt.Self(), dt.Self(), r.remote.Config("site", `secret_env = "GOOD"`)+r.remote.Config("wrong", `secret_env = "BAD"`)+r.remote.Config("none"))
	r.Wrap = []string{"env", "GOOD=me:" + token + "\r\n", "BAD=another"}
	r.Start()
	dt.Must(t, r.Reviewer.CheckAccess(ctx, "site"))
	for name, cause := range map[string]string{"wrong": "does not accept the upstream's token", "none": "wants a token"} {
		contains(t, dt.WantCode(t, r.Reviewer.CheckAccess(ctx, name), gate.CodeUnavailable).Message, cause)
	}

	work := r.Agent("a").Clone("aa::site")
	work.Commit("page", "1\n")
	push := work.Start("push")
	p := r.DecideID(api.Approve, push.PlanID())
	all := push.Fails() + p.Message + r.Log()
	contains(t, all, "you came with "+api.SecretMask)
	want(t, "the token being shown", strings.Contains(all, token), false)
	want(t, "the token being in a file", dt.Command(dt.Self(), "grep", "-rqF", token, r.State).Run() == nil, false)
}

func TestFetchIsALoggedReadAndEitherToolCanBeDenied(t *testing.T) {
	r := start(t, `deny = ["push"]`)
	events := r.Events("")
	want(t, "the last event", events[len(events)-1].Detail, "site: fetch")
	r.work.Commit("page", "1\n")
	contains(t, r.work.Fails("push"), "denies push")
	r.Reload(r.remote.Config("site", `deny = ["fetch"]`))
	contains(t, r.work.Fails("fetch"), "denies fetch")
}

func TestPushCannotBeEdited(t *testing.T) {
	r := start(t)
	r.work.Commit("page", "1\n")
	p := r.Review(r.work.Propose())
	want(t, "an edit being offered", p.Can(gate.VerbEdit), false)
	_, err := r.Reviewer.Edit(ctx, p.ID, api.Edit{Digest: p.Digest, Content: []byte(`{"refs":[]}`)})
	contains(t, dt.WantCode(t, err, gate.CodeInvalid).Message, "cannot be edited")
}

func TestRejectionIsRecalledForTheSameWorkUntilAPushIsApplied(t *testing.T) {
	r := start(t)
	follows := func(id string) bool {
		return slices.ContainsFunc(r.Review(id).Sections, func(s gate.Section) bool { return strings.HasPrefix(s.Message, "This follows plan") })
	}
	r.work.Commit("page", "1\n")
	r.DecideID(gate.VerbReject, r.work.Propose())
	want(t, "the same commit on another branch following it", follows(r.work.Propose("origin", "main:other")), true)

	r.work.Git("commit", "--amend", "--message", "Better")
	want(t, "other work following it", follows(r.work.Propose("origin", "main:unrelated")), false)
	better := r.work.Propose()
	want(t, "the next push of the branch following it", follows(better), true)
	wantOutcome(t, r.DecideID(api.Approve, better), gate.Applied, "")
	r.work.Commit("page", "2\n")
	want(t, "a push after an applied one following it", follows(r.work.Propose()), false)
}
