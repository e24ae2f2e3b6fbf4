package daemon_test

import (
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestStopFinishesClaimedWork(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	p := d.Decide(api.Approve, a.Submit(dt.Document("T")))
	d.Inject("linkat", "delay_enter=1s")
	answers := make(chan answer)
	go func() {
		p, err := a.Export(ctx, p.ID)
		answers <- answer{p, err}
	}()
	dt.Eventually(t, "the claim", func() bool { return d.Review(p.ID).State != gate.Approved })
	d.Stop()
	got := <-answers
	dt.Must(t, got.err)
	want(t, "the answer", got.State, gate.Exported)
	d.Start()
	d.WantState(p.ID, gate.Exported)
}
