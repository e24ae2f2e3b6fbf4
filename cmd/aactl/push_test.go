package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export/git/review"
	"agentapprovals/gate"
)

// newPushFixture has a git upstream, and the agent's clone of it.
func newPushFixture(t *testing.T) (fixture, *daemontest.Remote, *daemontest.Repo) {
	d := newFixture(t)
	remote := daemontest.NewRemote(t, daemontest.Self())
	d.Reload(remote.Config("site"))
	return d, remote, d.bot.Clone("aa::site")
}

// wantInOrder is wantText for texts that must come one after the other.
func wantInOrder(t *testing.T, text string, wants ...string) {
	t.Helper()
	rest := text
	for _, want := range wants {
		_, after, found := strings.Cut(rest, want)
		if !found {
			t.Fatalf("%q is missing or out of order in:\n%s", want, text)
		}
		rest = after
	}
}

func TestApprovePush(t *testing.T) {
	d, remote, work := newPushFixture(t)
	remote.Hook("post-receive", "echo Deployed")
	for i := range 4 {
		work.Write(fmt.Sprintf(".github/workflows/%d.yml", i), "on: push\n")
	}
	work.Write("f\xff", "caf\xe9\n")
	old, tip := work.ID("HEAD"), work.Commit("app", strings.Repeat("line\n", 40))
	id := work.Propose()
	ref := fmt.Sprintf("Branch:   main (default): %.12s → %.12s, fast-forward\n", old, tip)

	shown := d.run(0, "show", id)
	wantInOrder(t, shown, "Warning:  .github/workflows/0.yml is a CI", "and 1 more", `f\xFF has hidden`, "Remote:   "+remote.URL, ref,
		"1 commit, 6 files changed, +45 -0", "Warning:  .github/workflows/3.yml is a CI", "commit "+tip, "Change app", "Added:    f<0xFF>", "caf<0xE9>")
	if n := strings.Count(shown, "is a CI definition"); n != 4 {
		t.Errorf("4 warnings are shown %d times", n)
	}

	var r api.Review
	daemontest.Must(t, json.Unmarshal([]byte(d.run(0, "show", id, "--json")), &r))
	push, err := review.DecodePush(strings.NewReader(r.Contents[r.Attachments[0].Digest]))
	if daemontest.Must(t, err); push.Refs[0].New != tip {
		t.Errorf("the JSON has %+v", push.Refs[0])
	}

	term := d.open("approve", id)
	term.awaitQuestion()
	rows := strings.Split(term.screen(), "\n")
	wantText(t, strings.Join(rows[len(rows)-24:], "\n"), remote.URL, tip[:12], "6 files changed", "0.yml is a CI")
	term.press("y\n")
	_, report, _ := strings.Cut(term.wantExit(0), question)
	wantText(t, report, "remote: Deployed", "State:    applied", "Verified: yes")
	if wantNoText(t, report, "Result", "{"); remote.ID("main") != tip {
		t.Errorf("the remote is at %s", remote.ID("main"))
	}
}

func TestPushAfterARejectionShowsWhatChanged(t *testing.T) {
	d, _, work := newPushFixture(t)
	work.Commit("kept", "same\n")
	first := work.Commit("app", "a\nkey = hunter2\nb\n")
	rejected := work.Propose()
	d.run(0, "reject", rejected, d.Review(rejected).Digest, "--reason", "Take the key out")
	work.Git("reset", "--hard", "HEAD~")
	second := work.Commit("app", "a\nkey = env\nb\n")

	shown := d.run(0, "show", work.Propose())
	wantInOrder(t, shown, rejected, "Take the key out", "Changes since the rejected plan", "1 kept, 1 dropped, 1 new", "- "+first[:12], "+ "+second[:12],
		"Changed:  app", "- 2 │ key = hunter2\n+ 2 │ key = env\n", "Remote:", "Added:    kept")
}

func TestInboxShowsARewindAtAnyWidth(t *testing.T) {
	d, remote, work := newPushFixture(t)
	colleague := remote.Clone()
	lost := colleague.Commit("theirs", "work\n")
	colleague.Git("push")
	work.Git("fetch")
	work.Git("tag", "--annotate", "--message", "First release", "v1")
	id := work.Propose("--force", "origin", "main", "v1")

	p := d.inbox(id)
	// Each width breaks the warning at another place.
	for _, at := range []struct {
		columns int
		rowEnd  string
	}{{44, "main is\n"}, {80, "and loses 1 commit:\n"}, {160, "commit: " + lost[:12] + " Change theirs.\n"}} {
		p.resize(at.columns, 80)
		p.shows(at.rowEnd, "rewound", "- "+lost[:12], "First release", "Deleted:  theirs")
	}
	p.confirm("a", "Approve "+id)
	p.shows(id + " is applied and verified")
	d.WantState(id, gate.Applied)
}
