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

// diskUnder puts a small file system at dir, before the daemon starts.
func (r *crashRig) diskUnder(dir string) *crashRig {
	dt.NeedRoot(r.t)
	dt.Must(r.t, os.Mkdir(dir, 0o700))
	err := unix.Mount("aa-test", dir, "tmpfs", 0, "size=8m,mode=700")
	dt.Need(r.t, err == nil, "the right to mount")
	r.t.Cleanup(func() { dt.Must(r.t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return r
}

func diskFill(r *crashRig, dir string) (mend func()) {
	path := filepath.Join(dir, "filler")
	if err := os.WriteFile(path, make([]byte, 9<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		r.t.Fatalf("cannot fill the disk: %v", err)
	}
	return func() { dt.Must(r.t, os.Remove(path)) }
}

func diskRemount(r *crashRig, dir string) (mend func()) {
	dt.Must(r.t, unix.Mount("", dir, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	return func() { dt.Must(r.t, unix.Mount("", dir, "", unix.MS_REMOUNT, "")) }
}

// diskRefuse stands in for diskRemount, which the kernel refuses while files are open for writing.
func diskRefuse(r *crashRig, _ string) (mend func()) {
	return r.Inject("pwrite64,ftruncate", "error=EROFS", r.db(), r.wal())
}

type diskFault struct {
	name, says string
	strike     func(*crashRig, string) (mend func())
}

// diskEach runs test for each fault under a running daemon's database.
func diskEach(t *testing.T, config string, test func(r *crashRig, says string, strike func() (mend func()))) {
	for _, f := range []diskFault{{"full", "disk under the database is full", diskFill}, {"read-only", "read-only", diskRefuse}} {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			r := newCrashRig(t, config)
			test(r.diskUnder(r.Database()).begin(), f.says, func() func() { return f.strike(r, r.Database()) })
		})
	}
}

func TestDiskFaultRefusesChangesAndServesReads(t *testing.T) {
	diskEach(t, "", func(r *crashRig, says string, strike func() func()) {
		document, plan, pending := r.ready(api.KindDocument), r.ready(api.KindPlan), r.a.Submit(dt.Document("Pending"))
		mend := strike()
		for _, p := range []api.Proposal{document, plan} {
			_, err := r.carry(p)
			r.wantError(err, says)
			r.WantState(p.ID, p.State)
			r.wantEffects(p, 0)
		}
		_, err := r.Reviewer.Decide(ctx, api.Approve, pending.ID, pending.Digest)
		r.wantError(err, says)
		const tries = 200
		for range tries {
			_, err = r.a.ProposeDocument(ctx, dt.Document("Refused"), "key")
			dt.WantCode(r.t, err, gate.CodeUnavailable)
			r.wantError(err, says)
		}
		if n := strings.Count(r.Log(), "\n"); n >= tries {
			r.t.Errorf("%d refusals made %d lines of log", tries, n)
		}
		_, err = r.a.Status(ctx, pending.ID, 0)
		dt.Must(r.t, err)
		r.wantVerified()

		mend()
		r.WantState(pending.ID, gate.Pending)
		r.wantCarried(document)
		r.wantCarried(plan)
		p, err := r.a.ProposeDocument(ctx, dt.Document("Another"), "key")
		dt.Must(r.t, err)
		r.Kill()
		r.Start()
		r.WantState(p.ID, gate.Pending)
		r.wantVerified()
	})
}

func TestDiskFaultBetweenAnEffectAndItsResult(t *testing.T) {
	// Asked first: skipping later would leave a call held open.
	dt.NeedProgram(t, "strace")
	for _, kind := range []gate.KindName{api.KindDocument, api.KindPlan} {
		for _, ending := range []string{"mended", "stopped"} {
			t.Run(string(kind)+"/"+ending, func(t *testing.T) {
				diskEach(t, "", func(r *crashRig, says string, strike func() func()) {
					var mend func()
					p := r.ready(kind)
					err := <-r.carryingUntil(p, func() { mend = strike() })
					r.wantError(err, says)
					r.wantError(err, "was attempted")
					r.WantState(p.ID, gate.Running)
					if ending == "stopped" {
						r.Stop()
						mend()
						r.Start()
						r.WantState(p.ID, gate.Unknown)
						r.Decide(api.Reconcile, p)
					} else {
						mend()
					}
					dt.Eventually(r.t, "the result", func() bool { return r.Review(p.ID).State == crashDone(kind) })
					r.wantEffects(p, 1)
					r.wantVerified()
				})
			})
		}
	}
}

func TestDiskFaultDelaysOnlyTheRecordOfAnExpiry(t *testing.T) {
	diskEach(t, "ttl = \"2s\"\n", func(r *crashRig, _ string, strike func() func()) {
		const complaint = "cannot record an expiry"
		p := r.a.Submit(dt.Document("T"))
		mend := strike()
		recorded := func() bool { return len(r.Events(p.ID)) > 1 }
		// On a stalled machine the deadline can come before the fault.
		dt.Eventually(r.t, "the deadline", func() bool { return strings.Contains(r.Log(), complaint) || recorded() })
		r.WantState(p.ID, gate.Expired)
		time.Sleep(1500 * time.Millisecond) // Time for another attempt.
		mend()
		dt.Eventually(r.t, "the record", recorded)
		if n := strings.Count(r.Log(), complaint); n > 1 {
			r.t.Errorf("one fault was logged %d times", n)
		}
	})
}

func TestDiskFaultUnderTheExports(t *testing.T) {
	for _, f := range []diskFault{{"full", "no space left", diskFill}, {"read-only", "read-only file system", diskRemount}} {
		t.Run(f.name, func(t *testing.T) {
			r := newCrashRig(t, "")
			r.diskUnder(r.Exports()).begin()
			earlier, struck, later := r.ready(api.KindDocument), r.ready(api.KindDocument), r.ready(api.KindDocument)
			r.wantCarried(earlier)
			mend := f.strike(r, r.Exports())
			_, _ = r.carry(struck) // The stored outcome says the same.
			if got := r.Review(struck.ID); got.State != gate.Unknown || !strings.Contains(got.Message, f.says) {
				t.Errorf("it is %s: %s", got.State, got.Message)
			}
			_, err := r.a.Verify(ctx, earlier.ID)
			dt.Must(t, err)
			r.wantCarried(r.ready(api.KindPlan))

			mend()
			_, err = r.carry(struck)
			dt.WantCode(t, err, gate.CodeWrongState)
			r.wantEffects(struck, 0)
			r.Decide(api.Abandon, struck)
			r.wantCarried(later)
			r.wantVerified()
		})
	}
}

func TestDiskFaultAtAStart(t *testing.T) {
	full, readOnly := diskFault{"full", "disk under the database is full", diskFill}, diskFault{"read-only", "read-only", diskRemount}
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
		{"log with no index", api.Layout.Database, full, diskLoseIndex, false},
		{"database", api.Layout.Database, readOnly, (*dt.Daemon).Kill, false},
		{"exports", api.Layout.Exports, full, (*dt.Daemon).Stop, true},
		{"exports", api.Layout.Exports, readOnly, (*dt.Daemon).Stop, false},
	} {
		t.Run(c.diskFault.name+" "+c.name, func(t *testing.T) {
			r := newCrashRig(t, "")
			p := r.diskUnder(c.under(r.Layout)).begin().ready(api.KindDocument)
			c.halt(r.Daemon)
			mend := c.strike(r, c.under(r.Layout))
			if err := r.TryStart(); c.starts {
				dt.Must(t, err)
				r.WantState(p.ID, gate.Approved)
				mend()
			} else {
				r.wantError(err, c.says)
				for _, wrong := range []string{"damaged", "restore", "ACL"} {
					if strings.Contains(err.Error(), wrong) {
						t.Errorf("the advice is for another fault: %v", err)
					}
				}
				mend()
				r.Start()
			}
			r.wantCarried(p)
			r.wantVerified()
		})
	}
}

// diskLoseIndex crashes the daemon and removes the one file that SQLite can build again, given space.
func diskLoseIndex(d *dt.Daemon) {
	d.Kill()
	indexes, _ := filepath.Glob(filepath.Join(d.Database(), "*-shm"))
	for _, path := range indexes {
		_ = os.Remove(path) // If it stays, the daemon starts and the test fails.
	}
}
