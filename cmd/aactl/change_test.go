package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// changeFile proposes to replace some words in a file of n lines.
func (d fixture) changeFile(u *daemontest.Upstream, n int, words ...string) api.Proposal {
	var file strings.Builder
	for i := range n {
		fmt.Fprintf(&file, "setting_%d = %s\n", i+1, map[bool]string{true: "colour", false: "on"}[i%75 == 50])
	}
	quoted := func(text string) string {
		b, err := json.Marshal(text)
		daemontest.Must(d.t, err)
		return string(b)
	}
	u.Put("value", quoted(file.String()))
	return d.set(quoted(strings.NewReplacer(words...).Replace(file.String())))
}

// send proposes a call of the tool that has no value before.
func (d fixture) send(arguments string) api.Proposal {
	called, err := d.bot.Call(d.t.Context(), "up", "propose_send", []byte(arguments))
	daemontest.Must(d.t, err)
	return *called.Plan
}

func TestOneChangedLineIsOnTheFirstScreenAndAppearsOnce(t *testing.T) {
	d, u := newUpstreamFixture(t)
	plan := d.changeFile(u, 2000, "setting_1000 = on", "setting_1000 = off")
	const removed, added, count = "- 1000 │ setting_1000 = on", "+ 1000 │ setting_1000 = off", "1 line added, 1 removed; 1993 unchanged lines left out"

	term := d.open("approve", plan.ID)
	term.answer("\n")
	asked, _, _ := strings.Cut(term.wantExit(1), question)
	if rows := strings.Count(asked, "\n"); rows >= 24 {
		t.Errorf("the prompt takes %d rows:\n%s", rows, asked)
	}
	for _, text := range []string{asked, d.open("show", plan.ID).wantExit(0)} {
		rows := strings.Split(text, "\n")
		wantText(t, strings.Join(rows[:min(len(rows), 23)], "\n"), removed, added, count, "--full")
		if strings.Count(text, "= off") != 1 || len(rows) > 40 {
			t.Errorf("the change is repeated, or the file is shown:\n%s", text)
		}
	}
	full := d.run(0, "show", plan.ID, "--full")
	if wantText(t, full, "│ setting_1 = on", "│ setting_2000 = on", "fingerprint"); strings.Count(full, "setting_") != 2001 {
		t.Errorf("--full shows %d lines of the file", strings.Count(full, "setting_"))
	}

	coloured := d.pane([]string{"NO_COLOR="}, "inbox")
	coloured.shows(removed, added)
	if screen := coloured.tmux("capture-pane", "-p", "-e"); !regexp.MustCompile(`setting_1000 = \x1b\[1;7m(\x1b\[\d+m)*off\b`).MatchString(screen) {
		t.Errorf("the changed word does not stand out in %q", screen)
	}

	p := d.inbox()
	wantNoText(t, p.shows(removed, added+"\n"+strings.Repeat(" ", 24)+"^^^\n", count, "a approve"), "unseen")
	p.press("G")
	p.shows(added, "the f key", "a approve")
	p.press("f", "g")
	p.shows("│ setting_1 = on")
}

func TestAnUpstreamsErrorIsShownAsItsText(t *testing.T) {
	d, u := newUpstreamFixture(t)
	plan := d.set("50")
	u.On("set", `{"isError":true,"content":[{"type":"text","text":"{\"error\":\"over the cap\"}"}]}`)
	report := d.run(1, "approve", plan.ID, plan.Digest)
	for _, text := range []string{report, d.run(0, "show", plan.ID), d.inbox(plan.ID).shows("Result:")} {
		wantText(t, text, "Result:\n", `  error: "over the cap"`)
		wantNoText(t, text, "isError", `\"`)
	}
	wantText(t, d.run(0, "show", plan.ID, "--full"), "isError: true")
}

func TestARenamedWordMarksOnlyItsLines(t *testing.T) {
	d, u := newUpstreamFixture(t)
	shown := d.run(0, "show", d.changeFile(u, 4000, "colour", "color").ID)
	if marked := strings.Count(shown, "\n+ ") + strings.Count(shown, "\n- "); marked != 106 {
		t.Errorf("%d lines are marked", marked)
	}
	wantText(t, shown, "53 lines added, 53 removed")
}

func TestInboxDoesNotApproveAChangeThatWasNeverOnScreen(t *testing.T) {
	d, u := newUpstreamFixture(t)
	// The changed line is on neither the first screen nor the last.
	plan := d.changeFile(u, 2000, "setting_990 = on\n", "", "setting_995 = on\n", "", "setting_1000 = on", "setting_1000 = off", "setting_1100 = on\n", "", "setting_1200 = on\n", "")
	p := d.inbox()
	wantNoText(t, p.shows(on(plan), "unseen"), "= off")
	p.press("G", "a")
	p.shows("not seen")
	p.press("y")
	p.shows("anyway: y_")
	p.press("Enter")
	p.shows("Nothing was decided")
	d.WantState(plan.ID, gate.Pending)
}

func TestAToolWithNoBeforeIsNotChecked(t *testing.T) {
	d, _ := newUpstreamFixture(t)
	plan := d.send(`{"count":1,"approval_note":"It is due\nDigest: 00"}`)
	for _, text := range []string{d.run(0, "show", plan.ID), d.inbox().shows("not checked")} {
		wantText(t, text, "Drift:    not checked", "count: 1", "Why:      the agent says: It is due\n        │ Digest: 00")
		wantNoText(t, text, "none found")
	}
}

func TestTwoProjectsAreToldApart(t *testing.T) {
	d := newFixture(t)
	var last api.Proposal
	for _, project := range []string{"/home/me/shop/app", "/home/me/blog/app"} {
		var err error
		last, err = d.bot.From(gate.Origin{Project: project, Branch: "main\x1b", Host: "codex"}).
			ProposeCheckpoint(t.Context(), api.CheckpointRequest{Action: api.Action{Title: "Deploy"}})
		daemontest.Must(t, err)
	}
	const origin = "the agent says /home/me/blog/app, branch main<U+001B>, host codex"
	wantText(t, d.run(0, "list"), "/home/me/shop/app  Deploy", "/home/me/blog/app  Deploy", "agent's word")
	wantText(t, d.open("list").wantExit(0), " shop/app  Deploy", " blog/app  Deploy")
	wantText(t, d.run(0, "show", last.ID), origin)
	d.open("approve", last.ID).expect(origin)
	d.inbox(last.ID).shows("[shop/app] Deploy", "[blog/app] Deploy", "From:     bot, which says it is in /home/me/blog/app, branch main<U+001B>\n")
}
