package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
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

// save changes the one draft in a folder of drafts, as an editor does that is still open.
func save(t *testing.T, drafts []string, from, to string) {
	t.Helper()
	path := strings.Join(drafts, " ")
	text, err := os.ReadFile(path)
	daemontest.Must(t, err)
	wantText(t, string(text), from)
	daemontest.Must(t, os.WriteFile(path+".new", []byte(strings.Replace(string(text), from, to, 1)), 0o600))
	daemontest.Must(t, os.Rename(path+".new", path))
}

func TestEditSavedAfterTheQuestionIsShownFirst(t *testing.T) {
	d, u := newUpstreamFixture(t)
	u.On("set", "hold")
	p := d.set("70")
	term, drafts := d.edit(p.ID, "") // The editor returns at once.
	for _, c := range []struct{ shown, from, to string }{{"if your editor is still open", "70", "71"}, {"after:  71", "71", "72"}} {
		term.expect(c.shown)
		term.awaitQuestion()
		save(t, drafts(), c.from, c.to)
		term.press("y\n")
		term.expect("saved after this was shown")
		d.WantState(p.ID, gate.Pending)
	}
	term.expect("after:  72")
	term.answer("y\n")
	u.AwaitCall("set")
	save(t, drafts(), "72", "73")
	u.On("set", "")
	wantText(t, term.wantExit(0), "Edited and approved", "after your answer")
	if u.Get("value") != "72" {
		t.Errorf("the value is %s", u.Get("value"))
	}
	save(t, drafts(), "73", "")
}

func TestEditShowsATextAsItsLines(t *testing.T) {
	d, u := newUpstreamFixture(t)
	p := d.set(`"select *\nfrom \"t\"\nwhere n \u003e 1\norder by \"name\""`)
	term, drafts := d.edit(p.ID, `1s/^/\xEF\xBB\xBF/; s/$/\r/`)
	term.expect("Nothing was changed")
	save(t, drafts(), "select *\r\nfrom \"t\"\r\nwhere n > 1\r\n", "select *\r\nfrom \"t\"\r\nwhere n > 2\r\n")
	term.press("y\n")
	term.answer("y\n")
	term.wantExit(0)
	var got string
	if err := json.Unmarshal([]byte(u.Get("value")), &got); got != "select *\nfrom \"t\"\nwhere n > 2\norder by \"name\"" {
		t.Errorf("the value is %q, %v", got, err)
	}
}

func TestEditFromAFileNamesTheLineOfASlip(t *testing.T) {
	d, _ := newUpstreamFixture(t)
	checkpoint, err := d.bot.ProposeCheckpoint(t.Context(), api.CheckpointRequest{Action: api.Action{Title: "Send the mail"}})
	daemontest.Must(t, err)
	file := filepath.Join(t.TempDir(), "my edit")
	for name, p := range map[string]api.Proposal{"value": d.set("70"), "title": checkpoint} {
		daemontest.Must(t, os.WriteFile(file, []byte("\uFEFF{\r\n\""+name+"\": 72,5\r\n}"), 0o600))
		wantText(t, d.run(1, "edit", p.ID, p.Digest, "--file", file), "my edit, line 2", "72,5 has a comma")
		daemontest.Must(t, os.WriteFile(file, []byte("\uFEFF{\r\n\""+name+"\": \"\"\"\r\na\r\nb\"\"\"\r\n}"), 0o600))
		d.run(0, "edit", p.ID, p.Digest, "--file", file)
		wantText(t, d.Review(p.ID).Payload, `"a\nb"`)
	}
}
