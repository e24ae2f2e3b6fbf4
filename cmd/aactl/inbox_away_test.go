package main

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// inboxAt opens the inbox of an owner who has a home.
func (d fixture) inboxAt(home string) *pane {
	p := d.pane([]string{"HOME=" + home}, "inbox")
	p.shows(idle)
	return p
}

// allow lets the agent call a tool with no question asked.
func (d fixture) allow(upstream, tool string) {
	preview, err := d.Reviewer.PreviewGrant(d.t.Context(), gate.Terms{Agent: "bot", Upstream: upstream, Tool: tool, When: "true", Uses: 10, Seconds: 3600})
	daemontest.Must(d.t, err)
	_, err = d.Reviewer.AddGrant(d.t.Context(), api.NewGrant{Terms: preview.Terms})
	daemontest.Must(d.t, err)
}

func (d fixture) await(p api.Proposal, state gate.State) {
	daemontest.Eventually(d.t, string(state), func() bool { return d.Review(p.ID).State == state })
}

func TestInboxShowsWhatWasMissedUntilItIsDismissed(t *testing.T) {
	d, home := newActionFixture(t), t.TempDir()
	d.Reload("ttl = \"1s\"\n" + actions)
	first, second := d.bot.Submit(daemontest.Document("First")), d.bot.Submit(daemontest.Document("Second"))
	d.Reload(actions)
	d.allow("ops", "deploy")
	failed := d.deploy("broken")
	d.await(failed, gate.Failed)
	d.await(d.deploy("healthy"), gate.Applied)
	unchecked := d.deploy("sick")
	d.await(unchecked, gate.Applied)
	d.await(second, gate.Expired)
	waiting := d.bot.Submit(daemontest.Document("Waiting"))

	p := d.inboxAt(home)
	p.shows("1 pending   2 failed   2 expired", on(waiting), "w missed")
	p.press("w")
	p.shows(on(unchecked), "check FAILED", "d dismiss")
	p.press("d")
	p.shows("1 failed", on(failed), idle)
	p.press("w")
	p.shows(on(second), "U renew")
	p.confirm("U", "Renew "+second.ID)
	p.shows("2 pending   1 failed   1 expired", "a approve")

	// Another daemon shares the home, and nothing else.
	other := daemontest.Start(t, "")
	fixture{other, t, nil}.inboxAt(home).shows("Nothing is waiting")

	p = d.inboxAt(home)
	p.shows("2 pending   1 failed   1 expired")
	p.press("Left")
	p.shows(on(first))
	p.press("D")
	p.hides("failed", "expired", on(first))
	p.press("q")
	p.shows("exit 0")

	again := d.deploy("broken again")
	d.await(again, gate.Failed)
	wantNoText(t, d.inboxAt(home).shows("2 pending   1 failed", again.ID[:6]+"  FAILED"), "expired")
}

func TestInboxWithNoMemoryShowsOnlyWhatIsRecent(t *testing.T) {
	d := newActionFixture(t)
	old := d.Decide(api.Approve, d.deploy("broken long ago"))
	d.Stop()
	db, err := sql.Open("sqlite", filepath.Join(d.Database(), "agentapprovals.db"))
	daemontest.Must(t, err)
	_, err = db.Exec(`UPDATE events SET time = time - 2*24*3600*1000`)
	daemontest.Must(t, err)
	daemontest.Must(t, db.Close())
	d.Start()
	recent := d.Decide(api.Approve, d.deploy("broken today"))

	// Not even root can make a folder in this home.
	p := d.inboxAt(os.DevNull)
	wantNoText(t, p.shows("1 failed", on(recent), "d dismiss"), old.ID[:6]+"  FAILED")
	p.press("d")
	p.shows("Nothing is waiting")
}

func TestInboxRingsOnceAndCountsInTheTitle(t *testing.T) {
	d, _ := newUpstreamFixture(t)
	d.allow("up", "set")
	p := d.inbox()
	stream := filepath.Join(filepath.Dir(p.socket), "stream")
	p.tmux("pipe-pane", "cat >"+stream)
	// bells counts those that were rung before the terminal was sent text.
	bells := func(text string) int {
		var sent []byte
		daemontest.Eventually(t, fmt.Sprintf("%q", text), func() bool {
			sent, _ = os.ReadFile(stream) // It may not be there yet.
			sent = regexp.MustCompile("(\x1b][^\a]*)\a").ReplaceAll(sent, []byte("$1."))
			return strings.Contains(string(sent), text)
		})
		return strings.Count(string(sent), "\a")
	}
	title := func() string { return strings.TrimSpace(p.tmux("display", "-p", "#{pane_title}")) }

	d.await(d.set("50"), gate.Applied)
	p.sync()
	if n := bells("Keys"); n != 0 {
		t.Errorf("%d bells for a plan that a grant approved", n)
	}
	for i := range 3 {
		d.bot.Submit(daemontest.Document(fmt.Sprint("Number ", i)))
		p.shows(fmt.Sprint(i+1, " pending"))
	}
	if n := bells("\a"); n != 1 || title() != "(3) aactl inbox" {
		t.Errorf("%d bells, and the title is %q", n, title())
	}
	p.press("Enter")
	p.shows("r reject")
	p.press("r")
	p.shows("Enter reject")
	p.press("Enter")
	p.shows("2 pending", "is rejected")
	d.bot.Submit(daemontest.Document("After a decision"))
	daemontest.Eventually(t, "a second bell", func() bool { return bells("\a") > 1 })
	p.press("q")
	if n := bells("exit 0"); n != 2 || title() != firstTitle {
		t.Errorf("%d bells, and the title is left as %q", n, title())
	}
}

func TestInboxKeepsARunningPlanInView(t *testing.T) {
	d, u := newUpstreamFixture(t)
	u.On("send", "hold")
	running := d.enqueue(d.send(`{"count":1}`))
	for i := range 6 {
		d.bot.Submit(daemontest.Document(fmt.Sprint("Number ", i)))
	}
	d.inbox().shows("6 pending   1 running", "# Number 0", running.ID[:6]+"  running")
	u.On("send", "")
}
