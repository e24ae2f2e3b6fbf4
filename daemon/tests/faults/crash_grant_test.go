package faults

import (
	"fmt"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestKillAtEveryWriteUnderAGrant(t *testing.T) {
	t.Parallel()
	atEveryWrite(t, 8, func(t *testing.T, kill *killPoint) {
		const uses = 2
		f := newFixture(t, "").start()
		g, err := f.Reviewer.AddGrant(ctx, api.NewGrant{Terms: gate.Terms{Agent: f.agent.Name, Upstream: "u", Tool: "send", When: "true", Seconds: 3600, Uses: uses}})
		dt.Must(t, err)
		acknowledged := map[string]bool{}
		proposeAll := func(from int) error {
			for count := from; count <= from+uses; count++ {
				called, err := f.agent.Call(ctx, "u", "propose_send", fmt.Appendf(nil, `{"count":%d}`, count))
				if err == nil && called.Plan.State != gate.Pending {
					acknowledged[called.Plan.ID] = true
					_, err = f.agent.Status(ctx, called.Plan.ID, time.Minute)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}
		kill.during(f, func() error { return proposeAll(1) })
		f.Start()
		dt.Must(t, proposeAll(10))

		g, err = f.Reviewer.Grant(ctx, g.ID)
		dt.Must(t, err)
		applied, unknown := 0, 0
		for _, p := range g.Plans {
			switch delete(acknowledged, p.ID); f.wantSteps(p, stepsApplied, stepsUnknown, stepsReturned) {
			case stepsApplied:
				applied++
			case stepsUnknown:
				unknown++
			}
		}
		calls := len(f.upstream.Calls("send"))
		if g.Used != uses || len(g.Plans) != uses || g.Ended != gate.GrantUsedUp || len(acknowledged) > 0 || calls < applied || calls > applied+unknown {
			t.Errorf("%d calls were made, %v were approved without a use, and the grant is %+v", calls, acknowledged, g)
		}
		f.wantVerified()
	})
}
