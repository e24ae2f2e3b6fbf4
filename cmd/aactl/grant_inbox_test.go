package main

import (
	"fmt"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func (d fixture) onlyGrant() api.Grant {
	d.t.Helper()
	grants, err := d.Reviewer.Grants(d.t.Context())
	if daemontest.Must(d.t, err); len(grants) != 1 {
		d.t.Fatalf("the grants are %+v", grants)
	}
	return grants[0]
}

// step presses keys, and waits for a screen that holds texts.
func (p *pane) step(keys string, texts ...string) string {
	p.t.Helper()
	p.press(strings.Fields(keys)...)
	return p.shows(texts...)
}

func TestTwentyLikePlansTakeOneReadingAndFewKeys(t *testing.T) {
	d := newCampaignFixture(t, 21)
	var plans []api.Proposal
	for i := range 20 {
		plans = append(plans, d.setBudget(i, fmt.Sprint(41+i)))
	}
	other := d.proposeCall("ads", "propose_status_change", `{"campaign_id":"1001","status":"PAUSED"}`)
	p, keys, read := d.inbox(), 0, ""
	key := func(name string, texts ...string) {
		t.Helper()
		keys++
		read += p.step(name, texts...)
	}
	p.shows("Market 1: 40 → 41", "+ after")
	key("m", `campaign_id is "1001"`, "daily_budget is from 40 to 41", "approved by your yes (1)", "not matched (19)", "a allow")
	key("w", "daily_budget is from 40 to 60", "approved by your yes (20)", "Not yet on screen: 1")
	late := d.setBudget(0, "45")
	key("Space", "Market 20)")
	daemontest.Eventually(t, "all to count as shown", func() bool { return !strings.Contains(p.shows("a allow"), "Not yet") })
	key("a", "Allow up to 20 plans for 1h, and approve 20 pending plans now?", "y yes")
	key("y", "and approved 20 plans")
	if keys > 10 {
		t.Errorf("it took %d keys", keys)
	}
	for i, plan := range plans {
		wantText(t, read, fmt.Sprintf(`%.6s  campaign_id "%d", daily_budget 40 → %d`, plan.ID, 1001+i, 41+i))
		d.awaitApplied(plan.ID)
	}
	d.WantState(late.ID, gate.Pending)
	d.WantState(other.ID, gate.Pending)
	p.shows("Grant ended (M): its uses ran out")
}

func TestTheStoredTermsAreThoseOnScreenAfterAnEdit(t *testing.T) {
	d := newCampaignFixture(t, 2)
	first := d.setBudget(0, "50")
	// The editor saves a BOM and CRLF. It first makes a mistake, then an edit that has words, then one that has none.
	editor := d.hook(`sed -i -e 's/<= 70/<= 7 * 10/; s/<= oops/<= 70/; s/<= 50/<= oops/; s/\r*$/\r/; 1s/^args/\xef\xbb\xbf&/' "$1"`)
	p := d.pane([]string{"EDITOR='" + editor + "'"}, "inbox")
	p.shows(idle, "+ after")
	p.step("m", "a allow")
	p.step("f", "Let campaign_id be anything?")
	p.step("Enter", "campaign_id may be anything", "a allow")
	wantNoText(t, p.step("e", "Refused:", "undeclared", "e edit"), "a allow")
	p.step("e", "daily_budget is from 40 to 70", "a allow")
	wantNoText(t, p.step("e", "cannot be put into words", "a allow"), "is from")
	p.step("t 9 0 m Enter", "1h30m, for", "a allow")
	p.step("u 3 Enter", "at most 3 plans", "a allow")
	p.step("a y", "Keys came in a burst", "a allow")
	screen := p.step("a", "Allow up to 3 plans for 1h30m, and approve 1 pending plan now?", "y yes")
	p.step("y", "and approved 1 plan", "2 of 3 uses left")

	_, shown, _ := strings.Cut(screen, "CEL:      ")
	shown, _, _ = strings.Cut(shown, "\n\n")
	g := d.onlyGrant()
	if g.When != strings.ReplaceAll(shown, "\n          ", "\n") || !strings.HasSuffix(g.When, "<= 7 * 10") || g.Seconds != 5400 || g.Uses != 3 || g.Tool != "set_budget" {
		t.Errorf("%+v was stored after this screen:\n%s", g.Terms, screen)
	}
	d.awaitApplied(first.ID)
	d.setBudget(1, "70")
	p.shows("1 of 3 uses left", "approved 2, last applied", idle)
	p.step("M", "1 in force", "Market 2: 40 → 70", "Market 1: 40 → 50")
	p.confirm("V", "Revoke grant "+g.ID)
	p.shows("Revoked grant "+g.ID, "0 in force", "Esc back")
	wantNoText(t, p.step("Escape", idle), "(M)")
}

func TestAGrantOnWhatWasNotShownTakesATypedYes(t *testing.T) {
	d := newCampaignFixture(t, 1)
	plan := d.setBudget(0, "50")
	p := d.inbox()
	p.resize(44, 12)
	p.shows("by bot", idle)
	p.step("m", "a allow")
	p.step("a", "some of the terms, 1", "Enter answer")
	p.step("y Enter", "Nothing was decided", "a allow")
	d.WantState(plan.ID, gate.Pending)
	p.step("a", "Enter answer")
	p.step("y e s Enter", "is made")
	d.awaitApplied(plan.ID)
}

func TestAnActionsInputIsFreeOnlyOnceTheOwnerFreesIt(t *testing.T) {
	d := newActionFixture(t)
	plan := d.call("comment", map[string]string{"body": settings("private")})
	p := d.inbox()
	p.shows("setting 1")
	wantNoText(t, p.step("m", "body is too long to copy", "no plan matches"), "a allow")
	p.step("f", "Let body be anything?")
	p.step("Enter", "body may be anything", "a allow")
	p.step("a", "the full content of 1 plan", "Enter answer")
	p.step("y e s Enter", "is made", idle)
	if d.awaitApplied(plan.ID); d.onlyGrant().When != `args.all(k, k in ["body"])` {
		t.Errorf("the condition is %s", d.onlyGrant().When)
	}
	d.addGrant("--upstream", "ops", "--tool", "deploy")
	p.step("M", "2 in force")
	p.confirm("A", "Revoke every grant")
	p.shows("Revoked 2 grants")
}

func TestAGrantLeavesAPlanThatTheOwnerIsEditing(t *testing.T) {
	d := newCampaignFixture(t, 2)
	edited, plain := d.setBudget(0, "50"), d.setBudget(1, "55")
	p := d.pane([]string{"EDITOR=sed -i s/50/45/"}, "inbox")
	p.shows(idle, "+ after")
	p.step("e", "after:  45", idle)
	p.step("Tab", "after:  55", idle)
	p.step("m", "a allow")
	p.step("w", "you have an edit of it", "a allow")
	p.confirm("a", "approve 1 pending plan now")
	d.awaitApplied(plain.ID)
	d.WantState(edited.ID, gate.Pending)
}
