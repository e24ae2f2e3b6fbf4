package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// edit runs `aactl edit` with a sed script as the editor. drafts returns what it has left on disk.
func (d fixture) edit(id, script string) (term *terminal, drafts func() []string) {
	tmp := d.t.TempDir()
	cmd := d.aactl("edit", id)
	cmd.Env = append(cmd.Env, "TMPDIR="+tmp, "EDITOR=sed -i '"+script+"'")
	return open(d.t, cmd, ""), func() []string {
		found, err := filepath.Glob(filepath.Join(tmp, "*", "*"))
		daemontest.Must(d.t, err)
		return found
	}
}

func TestEditCannotSkipTheChecks(t *testing.T) {
	d := newFixture(t)
	p := d.bot.Submit(daemontest.Document("A"))
	term, drafts := d.edit(p.ID, "s/TODO/Mended/; s/Short/TODO/")
	term.expect("line 5")
	d.WantState(p.ID, gate.Pending)
	term.answer("y\n")
	term.expect("-  5 │ Short.\n+  5 │ Mended.")
	term.answer("y\n")
	term.wantExit(0)
	if r := d.Review(p.ID); r.State != gate.Approved || !strings.Contains(r.Payload, "Mended.") || len(drafts()) > 0 {
		t.Errorf("got %+v, with drafts %v", r, drafts())
	}
}

func TestEditIsNeverLost(t *testing.T) {
	d := newFixture(t)
	p := d.bot.Submit(daemontest.Document("A"))
	for _, c := range []struct{ word, keys string }{{"TODO", "n\n"}, {"Fine", "n\n"}, {"Late", "y\n"}} {
		term, drafts := d.edit(p.ID, "s/Short/"+c.word+"/")
		term.awaitQuestion()
		d.WantState(p.ID, gate.Pending)
		if c.word == "Late" {
			daemontest.Must(t, d.aactl("reject", p.ID).Run())
		}
		term.press(c.keys)
		wantText(t, term.wantExit(1), "Draft:", "kept")
		kept, err := os.ReadFile(strings.Join(drafts(), ""))
		daemontest.Must(t, err)
		wantText(t, string(kept), c.word)
	}
}

func TestFailedEditorDecidesNothing(t *testing.T) {
	d := newFixture(t)
	p := d.bot.Submit(daemontest.Document("A"))
	term, drafts := d.edit(p.ID, "not a script")
	wantText(t, term.wantExit(1), "the editor")
	d.WantState(p.ID, gate.Pending)
	if len(drafts()) > 0 {
		t.Errorf("an untouched draft is left: %v", drafts())
	}
}
