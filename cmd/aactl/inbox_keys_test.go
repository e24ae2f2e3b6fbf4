package main

import (
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestInboxFiltersByProject(t *testing.T) {
	d := newFixture(t)
	propose := func(project, title string) api.Proposal {
		p, err := d.bot.From(gate.Origin{Project: project}).ProposeCheckpoint(t.Context(), api.CheckpointRequest{Action: api.Action{Title: title}})
		daemontest.Must(t, err)
		return p
	}
	blog, shop := propose("/home/me/\x1b[2Jblog", "Publish"), propose("/home/me/shop", "Restock")
	propose("/home/me/workshop", "Sweep")
	p := d.inbox("--project", "shop")
	wantNoText(t, p.shows("1 pending", "2 hidden by filter: shop", on(shop), "p all projects"), "Publish", "Sweep")
	propose("/home/me/workshop", "Tidy")
	p.shows("1 pending", "3 hidden")
	p.press("p")
	wantNoText(t, p.shows("4 pending", "Publish", "Sweep", on(shop)), "hidden")
	p.press("Left", "p")
	p.resize(44, 12)
	wantNoText(t, p.shows("3 hidden by filter: <U+001B>", on(blog), "m     Publish", "by bot [<U+001B>[2Jblog]"), "Restock")
}

func TestInboxSaysWhenTheLayoutIsNotLatin(t *testing.T) {
	d := newFixture(t)
	a := d.bot.Submit(daemontest.Document("A"))
	p := d.inbox()
	for _, letter := range []string{"ф", "α", "ש", "ั"} {
		p.paste(letter)
		p.shows("Switch to a Latin keyboard layout.")
		p.press("j")
		p.hides("Latin")
	}
	p.press("a")
	p.shows("y yes")
	p.paste("у") // It only looks like y.
	p.shows("Latin keyboard layout", "Approve "+a.ID)
	d.WantState(a.ID, gate.Pending)
	p.press("y")
	p.shows(a.ID + " is approved")
}

func TestInboxHelpScrollsToItsEnd(t *testing.T) {
	p := newFixture(t).inbox()
	p.resize(40, 12)
	p.press("?")
	p.shows("Keys   1-10 of", "previous change", "Space more")
	p.press(strings.Fields(strings.Repeat("Space ", 10))...)
	p.shows("review the tools", "changed")
	p.resize(100, 50)
	wantNoText(t, p.shows("previous change", "allow more like this", "revoke grants", "review the tools"), "Space more")
	p.press("q")
	p.shows("Nothing is waiting", idle)
}

func TestEnterGoesToTheNextThatWaits(t *testing.T) {
	d := newFixture(t)
	a, b := d.bot.Submit(daemontest.Document("A")), d.bot.Submit(daemontest.Document("B"))
	d.Decide(api.Approve, d.bot.Submit(daemontest.Document("Not yet exported")))
	p := d.inbox(b.ID)
	p.shows("a approve")
	p.confirm("a")
	p.shows(on(b), "Enter next pending")
	p.press("Enter")
	p.shows(on(a))
}
