package daemon_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestWaiterThatHangsUpFreesItsSlot(t *testing.T) {
	d := dt.Start(t, unlimited+"waiters = 1")
	a := d.Agent("a")
	p := a.Submit(dt.Document("T"))
	within, hangUp := context.WithTimeout(ctx, 30*time.Second)
	defer hangUp()
	ended := make(chan error, 2)
	for range 2 {
		go func() {
			_, err := a.Status(within, p.ID, api.MaxWait)
			ended <- err
		}()
	}
	dt.WantCode(t, <-ended, gate.CodeLimit)
	hangUp()
	dt.Eventually(t, "the slot", func() bool {
		_, err := a.Status(ctx, p.ID, time.Millisecond)
		return err == nil
	})
	// So does one that is answered or refused, before it hears so.
	for range 3 {
		_, err := a.Status(ctx, "nothing", time.Minute)
		dt.WantCode(t, err, gate.CodeNotFound)
	}
}

func TestEveryWaiterOfAnEndedTokenIsTold(t *testing.T) {
	const waiters = 1024
	d := dt.Start(t, unlimited)
	a := d.Agent("a")
	p := a.Submit(dt.Document("T"))
	var dials atomic.Int64
	c := apiclient.NewAgent(func(ctx context.Context) (net.Conn, error) {
		dials.Add(1)
		return apiclient.Socket(d.AgentSocket)(ctx)
	}, func() (string, error) { return a.Token, nil })
	defer c.Close()
	ended := make(chan error, waiters+1)
	for range waiters + 1 {
		go func() {
			for {
				if _, err := c.Status(ctx, p.ID, api.MaxWait); err == nil || !strings.Contains(err.Error(), "send fewer at once") {
					ended <- err
					return
				}
			}
		}()
	}
	wantIn(t, dt.WantCode(t, <-ended, gate.CodeLimit).Message, "calls waiting")
	before := dials.Load()
	_, err := d.Reviewer.RemoveAgent(ctx, "a")
	dt.Must(t, err)
	for range waiters {
		wantIn(t, dt.WantCode(t, <-ended, gate.CodeUnauthorized).Message, "rotated or removed")
	}
	want(t, "the number that had to ask again", dials.Load()-before, 0)
}

func TestEveryWaiterOnALargeResultIsAnswered(t *testing.T) {
	// Together the answers are far more than the daemon may hold. BenchmarkWaiters has 1,024 of 4 MB.
	const waiters, size = 64, 1 << 20
	u := dt.NewUpstream(t, dt.Self())
	d := dt.Start(t, fmt.Sprintln(unlimited+"waiters =", waiters)+u.Config("u"))
	r := rig{d, t, d.Agent("a"), u}
	u.On("send", `{"content":[{"type":"text","text":"`+strings.Repeat("x", size)+`"}]}`)
	p := r.plan("send", "{}")
	ended := make(chan error, waiters+1)
	for range waiters + 1 {
		go func() {
			got, err := r.a.Status(ctx, p.ID, api.MaxWait)
			if err == nil && len(got.Result) < size {
				err = fmt.Errorf("the result has %d bytes", len(got.Result))
			}
			ended <- err
		}()
	}
	dt.WantCode(t, <-ended, gate.CodeLimit)
	r.queue(p)
	for range waiters {
		dt.Must(t, <-ended)
	}
}
