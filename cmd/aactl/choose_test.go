package main

import (
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

func TestQuestionOnATerminal(t *testing.T) {
	d := newFixture(t)
	p, err := d.bot.ProposeCheckpoint(t.Context(), api.CheckpointRequest{Question: api.Question{
		Question: "Where to?", Options: []api.Option{{ID: "staging", Label: "Staging"}, {ID: "prod", Label: "Production"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"approve", p.ID}, {"edit", p.ID}, {"choose", p.ID, "--option", "moon"}} {
		screen := d.open(args...).wantExit(1)
		wantText(t, screen, "choose", "staging", "prod")
		if strings.Contains(screen, question) {
			t.Errorf("%s asked before it refused:\n%s", args[0], screen)
		}
	}
	term := d.open("choose", p.ID, "--option", "prod")
	term.answer("\n")
	term.wantExit(1)
	d.WantState(p.ID, gate.Pending)

	term = d.open("choose", p.ID[:6], "--option", "prod")
	term.expect(`Option:`)
	term.answer("y\n")
	wantText(t, term.wantExit(0), "Chosen:", "advice")
	if got := d.Review(p.ID).Selected; got != "prod" {
		t.Errorf("selected %q, want prod", got)
	}
}
