package daemon_test

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func wantRefusedStart(t *testing.T, d *dt.Daemon, cause string) {
	t.Helper()
	err := d.TryStart()
	if err == nil {
		t.Fatal("the daemon started")
	}
	wantIn(t, err.Error(), "exit status 1")
	wantIn(t, err.Error(), cause)
}

func TestSecondDaemonIsRefused(t *testing.T) {
	d := dt.Start(t, "")
	out, err := d.Command(d.Service, "agentapprovalsd").CombinedOutput()
	want(t, "the second start failing", err != nil, true)
	wantIn(t, string(out), "already running")
	d.Agent("a").Submit(dt.Document("T"))
}

func TestWhatOthersCanWriteIsRefused(t *testing.T) {
	d := dt.Start(t, "")
	d.Stop()
	for _, path := range []string{d.State, d.Database(), d.Exports(), d.Config} {
		for _, mode := range []os.FileMode{0o770, 0o707} {
			dt.Must(t, os.Chmod(path, mode))
			wantRefusedStart(t, d, path+": it is writable by others")
		}
		dt.Must(t, os.Chmod(path, 0o700))
	}
	dt.Must(t, os.Remove(d.Exports()))
	dt.Must(t, os.Symlink(t.TempDir(), d.Exports()))
	wantRefusedStart(t, d, "not a link")
}

func TestAnotherAccountsFolderIsRefused(t *testing.T) {
	dt.NeedRoot(t)
	d := dt.New(t, 0, 0, "")
	dt.Must(t, os.Chown(d.State, dt.StrangerUID, -1))
	wantRefusedStart(t, d, fmt.Sprint("belongs to UID ", dt.StrangerUID))
}

func TestBadConfigStopsAStartAndNotAReload(t *testing.T) {
	d := dt.New(t, dt.Self(), dt.Self(), "\n[limits]\npendng = 1")
	wantRefusedStart(t, d, d.Config+":3: limits.pendng: unknown key")
	d.WriteConfig("[limits]\npending = 7")
	d.Start()
	a := d.Agent("a")
	for i, limit := range [][2]string{{"[limits]\npending = 0", "7"}, {"[limits]\npending = 9", "9"}} {
		d.Reload(limit[0])
		rules, err := a.Rules(ctx)
		dt.Must(t, err)
		want(t, fmt.Sprint("the limit after reload ", i), fmt.Sprint(rules.MaxPending), limit[1])
	}
	wantIn(t, d.Log(), "config.toml:2: limits.pending")
}

func TestRestartLosesNothingAcknowledged(t *testing.T) {
	d := dt.Start(t, unlimited)
	var mu sync.Mutex
	acknowledged := map[string]api.Proposal{}
	var agents sync.WaitGroup
	for i := range 4 {
		a := d.Agent(fmt.Sprint("a", i))
		agents.Go(func() {
			for n := range 30 {
				p, err := a.ProposeDocument(ctx, dt.Document(fmt.Sprint("T", n)), fmt.Sprint(n))
				if err == nil && n%2 == 0 {
					p, err = d.Reviewer.Reject(ctx, p.ID, api.Rejection{Digest: p.Digest, Reason: "no"})
				}
				if err != nil {
					t.Error(err)
				}
				mu.Lock()
				acknowledged[p.ID] = p
				mu.Unlock()
			}
		})
	}
	agents.Wait()
	d.Kill()
	d.Start()
	want(t, "the number of proposals", len(acknowledged), 120)
	for id, p := range acknowledged {
		got := d.Review(id)
		want(t, id, fmt.Sprint(got.State, got.Digest, got.ExpiresAt), fmt.Sprint(p.State, p.Digest, p.ExpiresAt))
		want(t, "a rejection being logged", steps(d, id) == "proposed rejected", p.State == gate.Rejected)
	}
}
