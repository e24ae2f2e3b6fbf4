package main

import (
	"encoding/json"
	"fmt"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestUndoShowsANewPlanAndAsks(t *testing.T) {
	d := newAdsFixture(t, "adsandbox")
	p := d.budget("55")
	wantText(t, d.run(1, "undo", p.ID), "is pending; only an applied plan can be undone")
	d.Decide(api.Approve, p)

	wantText(t, d.run(0, "undo", p.ID), "Undo: Daily budget", "the owner, not the agent", "nothing is undone yet")
	var undo api.Proposal
	daemontest.Must(t, json.Unmarshal([]byte(d.run(0, "undo", p.ID, "--json")), &undo))
	d.WantState(undo.ID, gate.Pending)

	term := d.open("undo", p.ID)
	term.expect("55 → 40")
	term.answer("y\n")
	term.wantExit(0)
	d.WantState(undo.ID, gate.Applied)
	wantText(t, d.run(1, "undo", p.ID), "it is 40, not 55")
}

func TestBatchIsShownUndoneAndRedacted(t *testing.T) {
	d := newAdsFixture(t, "adsandbox")
	var batch api.Batch
	for i := range 3 {
		batch.Calls = append(batch.Calls, api.BatchCall{Tool: "propose_budget_change", Arguments: fmt.Appendf(nil, `{"campaign_id":"100%d","daily_budget":7%[1]d}`, i+1)})
	}
	batch.Calls = append(batch.Calls, api.BatchCall{Tool: "propose_status_change", Arguments: []byte(`{"campaign_id":"1001","status":"PAUSED"}`)})
	called, err := d.bot.Batch(t.Context(), "ads", batch)
	daemontest.Must(t, err)
	p := *called.Plan
	wantText(t, d.run(0, "show", p.ID), "ads: batch of 4 (set_budget, set_status)", "3 like calls", "1003", "73", "Call 4 of 4", "PAUSED")
	wantText(t, d.run(0, "approve", p.ID, p.Digest), "applied")

	d.Decide(api.Approve, d.budget("99"))
	wantText(t, d.run(0, "undo", p.ID), "This does not undo", "call 1 (Daily budget of Brand – US)")
	d.run(0, "log", "--verify")
	d.run(0, "redact", p.ID)
	d.run(0, "log", "--verify")
	wantText(t, d.run(1, "undo", p.ID), "removed the content")
}
