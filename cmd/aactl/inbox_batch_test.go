package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestInboxApprovesTwentyLikeChangesWithTenKeysAndUndoesThem(t *testing.T) {
	d, u := newUpstreamFixture(t)
	d.Reload(u.KeyedConfig("up"))
	var batch api.Batch
	for i := range 20 {
		batch.Calls = append(batch.Calls, api.BatchCall{Tool: "propose_set", Arguments: fmt.Appendf(nil, `{"key":"campaign-%02d","value":%d}`, i, 7100+i)})
	}
	called, err := d.bot.Batch(t.Context(), "up", batch)
	daemontest.Must(t, err)
	plan := *called.Plan

	p := d.inbox()
	screen := p.read(on(plan), "none found")
	read := screen
	for strings.Contains(screen, "unseen") && p.pressed < 10 {
		p.press("Space")
		p.hides(regexp.MustCompile(`─ \d+-\d+ of`).FindString(screen))
		screen = p.read()
		read += screen
	}
	for i := range 20 {
		wantText(t, read, fmt.Sprintf("campaign-%02d", i), fmt.Sprint(7100+i))
	}
	p.confirm("a", "Approve "+plan.ID)
	p.shows(plan.ID+" is applied and verified", "Z undo")
	if t.Logf("%d keys", p.pressed); p.pressed > 10 || len(u.Calls("set")) != 20 {
		t.Errorf("%d keys made %d calls", p.pressed, len(u.Calls("set")))
	}

	p.press("Z")
	p.shows("Approve this to undo "+plan.ID, "1 pending", "a approve")
	pending, err := d.Reviewer.List(t.Context(), gate.Pending, "", 0)
	daemontest.Must(t, err)
	p.shows(on(pending.Proposals[0]))
	if calls := u.Calls("set"); len(calls) != 20 {
		t.Errorf("the undo was not approved, and there are %d calls", len(calls))
	}
}
