package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// Each forgery computes the hashes anew, so that only the check of the grant can find it.
func TestAUseOutsideItsGrantIsNamed(t *testing.T) {
	t.Parallel()
	u := dt.NewUpstream(t, dt.Self())
	l := &logFixture{Daemon: dt.Start(t, u.Config("u")), t: t}
	bot := l.Agent("bot")
	l.Agent("other")
	grant := func(agent, tool, when string, uses int) string {
		g, err := l.Reviewer.AddGrant(t.Context(), api.NewGrant{Terms: gate.Terms{Agent: agent, Upstream: "u", Tool: tool, When: when, Seconds: 3600, Uses: uses}})
		dt.Must(t, err)
		return g.ID
	}
	send := func(count int) api.Proposal {
		called, err := bot.Call(t.Context(), "u", "propose_send", fmt.Appendf(nil, `{"count":%d}`, count))
		dt.Must(t, err)
		if called.Plan.State == gate.Pending {
			return l.Decide(api.Approve, *called.Plan)
		}
		p, err := bot.Status(t.Context(), called.Plan.ID, time.Minute)
		dt.Must(t, err)
		return p
	}
	revoked := grant("bot", "send", "true", 5)
	_, err := l.Reviewer.RevokeGrant(t.Context(), revoked)
	dt.Must(t, err)
	small, once := grant("bot", "send", "args.count < 5", 5), grant("bot", "send", "args.count == 7", 1)
	ofOther, ofSet := grant("other", "send", "true", 5), grant("bot", "set", "true", 5)
	send(1)
	send(7)
	byHand := send(9)
	if r := l.verify(); !r.OK || r.GrantUses != 2 {
		t.Fatalf("%+v", r)
	}

	honest := l.Events("")
	for _, c := range []struct {
		grant, says string
		change      func(*gate.Event)
	}{
		{"nosuchgrant", "not in force", nil},
		{revoked, "not in force", nil},
		{small, "the condition is false", nil},
		{ofOther, "another agent", nil},
		{ofSet, "another agent or tool", nil},
		{small, "time had run out", func(e *gate.Event) {
			if e.ProposalID == byHand.ID {
				e.Time = e.Time.Add(time.Hour)
			}
		}},
		{once, "uses had run out", func(e *gate.Event) {
			if e.Type == gate.EventGrantEnded && strings.HasPrefix(e.Detail, once) {
				e.Detail = "another"
			}
		}},
	} {
		var script, hash string
		var forged int64
		for _, e := range honest {
			if e.ProposalID == byHand.ID && e.Type == gate.EventApproved {
				e.Via, e.Detail, forged = gate.ViaGrant, c.grant, e.Seq
			}
			if c.change != nil {
				c.change(&e)
			}
			hash = e.Sum(hash)
			script += fmt.Sprintf("UPDATE events SET via = '%s', detail = '%s', time = %d, hash = '%s' WHERE seq = %d;", e.Via, e.Detail, e.Time.UnixMilli(), hash, e.Seq)
		}
		l.rewrite(script + fmt.Sprintf("DELETE FROM events WHERE seq > %d", len(honest)))
		if f := l.verify().Fault; f == nil || f.Subject != "grant" || f.Seq != forged || !strings.Contains(f.Message, c.says) {
			t.Errorf("got %+v, want event %d and %q", f, forged, c.says)
		}
	}
	l.rewrite(`UPDATE events SET content = CAST(replace(CAST(content AS TEXT), '< 5', '< 99') AS BLOB) WHERE type = 'grant_added'`)
	l.says(1, "the terms of grant "+small, "log", "--verify")
}
