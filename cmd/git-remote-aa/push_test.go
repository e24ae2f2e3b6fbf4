package main

import (
	"os"
	"path/filepath"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestOnePushWaitsAndSucceeds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.remote.Hook("post-receive", `printf 'Open a pull request\n\033[2Kok\n'`)
	work := r.agent.Clone("aa::site")
	old, id := work.ID("HEAD"), work.Commit("a.txt", "a\n")
	push := work.Start("push", "-o", `note=Adds "café", as asked`)
	plan := r.Review(push.PlanID())
	want(t, "the origin", plan.Origin, gate.Origin{Project: work.Dir, Branch: "main", Host: "git"})
	want(t, "the remote's main", r.remote.ID("main"), old)
	want(t, "the tracking branch", work.ID("origin/main"), old)
	shown, err := r.Command(r.Owner, "aactl", "show", plan.ID).Output()
	dt.Must(t, err)
	wantText(t, string(shown), `Adds "café", as asked`)

	r.Decide(api.Approve, plan.Proposal)
	out := push.Succeeds()
	wantText(t, out, "aactl approve "+plan.ID, "\nremote: Open a pull request\n", "main -> main")
	wantNoText(t, out, "\x1b")
	want(t, "the remote's main", r.remote.ID("main"), id)
	want(t, "the tracking branch", work.ID("origin/main"), id)
	wantText(t, work.Start("push").Succeeds(), "Everything up-to-date")
	r.wantPlans(1)
}

func TestBranchesTagsAndDeletions(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.remote.Git("branch", "stale")
	work := r.agent.Clone("aa::site")
	work.Git("switch", "--quiet", "--create", "thème")
	first, second := work.Commit("a.txt", "a\n"), work.Commit("b.txt", "b\n")
	work.Git("tag", "-a", "-m", "One", "v1")
	out := r.approved(work, "--atomic", "--porcelain", "-u", "origin", "thème", "v1", ":stale", ":/Change a.txt:refs/heads/main")
	wantText(t, out, "*\trefs/heads/thème:refs/heads/thème\t[new branch]", "[new tag]", "-\t:refs/heads/stale\t[deleted]", "Done")
	for ref, id := range map[string]string{"main": first, "thème": second, "v1": work.ID("v1"), "stale": ""} {
		want(t, "the remote's "+ref, r.remote.ID(ref), id)
	}
	want(t, "the upstream branch", work.Git("rev-parse", "--abbrev-ref", "@{upstream}"), "origin/thème")
	r.wantPlans(1)

	wantText(t, r.approved(work, "origin", "--delete", "v1"), "[deleted]")
	want(t, "the remote's tag", r.remote.ID("v1"), "")
}

func TestRewindNeedsForceOrALease(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	work := r.agent.Clone("aa::site")
	theirs, ours := r.moveOn("theirs.txt", "theirs\n"), work.Commit("ours.txt", "ours\n")
	wantText(t, work.Fails("push"), "[rejected]", "(fetch first)")
	wantText(t, work.Fails("push", "--dry-run"), "(fetch first)")
	wantText(t, work.Fails("push", "--force-with-lease"), "(stale info)")
	wantText(t, work.Fails("push", "--atomic", "origin", "main", "main:topic"), "(fetch first)", "atomic push failed")
	r.wantPlans(0)

	// As with any remote, the other refs of a push that is not atomic go ahead.
	push := work.Start("push", "origin", "main", "main:topic")
	r.DecideID(api.Approve, push.PlanID())
	wantText(t, push.Fails(), "(fetch first)", "[new branch]")
	want(t, "the remote's main", r.remote.ID("main"), theirs)
	want(t, "the remote's topic", r.remote.ID("topic"), ours)

	work.Git("fetch", "--quiet")
	wantText(t, work.Fails("push"), "(non-fast-forward)")
	wantText(t, work.Fails("push", "origin", "HEAD^{tree}:refs/heads/main"), "(needs force)")
	wantText(t, r.approved(work, "--force-with-lease", "--force-if-includes", "--force-with-lease=main:"+theirs), "(forced update)")
	want(t, "the remote's main", r.remote.ID("main"), ours)
	wantText(t, r.approved(work, "--force", "origin", theirs+":main"), "(forced update)")
	want(t, "the remote's main", r.remote.ID("main"), theirs)
}

func TestPushesThatMakeNoPlan(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[upstream.site.write.push]", `rules = [{ require = "!('secret.txt' in args.paths)", message = "keep secrets out" }]`)
	work := r.agent.Clone("aa::site")
	old := work.ID("HEAD")
	work.Commit("secret.txt", "a\n")
	wantText(t, work.Start("push", "--dry-run", "origin", "main", "main:topic").Succeeds(), "main -> main", "[new branch]")
	want(t, "the tracking branch", work.ID("origin/main"), old)
	for cause, args := range map[string][]string{
		"keep secrets out":       {"origin", "main"},
		"only branches and tags": {"--dry-run", "origin", "main:refs/notes/x"},
		"hidden characters":      {"origin", "main:a\u202Eb"},
		"use letters, digits":    {"--dry-run", "origin", "main:$(x)"},
		`"ci.skip" is refused`:   {"-o", "ci.skip"},
		"leave out --signed":     {"--signed"},
		"the note is not UTF-8":  {"-o", "note=caf\xe9"},
	} {
		wantText(t, work.Fails(append([]string{"push"}, args...)...), cause)
	}
	for _, wait := range []string{"soon", "90", "-1s"} {
		work.Env = append(work.Env, "AA_WAIT="+wait)
		wantText(t, work.Fails("push", "origin", old+":refs/heads/topic"), "AA_WAIT")
	}
	r.wantPlans(0)
}

func TestPackThatCannotBeMadeIsNoPlan(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	work := r.agent.Clone("aa::site")
	work.Commit("a.txt", "a\n")
	blob := work.ID("HEAD:a.txt")
	dt.Must(t, os.Remove(filepath.Join(work.Dir, ".git/objects", blob[:2], blob[2:])))
	wantText(t, work.Fails("push"), "cannot pack the commits", blob)
	r.wantPlans(0)
}

func TestOnlyNewCommitsAreSent(t *testing.T) {
	t.Parallel()
	r := newRig(t, `max_pack = "64KiB"`)
	r.moveOn("big.bin", noise(100<<10))
	work := r.agent.Clone("aa::site")
	work.Commit("a.txt", "a\n")
	work.Propose("origin", "HEAD:first")
	r.moveOn("b.txt", "b\n")
	work.Propose("origin", "HEAD:second")
	// In a shared clone the tracking branches are the owner's, which may be ahead of the remote.
	work.Git("update-ref", "refs/remotes/origin/main", "HEAD")
	work.Propose("origin", "HEAD:third")

	work.Commit("big.bin", noise(1<<20))
	wantText(t, work.Fails("push", "origin", "HEAD:fourth"), "64 KiB", "max_pack")
	r.wantPlans(3)
}
