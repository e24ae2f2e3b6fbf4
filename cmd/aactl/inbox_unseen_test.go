package main

import (
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// scattered proposes three changes that do not fit on one screen.
func (d fixture) scattered(u *daemontest.Upstream) api.Proposal {
	return d.changeFile(u, 900, "setting_100 = on", "setting_100 = first", "setting_400 = on", "setting_400 = second", "setting_800 = on", "setting_800 = third")
}

func TestInboxWantsAWordForUnseenChanges(t *testing.T) {
	d, u := newUpstreamFixture(t)
	plan := d.scattered(u)
	p := d.inbox()
	p.resize(44, 24)
	p.shows(on(plan), "none found", "unseen")
	ask := func() {
		p.press("a")
		p.shows("Approve "+plan.ID+"?", " changes not seen.", "Type yes to go ahead anyway: _", "n go to the first unseen  Esc cancel")
	}
	ask()
	p.press("y")
	p.shows("anyway: y_")
	p.press("Enter")
	p.shows("Nothing was decided: type yes", idle)
	for _, c := range []struct{ text, flag, says string }{
		{"yes\r", "-p", "Pasted text"}, {"yes\r", "-d", "burst"}, {strings.Repeat("y", 50), "-d", "burst"},
	} {
		ask()
		p.paste(c.text, c.flag)
		p.shows(c.says, idle)
	}
	ask()
	p.press("y", "e", "s")
	p.shows("Enter confirm")
	p.paste("\r\r\r")
	p.shows("burst", idle)
	d.WantState(plan.ID, gate.Pending)

	p.approveUnseen()
	p.shows(plan.ID + " is applied")
}

func TestInboxGoesFromChangeToChange(t *testing.T) {
	d, u := newUpstreamFixture(t)
	plan := d.scattered(u)
	p := d.inbox()
	p.read(on(plan), "= first", "n change")
	p.press("G")
	wantNoText(t, p.read("= third"), "= second")
	p.press("a")
	p.shows("1 of 4 changes not seen")
	p.press("n")
	p.read("change 2 of 4", "= second", idle)
	p.press("N")
	p.shows("change 1 of 4", "= first")
	p.press("n", "n")
	wantNoText(t, p.shows("change 3 of 4", "= third"), "unseen")
	p.confirm("a", "Approve "+plan.ID)
	p.shows(plan.ID + " is applied")
}

func TestInboxGoesFromFileToFileAndCommitToCommit(t *testing.T) {
	d, _, work := newPushFixture(t)
	work.Write("one", strings.Repeat("1\n", 30))
	work.Commit("two", strings.Repeat("2\n", 30))
	work.Commit("three", strings.Repeat("3\n", 30))
	p := d.inbox(work.Propose())
	p.shows("n change", "} file")
	for _, step := range [][2]string{
		{")", "commit 1 of 2"}, {"}", "file 1 of 3, one"}, {"}", "file 2 of 3, two"}, {"{", "file 1 of 3, one"},
		{")", "commit 2 of 2"}, {")", "No further commit."}, {"(", "commit 1 of 2"},
	} {
		p.press(step[0])
		p.shows(step[1])
	}
	p.press("G", "n")
	p.shows("Back at the first unseen change.")
}
