package daemon_test

import (
	"fmt"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestRemovingAnAgentClosesItsOpenProposals(t *testing.T) {
	r := newRig(t, "")
	other := r.Agent("b").Submit(dt.Document("B"))
	running := r.hold("hold")
	pending, queued, approved := r.set("50"), r.queue(r.set("60")), r.Decide(api.Approve, r.a.Submit(dt.Document("A")))
	_, err := r.Reviewer.RemoveAgent(ctx, "a")
	dt.Must(t, err)
	r.WantState(queued.ID, gate.Revoked)
	r.WantState(approved.ID, gate.Revoked)
	r.WantState(other.ID, gate.Pending)
	want(t, "the reason", r.Review(pending.ID).Reason, "its agent was removed")
	_, err = r.Reviewer.Decide(ctx, api.Approve, pending.ID, pending.Digest)
	dt.WantCode(t, err, gate.CodeWrongState)
	r.u.On("send", "")
	dt.Eventually(t, "the call that was running", func() bool { return r.Review(running.ID).State == gate.Applied })
	r.wantCalls("set")
}

func TestTokenChangeThatIsSentAgainCountsOnce(t *testing.T) {
	d := dt.Start(t, "")
	_, first := apiclient.NewToken()
	token, second := apiclient.NewToken()
	for range 2 {
		_, err := d.Reviewer.AddAgent(ctx, api.NewAgent{Name: "a", UID: new(dt.Self()), TokenHash: first, Cooperative: true})
		dt.Must(t, err)
	}
	for range 2 {
		_, err := d.Reviewer.RotateAgent(ctx, "a", second)
		dt.Must(t, err)
	}
	_, err := d.Client(dt.Self(), token).Rules(ctx)
	dt.Must(t, err)
	want(t, "the log", steps(d, ""), "agent_added agent_rotated")
}

func TestOwnerExportsWhatTheAgentLeft(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	checkpoint, err := a.ProposeCheckpoint(ctx, api.CheckpointRequest{Action: api.Action{Title: "Go"}})
	dt.Must(t, err)
	d.Decide(api.Approve, checkpoint)
	p := d.Decide(api.Approve, a.Submit(dt.Document("T")))
	page, err := d.Reviewer.ListUnclaimed(ctx, "", 0)
	dt.Must(t, err)
	want(t, "the document alone being unclaimed", len(page.Proposals) == 1 && page.Proposals[0].ID == p.ID, true)
	want(t, "the verbs", fmt.Sprint(d.Review(p.ID).Verbs), "[revoke export]")
	for range 2 {
		want(t, "the outcome", outcome(d.Decide(api.Export, p)), "exported verified")
	}
	want(t, "the file", read(t, d.ExportPath(p.ID)), dt.Document("T"))
	want(t, "who claimed it", d.Events(p.ID)[2].Role, gate.RoleOwner)
}

func TestRenewalReadsTheValueAgain(t *testing.T) {
	r := newRig(t, "")
	r.Reload("ttl = '1ms'\n" + r.u.Config("u"))
	plan, twice := r.set("50"), r.set("60")
	checkpoint, err := r.a.ProposeCheckpoint(ctx, api.CheckpointRequest{Action: api.Action{Title: "Go"}})
	dt.Must(t, err)
	want(t, "the checkpoint", r.outcome(checkpoint), "expired")
	r.Reload(r.u.Config("u"))
	r.u.Put("value", "45")

	want(t, "the renewed checkpoint", r.Decide(api.Approve, r.Decide(api.Renew, checkpoint)).State, gate.Approved)
	again := r.set("60")
	_, err = r.Reviewer.Decide(ctx, api.Renew, twice.ID, twice.Digest)
	wantIn(t, dt.WantCode(t, err, gate.CodeConflict).Message, again.ID)

	renewed := r.Decide(api.Renew, plan)
	wantIn(t, renewed.Diff, "45 → 50")
	want(t, "the renewal passing for an edit", renewed.Edited, false)
	_, err = r.Reviewer.Decide(ctx, api.Approve, plan.ID, plan.Digest)
	dt.WantCode(t, err, gate.CodeConflict)
	want(t, "the outcome", outcome(r.Decide(api.Approve, renewed)), "applied verified")
}

func TestOwnersWordSettlesOnlyWhatCannotBeReadBack(t *testing.T) {
	r := newRig(t, "")
	r.u.On("send", "crash")
	r.u.On("set", "crash")
	readable := r.Decide(api.Approve, r.set("50"))
	_, err := r.Reviewer.ReconcileAs(ctx, readable.ID, readable.Digest, gate.Failed)
	dt.WantCode(t, err, gate.CodeInvalid)
	for n, as := range []gate.State{gate.Applied, gate.Failed} {
		p := r.Decide(api.Approve, r.plan("send", fmt.Sprintf(`{"count":%d}`, n)))
		want(t, "the verbs", fmt.Sprint(r.Review(p.ID).Verbs), "[attest abandon grant]")
		_, err := r.Reviewer.Decide(ctx, api.Reconcile, p.ID, p.Digest)
		wantIn(t, dt.WantCode(t, err, gate.CodeConflict).Message, "--as applied")
		_, err = r.Reviewer.ReconcileAs(ctx, p.ID, p.Digest, gate.Exported)
		dt.WantCode(t, err, gate.CodeInvalid)
		p, err = r.Reviewer.ReconcileAs(ctx, p.ID, p.Digest, as)
		dt.Must(t, err)
		want(t, "the outcome", outcome(p), string(as)+" owners_word")
		events := r.Events(p.ID)
		want(t, "the log", events[len(events)-1].Detail, "the owner's word: "+string(as))
	}
}
