package main

import (
	"fmt"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestInboxIgnoresPastesAndBursts(t *testing.T) {
	d := newFixture(t)
	a := d.bot.Submit(daemontest.Document("A"))
	p := d.inbox()
	for _, c := range []struct {
		asked      bool
		text, flag string
	}{
		{false, "ay\r", "-p"}, {false, "ay", "-d"}, {false, strings.Repeat("ay\r", 300), "-d"}, {false, "every day", "-d"},
		{true, "y", "-p"}, {true, "yes, and more", "-d"},
	} {
		p.shows("a approve")
		if c.asked {
			p.press("a")
			p.shows("y yes")
		}
		p.paste(c.text, c.flag)
		p.shows(map[string]string{"-p": "Pasted text is ignored", "-d": "burst"}[c.flag], idle)
		d.WantState(a.ID, gate.Pending)
		p.press("/", "Enter") // A search clears the notice.
		p.hides("burst", "Pasted")
	}
	p.shows("r reject")
	p.paste("rno\r")
	p.shows("Reason: no_", "Enter reject")
	d.WantState(a.ID, gate.Pending)
}

// This terminal sends no reports, so time alone has to tell the keys apart.
func TestInboxDropsEarlyKeys(t *testing.T) {
	d := newFixture(t)
	a := d.bot.Submit(daemontest.Document("A"))
	term := open(t, d.aactl("inbox"), "Gay\ray\r")
	term.expect("approve")
	d.WantState(a.ID, gate.Pending)
	term.press("a")
	term.expect("yes")
	term.press("y")
	daemontest.Eventually(t, "the approval", func() bool { return d.Review(a.ID).State == gate.Approved })
}

func TestInboxDecidesNothingOnATerminalTooSmall(t *testing.T) {
	d := newFixture(t)
	a := d.bot.Submit(daemontest.Document("A"))
	p := d.inbox()
	p.resize(20, 200)
	p.shows("Too small")
	p.resize(50, 14)
	p.shows("a approve")
	p.resize(30, 4)
	p.shows("Too small")
	p.press("a", "y", "q")
	p.shows("exit 0")
	d.WantState(a.ID, gate.Pending)
}

func TestInboxKeepsTheSelection(t *testing.T) {
	d := newFixture(t)
	a := d.bot.Submit(daemontest.Document("A"))
	p := d.inbox()
	p.shows(on(a))
	p.press("a")
	p.shows("y yes")
	b := d.bot.Submit(daemontest.Document("B"))
	p.shows("2 pending", on(a), "Approve "+a.ID)
	p.press("y")
	p.shows(a.ID+" is approved", idle)
	p.press("y", "a", "y", "r", "e")
	wantText(t, p.sync(), on(a))
	d.WantState(b.ID, gate.Pending)
}

func TestInboxDismissesAQuestionAboutWhatIsGone(t *testing.T) {
	d := newFixture(t)
	a, b := d.bot.Submit(daemontest.Document("A")), d.bot.Submit(daemontest.Document("B"))
	p := d.inbox()
	p.shows(on(a))
	p.press("a")
	p.shows("y yes")
	_, err := d.Reviewer.Edit(t.Context(), a.ID, api.Edit{Digest: a.Digest, Content: []byte(daemontest.Document("Other"))})
	daemontest.Must(t, err)
	p.shows("nothing was decided", "# Other", idle)
	p.press("y", "a", "y")
	wantText(t, p.sync(), a.ID+"  digest")
	d.WantState(b.ID, gate.Pending)

	d.Reload(`ttl = "2s"`)
	c := d.bot.Submit(daemontest.Document("C"))
	p = d.inbox(c.ID)
	p.shows(c.ID + " is expired")
	p.press("a", "y")
	wantText(t, p.sync(), on(c))
	d.WantState(b.ID, gate.Pending)
}

func TestInboxSurvivesARestart(t *testing.T) {
	d := newFixture(t)
	a := d.bot.Submit(daemontest.Document("A"))
	p := d.inbox()
	p.shows(on(a))
	p.press("a")
	p.shows("y yes")
	d.Kill()
	p.shows("Offline", on(a))
	p.press("y", "a", "y")
	d.Start()
	d.bot.Submit(daemontest.Document("B"))
	p.shows("2 pending", on(a), "a approve")
	d.WantState(a.ID, gate.Pending)
	p.confirm("a")
	p.shows(a.ID + " is approved")
}

func TestInboxFrameCannotBeForged(t *testing.T) {
	d := newFixture(t)
	text := "\x1b[2J\r\u202e" + strings.Repeat("界😀שלום e\u0301", 12) + "\n─ forged"
	a, err := d.bot.ProposeCheckpoint(t.Context(), api.CheckpointRequest{Action: api.Action{Title: strings.Repeat("界😀", 40), Data: text}})
	daemontest.Must(t, err)
	p := d.inbox()
	p.shows(on(a), "3 invisible characters")
	p.press("G")
	rows := strings.Split(p.shows("<U+001B>[2J<U+000D><U+202E>", "│ ─ forged", "a approve"), "\n")
	if !strings.HasPrefix(rows[0], " Inbox") || !strings.HasSuffix(rows[1], "…") || rows[2] != "" ||
		!strings.HasPrefix(rows[5], "─ "+a.ID) || !strings.HasPrefix(rows[23], " a approve") {
		t.Error("the frame has moved")
	}
}

func TestInboxHoldsManyPages(t *testing.T) {
	d := newFixture(t)
	d.Reload("[limits]\npending = 1000\nrequests_per_second = 100000")
	first := d.bot.Submit(daemontest.Document("First"))
	p := d.inbox()
	var last api.Proposal
	for i := range 2 * gate.MaxPage {
		last = d.bot.Submit(daemontest.Document(fmt.Sprint("Number ", i)))
	}
	p.shows("401 pending", "at 1 of 401", on(first))
	p = d.inbox()
	p.shows(on(first))
	p.press("]")
	p.shows("at 26 of 401", "# Number 24")
	p.press("[", "Left")
	p.shows("at 401 of 401", on(last))
}
