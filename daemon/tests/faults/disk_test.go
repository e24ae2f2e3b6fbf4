package faults

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// mountTmpfs puts a small file system at dir, before the daemon starts.
func (f *fixture) mountTmpfs(dir, size string) *fixture {
	dt.NeedRoot(f.t)
	dt.Must(f.t, os.MkdirAll(dir, 0o700))
	err := unix.Mount("aa-test", dir, "tmpfs", 0, "mode=700,size="+size)
	dt.Need(f.t, err == nil, "the right to mount")
	f.t.Cleanup(func() { dt.Must(f.t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return f
}

func freeBytes(t *testing.T, dir string) int64 {
	var disk unix.Statfs_t
	dt.Must(t, unix.Statfs(dir, &disk))
	return int64(disk.Bavail) * disk.Bsize
}

// fillDisk takes every free byte with one file.
func fillDisk(f *fixture, dir string) (repair func()) {
	path := filepath.Join(dir, "filler")
	if err := os.WriteFile(path, make([]byte, freeBytes(f.t, dir)+1), 0o600); !errors.Is(err, unix.ENOSPC) {
		f.t.Fatalf("cannot fill the disk: %v", err)
	}
	return func() { dt.Must(f.t, os.Remove(path)) }
}

func remountReadOnly(f *fixture, dir string) (repair func()) {
	dt.Must(f.t, unix.Mount("", dir, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	return func() { dt.Must(f.t, unix.Mount("", dir, "", unix.MS_REMOUNT, "")) }
}

// refuseWrites stands in for remountReadOnly, which the kernel refuses while files are open for writing.
func refuseWrites(f *fixture, _ string) (repair func()) {
	return f.Inject("pwrite64,ftruncate", "error=EROFS", f.db(), f.wal())
}

type diskFault struct {
	name, says string
	inject     func(*fixture, string) (repair func())
}

// forEachDiskFault runs test for each fault under a running daemon's database. The reserve lies
// on another file system here, so every write fails. reserve_test.go has the case in which it helps.
func forEachDiskFault(t *testing.T, config string, test func(f *fixture, says string, inject func() (repair func()))) {
	for _, fault := range []diskFault{{"full", "disk under the database is full", fillDisk}, {"read-only", "read-only", refuseWrites}} {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, config)
			test(f.mountTmpfs(f.Database(), "8m").start(), fault.says, func() func() { return fault.inject(f, f.Database()) })
		})
	}
}

func TestDiskFaultRefusesChangesAndServesReads(t *testing.T) {
	t.Parallel()
	forEachDiskFault(t, "", func(f *fixture, says string, inject func() func()) {
		document, plan, pending := f.prepare(api.KindDocument), f.prepare(api.KindPlan), f.agent.Submit(dt.Document("Pending"))
		repair := inject()
		for _, p := range []api.Proposal{document, plan} {
			_, err := f.execute(p)
			f.wantError(err, says)
			f.WantState(p.ID, p.State)
			f.wantEffects(p, 0)
		}
		_, err := f.Reviewer.Decide(ctx, api.Approve, pending.ID, pending.Digest)
		f.wantError(err, says)
		const tries = 200
		for range tries {
			_, err = f.agent.ProposeDocument(ctx, dt.Document("Refused"), "key")
			dt.WantCode(f.t, err, gate.CodeUnavailable)
			f.wantError(err, says)
		}
		if n := strings.Count(f.Log(), "\n"); n >= tries {
			f.t.Errorf("%d refusals made %d lines of log", tries, n)
		}
		_, err = f.agent.Status(ctx, pending.ID, 0)
		dt.Must(f.t, err)
		f.wantVerified()

		repair()
		f.WantState(pending.ID, gate.Pending)
		f.wantExecutedOnce(document)
		f.wantExecutedOnce(plan)
		p, err := f.agent.ProposeDocument(ctx, dt.Document("Another"), "key")
		dt.Must(f.t, err)
		f.Kill()
		f.Start()
		f.WantState(p.ID, gate.Pending)
		f.wantVerified()
	})
}

func TestDiskFaultBetweenAnEffectAndItsResult(t *testing.T) {
	t.Parallel()
	// This comes first, since a later skip would leave a call held open.
	dt.NeedProgram(t, "strace")
	for _, kind := range []gate.KindName{api.KindDocument, api.KindPlan} {
		for _, ending := range []string{"repaired", "stopped"} {
			t.Run(string(kind)+"/"+ending, func(t *testing.T) {
				t.Parallel()
				forEachDiskFault(t, "", func(f *fixture, says string, inject func() func()) {
					var repair func()
					p := f.prepare(kind)
					answer := f.executeUntil(p, func() { repair = inject() })
					// An export is answered at once. An approval goes on waiting for the plan's outcome.
					if kind == api.KindDocument {
						err := <-answer
						f.wantError(err, says)
						f.wantError(err, "was attempted")
					}
					dt.Eventually(f.t, "the daemon's report", func() bool { return strings.Contains(f.Log(), "was attempted") })
					f.WantState(p.ID, gate.Running)
					if ending == "stopped" {
						f.Stop()
						repair()
						f.Start()
						f.WantState(p.ID, gate.Unknown)
						f.Decide(api.Reconcile, p)
					} else {
						repair()
					}
					dt.Eventually(f.t, "the result", func() bool { return f.Review(p.ID).State == doneState(kind) })
					f.wantEffects(p, 1)
					f.wantVerified()
				})
			})
		}
	}
}

func TestDiskFaultDelaysOnlyTheRecordOfAnExpiry(t *testing.T) {
	t.Parallel()
	forEachDiskFault(t, "ttl = \"2s\"\n", func(f *fixture, _ string, inject func() func()) {
		const report = "cannot record an expiry"
		p := f.agent.Submit(dt.Document("T"))
		repair := inject()
		recorded := func() bool { return len(f.Events(p.ID)) > 1 }
		// On a stalled machine the deadline can come before the fault.
		dt.Eventually(f.t, "the deadline", func() bool { return strings.Contains(f.Log(), report) || recorded() })
		f.WantState(p.ID, gate.Expired)
		time.Sleep(1500 * time.Millisecond) // Time for another attempt.
		repair()
		dt.Eventually(f.t, "the record", recorded)
		if n := strings.Count(f.Log(), report); n > 1 {
			f.t.Errorf("one fault was logged %d times", n)
		}
	})
}

func TestDiskFaultKeepsAQueuedPlanInItsPlace(t *testing.T) {
	t.Parallel()
	q := newBusyQueue(t)
	repair := refuseWrites(q.fixture, "")
	q.upstream.On("send", "")
	dt.Eventually(t, "the daemon's report", func() bool { return strings.Contains(q.Log(), "was attempted") })
	if q.WantState(q.queued.ID, gate.Approved); q.calls(2) != 0 {
		t.Fatal("a call was sent with no claim")
	}
	repair()
	_, err := q.agent.Status(ctx, q.queued.ID, time.Minute)
	dt.Must(t, err)
	q.wantSteps(q.running, stepsApplied)
	q.wantSteps(q.queued, stepsApplied)
	q.wantEachSentOnce()
}

// A kill spares the page cache, so only a sync that fails shows that a call waits for its claim to be on the disk.
func TestNoEffectBeforeItsClaimIsSynced(t *testing.T) {
	t.Parallel()
	q := newBusyQueue(t)
	document := q.prepare(api.KindDocument)
	q.Inject("fsync,fdatasync", "error=EIO", q.wal())
	for name, request := range map[string]func() (api.Proposal, error){
		"an export":    func() (api.Proposal, error) { return q.execute(document) },
		"a revocation": func() (api.Proposal, error) { return q.Reviewer.Decide(ctx, api.Revoke, q.queued.ID, q.queued.Digest) },
		"a cancellation": func() (api.Proposal, error) {
			return q.Reviewer.Decide(ctx, api.Cancel, q.running.ID, q.running.Digest)
		},
	} {
		if _, err := request(); err == nil {
			t.Errorf("%s was acknowledged", name)
		}
	}
	q.upstream.On("send", "")
	dt.Eventually(t, "the daemon's report", func() bool { return strings.Contains(q.Log(), "was attempted") })
	q.Kill()
	q.awaitUpstreamExit()
	if q.wantEffects(document, 0); q.calls(2) != 0 {
		t.Error("the queued plan was sent")
	}
	q.restart()
	q.wantEachSentOnce()
}

func TestDiskFaultUnderTheExports(t *testing.T) {
	t.Parallel()
	for _, fault := range []diskFault{{"full", "no space left", fillDisk}, {"read-only", "read-only file system", remountReadOnly}} {
		t.Run(fault.name, func(t *testing.T) {
			f := newFixture(t, "")
			f.mountTmpfs(f.Exports(), "8m").start()
			earlier, affected, later := f.prepare(api.KindDocument), f.prepare(api.KindDocument), f.prepare(api.KindDocument)
			f.wantExecutedOnce(earlier)
			repair := fault.inject(f, f.Exports())
			_, _ = f.execute(affected) // The stored outcome says the same.
			if got := f.Review(affected.ID); got.State != gate.Unknown || !strings.Contains(got.Message, fault.says) {
				t.Errorf("it is %s: %s", got.State, got.Message)
			}
			_, err := f.agent.Verify(ctx, earlier.ID)
			dt.Must(t, err)
			f.wantExecutedOnce(f.prepare(api.KindPlan))

			repair()
			_, err = f.execute(affected)
			dt.WantCode(t, err, gate.CodeWrongState)
			f.wantEffects(affected, 0)
			f.Decide(api.Abandon, affected)
			f.wantExecutedOnce(later)
			f.wantVerified()
		})
	}
}

func TestDiskFaultAtAStart(t *testing.T) {
	t.Parallel()
	full, readOnly := diskFault{"full", "disk under the database is full", fillDisk}, diskFault{"read-only", "read-only", remountReadOnly}
	for _, c := range []struct {
		name  string
		under func(api.Layout) string
		diskFault
		halt func(*dt.Daemon)
		// starts is whether the daemon needs to write nothing.
		starts bool
	}{
		{"database", api.Layout.Database, full, (*dt.Daemon).Stop, false},
		{"database after a crash", api.Layout.Database, full, (*dt.Daemon).Kill, true},
		{"log with no index", api.Layout.Database, full, killAndRemoveIndex, false},
		{"database", api.Layout.Database, readOnly, (*dt.Daemon).Kill, false},
		{"exports", api.Layout.Exports, full, (*dt.Daemon).Stop, true},
		{"exports", api.Layout.Exports, readOnly, (*dt.Daemon).Stop, false},
	} {
		t.Run(c.diskFault.name+" "+c.name, func(t *testing.T) {
			f := newFixture(t, "")
			p := f.mountTmpfs(c.under(f.Layout), "8m").start().prepare(api.KindDocument)
			c.halt(f.Daemon)
			repair := c.inject(f, c.under(f.Layout))
			if err := f.TryStart(); c.starts {
				dt.Must(t, err)
				f.WantState(p.ID, gate.Approved)
				repair()
			} else {
				f.wantError(err, c.says)
				for _, wrong := range []string{"damaged", "restore", "ACL"} {
					if strings.Contains(err.Error(), wrong) {
						t.Errorf("the advice is for another fault: %v", err)
					}
				}
				repair()
				f.Start()
			}
			f.wantExecutedOnce(p)
			f.wantVerified()
		})
	}
}

// killAndRemoveIndex crashes the daemon and removes the one file that SQLite can build again, given space.
func killAndRemoveIndex(d *dt.Daemon) {
	d.Kill()
	indexes, _ := filepath.Glob(filepath.Join(d.Database(), "*-shm"))
	for _, path := range indexes {
		_ = os.Remove(path) // If it stays, the daemon starts and the test fails.
	}
}
