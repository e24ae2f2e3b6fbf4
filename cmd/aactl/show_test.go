package main

import (
	"strings"
	"testing"

	"agentapprovals/daemon/tests/daemontest"
)

func TestShowAndApproveGiveTheRevisionAndTheDrift(t *testing.T) {
	d, u := newUpstreamFixture(t)
	old := d.bot.Submit(daemontest.Document("Notes"))
	d.refuse(old, "Too short")
	next := d.bot.Submit(strings.Replace(daemontest.Document("Notes"), "Short.", "Fuller.", 1))
	const diff = "-  5 │ Short.\n+  5 │ Fuller."
	wantText(t, d.run(0, "show", next.ID), "Revises "+old.ID, `rejected: "Too short"`, diff)
	d.open("approve", next.ID).expect(diff)

	plan := d.set("50")
	u.On("get", "hold")
	wantText(t, d.run(0, "show", plan.ID), "Drift:    not checked: the upstream did not answer")
	u.Put("value", "45")
	u.On("get", "")
	daemontest.Eventually(t, "the drift", func() bool { return strings.Contains(d.run(0, "show", plan.ID), "DRIFTED") })
}

func TestShowPagesLongOutput(t *testing.T) {
	d := newFixture(t)
	id := d.bot.Submit(long("Long")).ID
	pager := []string{"PAGER=sed s/^/paged/"}
	d.pane(pager, "show", id).shows("paged", "The tests pass.", "exit 0")
	wantNoText(t, d.pane(pager, "show", id, "--no-pager").shows("The tests pass.", "exit 0"), "paged")
	for _, env := range []string{"PAGER=", "PAGER=/absent"} {
		d.pane([]string{env}, "show", id).shows("The tests pass.", "exit 0")
	}

	daemontest.NeedProgram(t, "less")
	// less comes from the system, since the caller's PATH may lead into a project.
	p := d.pane([]string{"NO_COLOR=", "PATH=/absent"}, "show", id)
	wantNoText(t, p.shows("Title:    Long", "Step 0."), "ESC", "exit 0")
	p.press("q")
	p.shows("exit 0")
}
