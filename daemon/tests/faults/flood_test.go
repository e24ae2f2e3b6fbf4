package faults

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const (
	floodPeakMiB = 128
	// floodLimit ends a flood that nobody else ended.
	floodLimit = 3 * time.Minute
	// floodEnv makes BenchmarkFlood the flooder. It holds a floodOrder.
	floodEnv = "AA_FLOOD"
)

type floodOrder struct {
	Index  int
	Target floodTarget
}

// floodProgram returns the daemon as it is released: the race detector multiplies its memory.
func floodProgram(t testing.TB) string {
	t.Helper()
	dt.NeedRoot(t)
	var files syscall.Rlimit
	dt.Must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	dt.Need(t, files.Cur > 11_000, "a limit of over 11,000 open files")
	if !dt.Race() {
		return dt.Program(t, "agentapprovalsd")
	}
	path := filepath.Join(dt.TempDir(t, dt.Self()), "agentapprovalsd")
	build := exec.Command("go", "build", "-o", path, "agentapprovals/cmd/agentapprovalsd")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build the daemon: %v\n%s", err, out)
	}
	return path
}

// floodDaemon starts a daemon with the default limits, an agent to flood it and one that behaves.
func floodDaemon(t testing.TB, program string) (*dt.Daemon, floodTarget, *dt.Agent) {
	t.Helper()
	shop := dt.NewUpstream(t, dt.ServiceUID)
	shop.Put("value", `"`+strings.Repeat("a", 900<<10)+`"`)
	d := dt.New(t, dt.ServiceUID, dt.OwnerUID, shop.Config("shop"))
	d.Wrap = []string{"sh", "-c", `shift; exec "$0" "$@"`, program}
	d.Start()
	flooder := d.Agent("flooder")
	long := api.CheckpointRequest{Action: api.Action{Title: "Long", Data: strings.Repeat("a", 60<<10)}}
	pending, err := flooder.ProposeCheckpoint(ctx, long)
	dt.Must(t, err)
	return d, floodTarget{Dir: d.State, Token: flooder.Token, Pending: pending.ID}, d.AgentAs("other", dt.OtherUID)
}

func floodPeak(t testing.TB, d *dt.Daemon) (mib int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.PID()))
	dt.Must(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(peak, &kib)
	dt.Must(t, err)
	return kib >> 10
}

func TestAFloodIsRefusedAndOthersAreServed(t *testing.T) {
	program := floodProgram(t)
	for i, f := range floods(floodTarget{}) {
		t.Run(f.name, func(t *testing.T) {
			d, target, other := floodDaemon(t, program)
			lasting, stop := context.WithTimeout(ctx, floodLimit)
			f := floods(target)[i]
			if f.connections == 10_000 && f.name != "idle" {
				f.connections = scale(2500, f.connections)
			}
			run, err := f.start(lasting, target)
			defer run.running.Wait()
			defer stop()
			dt.Must(t, err)
			dt.Eventually(t, "a refusal", func() bool { return run.refused.Load() > 0 })
			for n, end := 0, time.Now().Add(scale(200*time.Millisecond, 15*time.Second)); n == 0 || time.Now().Before(end); n++ {
				p := d.Decide(api.Approve, other.Submit(dt.Document(fmt.Sprint("Served ", n))))
				_, err := other.Export(ctx, p.ID)
				dt.Must(t, err)
				d.WantState(p.ID, gate.Exported)
				time.Sleep(20 * time.Millisecond) // It keeps to its own rate.
			}
			// This wakes every waiter at once.
			d.Decide(api.Approve, d.Review(target.Pending).Proposal)
			other.Submit(dt.Document("Last"))
			peak := floodPeak(t, d)
			t.Logf("%d sent, %d refused, peak %d MiB", run.sent.Load(), run.refused.Load(), peak)
			if peak >= floodPeakMiB {
				t.Errorf("the daemon's peak is %d MiB, and the limit is %d", peak, floodPeakMiB)
			}
		})
	}
}

// BenchmarkFlood reports the median time of `aactl approve` in each flood, over its quiet time just
// before, and how long a refusal takes to arrive in that flood.
func BenchmarkFlood(b *testing.B) {
	if order := os.Getenv(floodEnv); order != "" {
		floodOnOrder(b, order)
		return
	}
	program := floodProgram(b)
	for i, f := range floods(floodTarget{}) {
		b.Run(f.name, func(b *testing.B) {
			d, target, other := floodDaemon(b, program)
			serial := 0
			approve := func() time.Duration {
				serial++
				p := other.Submit(dt.Document(fmt.Sprint("Timed ", serial)))
				cmd := d.Command(d.Owner, "aactl", "approve", p.ID, p.Digest)
				start := time.Now()
				dt.Must(b, cmd.Run())
				return time.Since(start)
			}
			stranger := d.Client(dt.AgentUID, "wrong")
			quiet := floodMedian(approve)
			floodApart(b, floodOrder{i, target})
			var flooded time.Duration
			for b.Loop() {
				flooded = floodMedian(approve)
			}
			refusal := floodMedian(func() time.Duration {
				start := time.Now()
				if _, err := stranger.Rules(ctx); err == nil {
					b.Fatal("a wrong token was served")
				}
				return time.Since(start)
			})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(flooded)/float64(quiet), "flooded/quiet")
			b.ReportMetric(quiet.Seconds()*1000, "quiet-ms")
			b.ReportMetric(refusal.Seconds()*1000, "refusal-ms")
			b.ReportMetric(float64(floodPeak(b, d)), "peak-MiB")
		})
	}
}

func floodMedian(measure func() time.Duration) time.Duration {
	times := make([]time.Duration, 21)
	for i := range times {
		times[i] = measure()
		time.Sleep(5 * time.Millisecond)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// floodApart runs a flood in a process of its own, from its return until the benchmark ends.
func floodApart(b *testing.B, order floodOrder) {
	b.Helper()
	text, err := json.Marshal(order)
	dt.Must(b, err)
	self, err := os.Executable()
	dt.Must(b, err)
	cmd := dt.Command(dt.Self(), self, "-test.run=^$", "-test.bench=^BenchmarkFlood$", "-test.benchtime=1x")
	cmd.Env = append(os.Environ(), floodEnv+"="+string(text))
	in, err := cmd.StdinPipe()
	dt.Must(b, err)
	out, err := cmd.StdoutPipe()
	dt.Must(b, err)
	dt.Must(b, cmd.Start())
	b.Cleanup(func() {
		in.Close()
		dt.Must(b, cmd.Wait())
	})
	for lines := bufio.NewScanner(out); !strings.HasSuffix(lines.Text(), floodEnv); {
		if !lines.Scan() {
			b.Fatal("the flooder ended before its flood began")
		}
	}
}

// floodOnOrder floods until standard input closes.
func floodOnOrder(b *testing.B, text string) {
	b.Helper()
	var order floodOrder
	dt.Must(b, json.Unmarshal([]byte(text), &order))
	lasting, stop := context.WithTimeout(ctx, floodLimit)
	defer stop()
	_, err := floods(order.Target)[order.Index].start(lasting, order.Target)
	dt.Must(b, err)
	fmt.Println(floodEnv)
	_, err = io.Copy(io.Discard, os.Stdin)
	dt.Must(b, err)
}
