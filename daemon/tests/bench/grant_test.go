package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// BenchmarkGrant times calls through the adapter, as a host makes them. All 1,000 grants are for the one agent and tool.
func BenchmarkGrant(b *testing.B) {
	server := dt.NewUpstream(b, dt.Self())
	d := dt.Start(b, unlimited+server.Config("u"))
	host := keep(b, d.Agent("a").Adapter("plans", "u"))
	type arguments struct {
		Value int `json:"value"`
		Count int `json:"count"`
	}
	value := 100
	applied := func(tool string, count func() int) subject {
		return func() time.Duration {
			value++
			params := host.params("propose_"+tool, arguments{value, count()})
			return timed(func() {
				if host.send("tools/call", params); !strings.Contains(host.receive(), `"state":"applied"`) {
					b.Fatal("the plan was not applied")
				}
			})
		}
	}
	read := func() time.Duration { return host.call("get", arguments{}) }
	const grants = 1000
	for _, c := range []struct{ tool, what string }{{"send", "A plan under a grant / read"}, {"set", "The same, with a value read before and after"}} {
		for i := range grants {
			terms := gate.Terms{Agent: "a", Upstream: "u", Tool: c.tool, When: fmt.Sprint("args.value > 0 && args.count == ", i), Seconds: 3600, Uses: 100_000}
			_, err := d.Reviewer.AddGrant(ctx, api.NewGrant{Terms: terms})
			dt.Must(b, err)
		}
		m := medians(20, 50, applied(c.tool, func() int { return 0 }), read)
		ratio(c.what, m[0], m[1], 3)
		if c.tool == "send" {
			// The grant that was used last is tried first, so taking them in turn has each plan try them all.
			turn := 0
			m = medians(5, 50, applied(c.tool, func() int { turn++; return turn % grants }), read)
			ratio("The same, when only the last grant tried fits", m[0], m[1], 3)
			memory(b, "Daemon, peak with 1,000 grants", d.PID(), "VmHWM", 64)
		}
		_, err := d.Reviewer.RevokeGrants(ctx)
		dt.Must(b, err)
	}
}
