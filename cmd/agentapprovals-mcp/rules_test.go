package main

import (
	"strings"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestTheAgentIsToldOnlyTheRulesInForce(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	bot, draft := d.Agent("a"), map[string]string{"markdown": "## 1. Why:\n\nIt <b>works</b>.\n", "requestKey": "k"}
	h := bot.Host()
	wantText(t, listTools(t, h)["request_approval"].Description, "exactly one level-1 title", "no raw HTML")
	h.Refused("request_approval", draft, gate.CodeChecksFailed)

	d.Reload("[document]\nhtml = true\ntitle = false\nsections = ['## Why']\n")
	h = bot.Host()
	if got := listTools(t, h)["request_approval"].Description; strings.Contains(got, "level-1") || strings.Contains(got, "HTML") || !strings.Contains(got, `each of "Why"`) {
		t.Errorf("the description is %q", got)
	}
	if p := h.Proposal("request_approval", draft); p.Title != "It <b>works</b>." {
		t.Errorf("got %+v", p)
	}
}
