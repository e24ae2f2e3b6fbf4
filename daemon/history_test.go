package daemon_test

import (
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func (r rig) history(p api.Proposal) api.History {
	r.t.Helper()
	h, err := r.Reviewer.History(ctx, p.ID)
	dt.Must(r.t, err)
	return h
}

func TestHistoryOfADocumentIsTheSameAgentsLastOfThatTitle(t *testing.T) {
	r := newRig(t, "")
	first := r.a.Submit(dt.Document("T"))
	second := r.a.Submit(dt.Document("T") + "\nMore.\n")
	r.a.Submit(dt.Document("Other"))
	foreign := r.Agent("b").Submit(dt.Document("T"))
	third := r.a.Submit(dt.Document("T") + "\nStill more.\n")
	want(t, "the first having a predecessor", r.history(first).Previous != nil, false)
	want(t, "another agent's having one", r.history(foreign).Previous != nil, false)
	want(t, "the predecessor", r.history(third).Previous.ID, second.ID)
	want(t, "its payload", r.history(third).PreviousPayload, dt.Document("T")+"\nMore.\n")
	_, err := r.Reviewer.History(ctx, "0000")
	dt.WantCode(t, err, gate.CodeNotFound)
}

func TestDriftAndHistoryOfAPlan(t *testing.T) {
	r := newRig(t, "")
	drift := func(p api.Proposal) api.Drift {
		d, err := r.Reviewer.Drift(ctx, p.ID)
		dt.Must(t, err)
		return d
	}
	p := r.set("50")
	want(t, "the drift", drift(p), api.Drift{Checked: true})
	want(t, "a document being checked", drift(r.a.Submit(dt.Document("T"))).Checked, false)
	want(t, "the drift of a tool with no value before", drift(r.plan("send", "{}")), api.Drift{Message: "the config does not say how to read what send changes"})

	r.u.On("get", refused)
	want(t, "an unreadable value counting as drift", drift(p).Drifted || drift(p).Checked, false)
	wantIn(t, drift(p).Message, "over quota")
	r.u.On("get", "")

	r.u.Put("value", "41")
	want(t, "the drift", drift(p), api.Drift{Drifted: true, Checked: true, Message: "the value was 40 when this was proposed, and is now 41"})
	want(t, "the steps", steps(r.Daemon, p.ID), "proposed")
	want(t, "the outcome", outcome(r.Decide(api.Approve, p)), "failed drift")
	want(t, "a closed plan being checked", drift(p).Checked, false)
	r.wantCalls("set")

	r.set("60")
	earlier := r.history(r.set("50")).Earlier
	want(t, "the number of earlier plans", len(earlier), 1)
	want(t, "the earlier plan", earlier[0].ID+" "+outcome(earlier[0]), p.ID+" failed drift")
}
