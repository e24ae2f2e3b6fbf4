package bench

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export"
	"agentapprovals/gate"
	kind "agentapprovals/gate/document"
	"agentapprovals/store"
)

var (
	stored = flag.Int("stored", 1_000_000, "how many proposals the full store holds")
	cache  = flag.String("cache", "", "a `folder` that keeps the full store between runs")
)

// token is that of the agent whose proposals fill the store, so that its own indexes are the large ones.
const token = "bench"

// fill stores n rejected documents through the real gate, chain and all.
func fill(b *testing.B, dir string, n int) {
	dt.Must(b, os.MkdirAll(filepath.Join(dir, store.FolderName), 0o700))
	s, err := store.Open(dir)
	dt.Must(b, err)
	self := dt.Self()
	g, err := gate.Open(s, gate.Policy{
		Owner: &self, Service: self, TTL: time.Hour, MaxPending: n + 1, MaxStoredBytes: math.MaxInt64,
		Kinds: map[gate.KindName]gate.Kind{api.KindDocument: kind.Kind{Rules: kind.Rules{MaxBytes: 1024}, Destination: export.Folder(dir)}},
	}, slog.New(slog.DiscardHandler))
	dt.Must(b, err)
	reviewer, err := g.Reviewer(self)
	dt.Must(b, err)
	_, err = reviewer.AddAgent(gate.Agent{Name: "a", UID: self, TokenHash: gate.Digest([]byte(token)), Cooperative: true})
	dt.Must(b, err)
	proposer, err := g.Proposer(token, self)
	dt.Must(b, err)

	var all errgroup.Group
	var begun atomic.Int64
	for range 2 {
		all.Go(func() (err error) {
			for err == nil && begun.Add(1) <= int64(n) {
				markdown, key := document()
				var p gate.View
				if p, err = proposer.Propose(ctx, gate.Submission{Kind: api.KindDocument, Request: []byte(markdown), Key: key}); err == nil {
					_, err = reviewer.Reject(gate.Target{ID: p.ID, Digest: p.Payload.Digest}, "no")
				}
			}
			return err
		})
	}
	err = all.Wait()
	g.Close()
	dt.Must(b, errors.Join(err, s.Close()))
}

// withStored returns a stopped daemon that holds n proposals.
func withStored(b *testing.B, n int) *dt.Daemon {
	d := dt.New(b, dt.Self(), dt.Self(), unlimited+`stored_bytes = "1TiB"`)
	if n == 0 || *cache == "" {
		fill(b, d.State, n)
		return d
	}
	kept := filepath.Join(*cache, fmt.Sprint("state-", n))
	if _, err := os.Stat(kept); err != nil {
		dt.Must(b, os.RemoveAll(kept+".new"))
		fill(b, kept+".new", n)
		dt.Must(b, os.Rename(kept+".new", kept))
	}
	dt.Must(b, exec.Command("cp", "-a", filepath.Join(kept, store.FolderName), d.Database()).Run())
	dt.Must(b, exec.Command("sync", "--file-system", d.Database()).Run())
	return d
}

func BenchmarkMillion(b *testing.B) {
	daemons := []*dt.Daemon{withStored(b, *stored), withStored(b, 0)}
	compare := func(what string, target float64, turns, run int, with func(i int) time.Duration) {
		m := medians(turns, run, func() time.Duration { return with(0) }, func() time.Duration { return with(1) })
		ratio(fmt.Sprintf("%s, %d stored / none", what, *stored), m[0], m[1], target)
	}
	compare("Daemon start", 2, 15, 1, func(i int) time.Duration { return start(b, daemons[i]) })

	var hosts []*host
	for _, d := range daemons {
		d.Start()
		tokenFile := filepath.Join(b.TempDir(), "token")
		dt.Must(b, os.WriteFile(tokenFile, []byte(token), 0o600))
		adapter := d.Command(d.Owner, "agentapprovals-mcp")
		adapter.Env = append(adapter.Env, api.EnvTokenFile+"="+tokenFile)
		hosts = append(hosts, keep(b, adapter))
	}
	// pending are each daemon's own, newest first.
	pending := func(i int) []api.Proposal {
		page, err := daemons[i].Reviewer.List(ctx, gate.Pending, "", 0)
		dt.Must(b, err)
		return page.Proposals
	}
	compare("Request", 1.25, 20, 100, func(i int) time.Duration { return hosts[i].request() })
	compare("Pending list", 1.25, 20, 20, func(i int) time.Duration { return timed(func() { pending(i) }) })
	var queues [2][]api.Proposal
	compare("Status", 1.25, 20, 100, func(i int) time.Duration {
		if len(queues[i]) == 0 {
			queues[i] = pending(i)
		}
		return hosts[i].call("approval_status", dt.Args{ProposalID: queues[i][int(serial.Add(1))%len(queues[i])].ID})
	})
	compare("Approve", 1.25, 20, 50, func(i int) time.Duration {
		if len(queues[i]) == 0 {
			queues[i] = pending(i)
		}
		p := queues[i][0]
		queues[i] = queues[i][1:]
		return timed(func() { daemons[i].Decide(api.Approve, p) })
	})
	memory(b, fmt.Sprintf("Daemon, peak with %d stored", *stored), daemons[0].PID(), "VmHWM", 64)
}

// start times a daemon from its launch to its first answer.
func start(b *testing.B, d *dt.Daemon) time.Duration {
	cmd := d.Command(d.Service, "agentapprovalsd")
	took := timed(func() {
		dt.Must(b, cmd.Start())
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Microsecond) {
			if conn, err := net.Dial("unix", d.ReviewerSocket); err == nil {
				conn.Close()
				break
			}
		}
		_, err := d.Reviewer.Status(ctx)
		dt.Must(b, err)
	})
	dt.Must(b, errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()))
	return took
}
