package faults

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	dt "agentapprovals/daemon/tests/daemontest"
)

func TestKillAtRandomUnderLoad(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "limits.pending = 1000000\n") // Not every plan that a start puts back is decided again.
	f.Start()
	ledger, s := newLedger(f), seed(t)
	random := rand.New(rand.NewPCG(s, 0))
	clients := make([]*loadClient, 4)
	for i := range clients {
		clients[i] = &loadClient{ledger: ledger, agent: f.Agent(fmt.Sprint("a", i)), random: rand.New(rand.NewPCG(s, uint64(i+1)))}
	}
	kills, early := scale(15, 1000), 0
	for kill := 1; kill <= kills; kill++ {
		var load sync.WaitGroup
		for _, client := range clients {
			load.Go(client.run)
		}
		// Counting answers keeps the load the same on a slow machine; the sleep lands between two of them.
		goal := ledger.answers.Load() + random.Int64N(60)
		dt.Eventually(t, "answers", func() bool { return ledger.answers.Load() >= goal || t.Failed() })
		time.Sleep(time.Duration(random.Int64N(int64(3 * time.Millisecond))))
		f.Kill()
		load.Wait()
		f.awaitUpstreamExit()
		if kill%5 == 0 {
			early++
			f.killStart(time.Millisecond + time.Duration(random.Int64N(int64(30*time.Millisecond))))
		}
		f.Start()
		ledger.check()
		if kill%scale(5, 100) == 0 {
			ledger.checkAll()
		}
		if t.Failed() {
			t.Fatalf("after kill %d", kill)
		}
	}
	t.Logf("%d kills under load and %d around a start, %d acknowledged operations, %d events, %d files, %d upstream writes, steps of plans: %v",
		kills, early, ledger.answers.Load(), ledger.head.Seq, len(ledger.files), len(ledger.called), ledger.planSteps)
	if len(ledger.files) == 0 || len(ledger.called) == 0 {
		t.Error("the load lacked a kind of effect")
	}
}

// killStart starts the daemon and kills it after a time that may fall in its recovery.
func (f *fixture) killStart(after time.Duration) {
	f.Wrap = []string{dt.NeedProgram(f.t, "timeout"), "--foreground", "--signal=KILL", fmt.Sprint(after.Seconds())}
	_ = f.TryStart() // It may or may not get that far.
	dt.Eventually(f.t, "the kill", func() bool { return !f.Running() })
	f.Wrap = nil
}
