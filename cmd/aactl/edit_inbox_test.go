package main

import (
	"path/filepath"
	"testing"

	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestInboxNeverPassesOverAnEdit(t *testing.T) {
	d := newFixture(t)
	a, b := d.bot.Submit(daemontest.Document("First")), d.bot.Submit(daemontest.Document("Second"))
	p := d.pane([]string{"EDITOR=true"}, "inbox") // The editor returns at once.
	drafts := func() []string {
		found, err := filepath.Glob(filepath.Join(filepath.Dir(p.socket), "aactl-edit-*", "*"))
		daemontest.Must(t, err)
		return found
	}
	p.shows(on(a), idle)
	p.press("e")
	p.shows("Nothing was changed", "a approve", idle)

	// Saved while the question about the agent's version is open.
	p.press("a")
	p.shows("y yes")
	save(t, drafts(), "Short.", "Mine.")
	p.press("y")
	p.shows("│ Mine.", "a approve edit", idle)
	d.WantState(a.ID, gate.Pending)

	// Saved after the preview, with no key.
	save(t, drafts(), "Mine.", "Better.")
	p.shows("│ Better.", idle)

	// The agent's version is on the page after a move away and back.
	p.press("Tab")
	p.shows(on(b))
	p.press("Tab")
	p.shows(on(a), "a approve")
	p.press("a")
	p.shows("│ Better.", "a approve edit", idle)

	// Esc sets the edit aside, and it stays on disk.
	p.press("Escape")
	p.shows(on(a), "a approve  ", idle)
	p.confirm("a")
	p.shows(a.ID+" is approved", idle)
	p.press("q")
	p.shows("exit 0", "your edit is kept in")
	if save(t, drafts(), "Better.", ""); d.Review(a.ID).Edited {
		t.Error("the edit that was set aside is approved")
	}
}
