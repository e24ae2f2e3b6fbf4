package config

import (
	"strings"
	"testing"
	"time"
)

func TestWholeRecipeLoads(t *testing.T) {
	c, err := Parse("c.toml", []byte(`[upstream.ads]
command = ["adsandbox"]
read = ["list_campaigns", "get_campaign"]
deny = []
ttl  = "8h"
wait = "0s"

[upstream.ads.write.set_budget]
name   = "propose_budget_change"
before = { tool = "get_campaign", args = "{'campaign_id': args.campaign_id}", value = "result.dailyBudget" }
label  = "'Daily budget of ' + result.name"
after  = "args.daily_budget"
rules  = [{ require = "args.daily_budget <= 150", message = "the cap is $150 a day" }]
undo   = { tool = "set_budget", args = "{'campaign_id': args.campaign_id, 'daily_budget': before}" }

[upstream.ads.write.setStatus]
`))
	if err != nil {
		t.Fatal(err)
	}
	ads := c.Upstreams["ads"]
	if tool, _ := ads.Resolve("propose_budget_change"); tool != "set_budget" || ads.TTL.Get() != 8*time.Hour || ads.Timeout.Get() != 30*time.Second {
		t.Errorf("got %+v", ads)
	}
}

func TestUpstreamErrorsNameFileLineAndCause(t *testing.T) {
	const table, write = "[upstream.u]\n", "[upstream.u]\ncommand = ['x']\n[upstream.u.write.t]\n"
	for text, want := range map[string]string{
		table:                                     "1: upstream.u: give one of command, url and git",
		"[upstream.'../u']\ncommand = ['x']":      "1: upstream.../u: a name is",
		table + "command = 'x'":                   "2: upstream.u.command: expected a list",
		table + "comand = ['x']":                  "2: upstream.u.comand: unknown key",
		table + "url = 'http://example.com'":      "2: upstream.u.url: plain http://",
		table + "url = 'https://a:b@example.com'": "2: upstream.u.url: a password",
		table + "command = ['x']\nwait = '1'":     "3: upstream.u.wait: ",
		write + "label = 'args.'":                 "4: upstream.u.write.t.label: Syntax error",
		write + "rules = [{require = 'before'}]":  "4: upstream.u.write.t.rules.1.require: undeclared reference to 'before'",
		write + "rules = [{message = 'm'}]":       "4: upstream.u.write.t.rules.1.require: an expression is required",
		write + "after = 'args.v'":                "4: upstream.u.write.t.after: after needs a before",
		write + "before = {tool = 't'}":           "4: upstream.u.write.t.before.tool: name a tool that only reads",
		write + "name = 'get_plan'":               "4: upstream.u.write.t.name: another tool",
	} {
		if _, err := Parse("c.toml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "c.toml:"+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
