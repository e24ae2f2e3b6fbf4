package faults

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
)

// writeCalls are the system calls with which the daemon changes or syncs its state. "?" marks one that some processors lack.
const writeCalls = "pwrite64,fsync,fdatasync,ftruncate,fallocate,?rename,?renameat,renameat2,?unlink,unlinkat"

// atEveryWrite runs scenario once to list the daemon's writes, and then once with a kill after each.
// The short form takes only samples of them, and prefers syncs and renames to plain writes.
func atEveryWrite(t *testing.T, samples int, scenario func(*testing.T, *killPoint)) {
	dt.NeedRoot(t)
	dt.NeedProgram(t, "strace")
	whole := new(killPoint)
	if !t.Run("no kill", func(t *testing.T) { scenario(t, whole) }) {
		return
	}
	if len(whole.calls) == 0 {
		t.Fatal("the scenario wrote nothing")
	}
	for _, n := range sample(whole.calls, scale(samples, len(whole.calls))) {
		t.Run(fmt.Sprintf("after call %d of %d, %s", n, len(whole.calls), whole.calls[n-1]), func(t *testing.T) {
			t.Parallel()
			kill := &killPoint{after: n}
			// Runs differ by a few writes, since IDs are random, so one of the last may not come.
			if scenario(t, kill); !kill.killed.Load() && n <= len(whole.calls)/2 {
				t.Errorf("the kill was missed: the daemon made only %d calls", len(kill.calls))
			}
		})
	}
}

// sample returns the numbers of up to limit calls, counting from 1.
func sample(calls []string, limit int) []int {
	var syncs, writes []int
	for i, call := range calls {
		if call == "pwrite64" {
			writes = append(writes, i+1)
		} else {
			syncs = append(syncs, i+1)
		}
	}
	spread := func(all []int, n int) (some []int) {
		for i := range min(n, len(all)) {
			some = append(some, all[i*len(all)/min(n, len(all))])
		}
		return some
	}
	some := spread(syncs, max(limit*2/3, limit-len(writes)))
	return slices.Sorted(slices.Values(append(some, spread(writes, limit-len(some))...)))
}

// killPoint kills a daemon after one of its writes. strace counts calls for each thread, and a
// goroutine moves between threads. So strace stops the daemon after every call, and the count is kept here.
type killPoint struct {
	// after is the number of the last call that is made, or zero for no kill.
	after  int
	calls  []string
	killed atomic.Bool
}

var traceLine = regexp.MustCompile(`^(\d+) +(?:(\w+)\(|--- SIGSTOP )`)

// follow returns the arguments for strace, and a function that ends the following.
func (k *killPoint) follow(t *testing.T) (args []string, stop func()) {
	path := filepath.Join(t.TempDir(), "trace")
	dt.Must(t, syscall.Mkfifo(path, 0o600))
	trace, err := os.OpenFile(path, os.O_RDWR, 0)
	dt.Must(t, err)
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(trace); lines.Scan(); {
			m := traceLine.FindStringSubmatch(lines.Text())
			if m == nil {
				continue
			} else if m[2] != "" {
				k.calls = append(k.calls, m[2])
				continue
			}
			thread, _ := strconv.Atoi(m[1])
			signal := syscall.SIGCONT
			if k.after > 0 && len(k.calls) >= k.after {
				signal = syscall.SIGKILL
				k.killed.Store(true)
			}
			_ = syscall.Kill(thread, signal) // The test may have killed it already.
		}
	})
	stop = sync.OnceFunc(func() {
		_ = trace.Close()
		reading.Wait()
	})
	t.Cleanup(stop)
	return []string{"-f", "-s0", "-o", path, "-e", "trace=" + writeCalls, "-e", "inject=" + writeCalls + ":signal=STOP"}, stop
}

// during runs act, which must return once the daemon is done or dead, and leaves the daemon killed.
func (k *killPoint) during(f *fixture, act func() error) {
	f.t.Helper()
	args, stop := k.follow(f.t)
	strace := exec.Command("strace", append(args, "-b", "execve", "-p", fmt.Sprint(f.PID()))...)
	stderr, err := strace.StderrPipe()
	dt.Must(f.t, err)
	dt.Must(f.t, strace.Start())
	if line, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.Contains(line, "attached") {
		f.t.Fatalf("strace says %q", line)
	}
	if err := act(); err != nil && !k.killed.Load() {
		f.t.Errorf("with no kill: %v", err)
	}
	f.Kill()
	_ = strace.Wait() // It ends as the daemon did.
	stop()
	f.awaitUpstreamExit()
}

// duringStart starts the daemon, and leaves it killed.
func (k *killPoint) duringStart(f *fixture) {
	f.t.Helper()
	args, stop := k.follow(f.t)
	// With -D the daemon stays the test's child.
	f.Wrap = append([]string{"strace", "-D"}, args...)
	if err := f.TryStart(); err != nil && !k.killed.Load() {
		f.t.Errorf("with no kill: %v", err)
	}
	f.Wrap = nil
	f.Kill()
	stop()
}
