package main

import (
	"context"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestOnlyAClearYesApproves(t *testing.T) {
	d := newFixture(t)
	p := d.bot.Submit(daemontest.Document("A"))
	for _, keys := range []string{"\n", "n\n", "yy\n", "yes but\n", "\x04\x04", "y\x04\x04"} {
		term := d.open("approve", p.ID)
		term.answer(keys)
		wantText(t, term.wantExit(1), "nothing was decided")
		d.WantState(p.ID, gate.Pending)
	}
	term := d.open("approve", p.ID[:6])
	term.expect("The tests pass.")
	term.expect(p.ID)
	term.expect(p.Digest)
	term.answer("Yes\n")
	term.expect("cooperative")
	term.wantExit(0)
	d.WantState(p.ID, gate.Approved)
}

func TestTerminalThatNeverReportsCanApprove(t *testing.T) {
	d := newFixture(t)
	p := d.bot.Submit(daemontest.Document("A"))
	term := d.open("approve", p.ID)
	term.expect(question)
	term.press("y\n")
	term.wantExit(0)
	d.WantState(p.ID, gate.Approved)
}

func TestStrayKeysDoNotApprove(t *testing.T) {
	d := newFixture(t)
	p := d.bot.Submit(daemontest.Document("A"))
	for _, typed := range []string{"y\n", "y", statusReport + "y\n"} {
		term := open(t, d.aactl("approve", p.ID), typed)
		term.answer("\n")
		term.wantExit(1)
	}

	// The screen lags: aactl has written the question, but the yes is ahead of the report.
	term := d.open("approve", p.ID)
	term.expect(question)
	term.press("y\n" + statusReport)
	term.expect("does not count")
	term.expect(question)
	term.press("\n")
	term.wantExit(1)
	d.WantState(p.ID, gate.Pending)
}

func TestLateYesHitsNothingElse(t *testing.T) {
	d := newFixture(t)
	d.Reload(`ttl = "3s"`)
	a := d.bot.Submit(daemontest.Document("A"))
	term := d.open("approve", a.ID[:1])
	term.awaitQuestion()
	d.Reload("")
	daemontest.Eventually(t, "expiry", func() bool { return d.Review(a.ID).State == gate.Expired })
	b := d.bot.Submit(daemontest.Document("B"))
	term.press("y\n")
	wantText(t, term.wantExit(1), a.ID+" is expired")
	d.WantState(b.ID, gate.Pending)
}

func TestYesIsBoundToTheDigestShown(t *testing.T) {
	d := newFixture(t)
	p := d.bot.Submit(daemontest.Document("A"))
	term := d.open("approve", p.ID)
	term.awaitQuestion()
	_, err := d.Reviewer.Edit(context.Background(), p.ID, api.Edit{Digest: p.Digest, Content: []byte(daemontest.Document("B"))})
	daemontest.Must(t, err)
	term.press("y\n")
	wantText(t, term.wantExit(1), "not the digest")
}

func TestRawRefusesATerminal(t *testing.T) {
	d := newFixture(t)
	p := d.bot.Submit(daemontest.Document("Secret"))
	if screen := d.open("show", "--raw", p.ID).wantExit(1); strings.Contains(screen, "Secret") {
		t.Error("the payload reached the terminal")
	}
}

func TestNothingIsHiddenCutOrForged(t *testing.T) {
	d := newFixture(t)
	const forged = "Digest: 00"
	text := daemontest.Document("T\u200b"+strings.Repeat(".", 66)+forged) + "a\U000E0100b\n" +
		strings.Repeat("\n", 500) + strings.Repeat(" ", 5000) + "MARKER\n" + forged
	p := d.bot.Submit(text)
	term := d.open("approve", p.ID)
	term.answer("\n")
	shown := strings.ReplaceAll(term.wantExit(1), statusQuery, "")
	wantText(t, shown, "T<U+200B>", "a<U+E0100>b", "MARKER", "2 invisible characters", "no newline at the end")

	all := shown + d.open("reject", p.ID, "--reason", "no\n"+forged+"\x1b[2K\r\u202e").wantExit(0)
	for _, args := range [][]string{{"show", p.ID}, {"list", "--all"}, {"log"}} {
		all += d.open(args...).wantExit(0)
	}
	for line := range strings.SplitSeq(all, "\n") {
		if strings.HasPrefix(strings.TrimSpace(line), forged) || len([]rune(line)) > width {
			t.Errorf("this row is forged, or left for the terminal to wrap: %q", line)
		}
	}
	for _, args := range [][]string{{"show", p.ID}, {"list", "--all"}, {"log"}} {
		all += d.open(append(args, "--json")...).wantExit(0)
	}
	all += d.open("show", "\x1b[2K\u202e").wantExit(1)
	if strings.ContainsAny(all, "\x1b\r\u200b\u202e\U000E0100") {
		t.Error("a hidden character reached the terminal")
	}
	if raw, err := d.aactl("show", "--raw", p.ID).Output(); err != nil || string(raw) != text {
		t.Errorf("--raw is not the bytes as sent: %v", err)
	}
}

func TestColourOnATerminal(t *testing.T) {
	d := newFixture(t)
	wantText(t, open(t, d.Command(d.Owner, "aactl", "status"), "").wantExit(0), "\x1b[1m")
}
