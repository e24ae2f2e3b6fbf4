package daemontest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
)

// timeout is how long a test waits for something that must happen. It measures nothing.
const timeout = 30 * time.Second

// Daemon is a running agentapprovalsd with a folder of its own.
type Daemon struct {
	api.Layout
	Service, Owner uint32
	// Reviewer is connected as the owner.
	Reviewer *apiclient.Reviewer
	// Wrap, if set, is a command that the next Start runs the daemon under.
	Wrap []string

	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
	stderr buffer
}

// Start runs a daemon as the test's own user, who is also its owner. config may be empty.
func Start(t testing.TB, config string) *Daemon {
	t.Helper()
	d := New(t, Self(), Self(), config)
	d.Start()
	return d
}

// StartIsolated runs a daemon as ServiceUID, with OwnerUID as its owner. It needs root.
func StartIsolated(t testing.TB, config string) *Daemon {
	t.Helper()
	NeedRoot(t)
	d := New(t, ServiceUID, OwnerUID, config)
	d.Start()
	return d
}

// New prepares a daemon's folder and starts nothing.
func New(t testing.TB, service, owner uint32, config string) *Daemon {
	t.Helper()
	d := &Daemon{Layout: api.NewLayout(TempDir(t, service)), Service: service, Owner: owner, t: t}
	d.Reviewer = apiclient.NewReviewer(DialAs(d.ReviewerSocket, owner))
	d.WriteConfig(config)
	t.Cleanup(func() {
		d.Reviewer.Close()
		if d.Running() {
			d.Stop()
		}
		if log := d.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			t.Error("the daemon raced or panicked")
		}
		if t.Failed() {
			t.Logf("the daemon's log:\n%s", d.Log())
		}
	})
	return d
}

// DialAs returns a dialer that connects as uid.
func DialAs(path string, uid uint32) apiclient.Dialer {
	return func(ctx context.Context) (net.Conn, error) { return apiclient.DialAs(ctx, path, uid) }
}

// WriteConfig replaces the config file, and names the owner in it where that is needed.
func (d *Daemon) WriteConfig(config string) {
	d.t.Helper()
	if d.Owner != d.Service {
		config = fmt.Sprintf("owner = \"%d\"\n%s", d.Owner, config)
	}
	Must(d.t, os.WriteFile(d.Config, []byte(config), 0o644))
}

// Reload writes a config, sends SIGHUP, and returns once the daemon has taken or refused it.
func (d *Daemon) Reload(config string) {
	d.t.Helper()
	d.WriteConfig(config)
	before := strings.Count(d.Log(), "reload")
	d.Signal(syscall.SIGHUP)
	Eventually(d.t, "the reload", func() bool { return strings.Count(d.Log(), "reload") > before })
}

// Start starts the daemon, again if it was stopped, and returns once it answers.
func (d *Daemon) Start() {
	d.t.Helper()
	Must(d.t, d.TryStart())
}

// TryStart is Start for a daemon that may refuse to. The error holds what it printed.
func (d *Daemon) TryStart() error {
	d.t.Helper()
	args := append(append([]string{}, d.Wrap...), Program(d.t, "agentapprovalsd"), "--dir", d.State)
	cmd, exited, logged := Command(d.Service, args[0], args[1:]...), make(chan struct{}), len(d.Log())
	cmd.Stderr, cmd.WaitDelay = &d.stderr, time.Second
	Must(d.t, cmd.Start())
	d.cmd, d.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Stop reads the exit status.
		close(exited)
	}()
	Eventually(d.t, "the daemon's start", func() bool { return !d.Running() || strings.Contains(d.Log()[logged:], "msg=ready") })
	if !d.Running() {
		return fmt.Errorf("the daemon ended with %v: %s", cmd.ProcessState, d.Log()[logged:])
	}
	return nil
}

// Running reports whether the process is alive.
func (d *Daemon) Running() bool {
	select {
	case <-d.exited:
		return false
	default:
		return d.cmd != nil
	}
}

// PID returns the daemon's process ID.
func (d *Daemon) PID() int { return d.cmd.Process.Pid }

// Signal sends the daemon a signal.
func (d *Daemon) Signal(sig syscall.Signal) {
	d.t.Helper()
	if err := d.cmd.Process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		Must(d.t, err)
	}
}

// Stop ends the daemon with SIGTERM, and fails the test unless it exits cleanly.
func (d *Daemon) Stop() {
	d.t.Helper()
	d.Signal(syscall.SIGTERM)
	Eventually(d.t, "the daemon's exit", func() bool { return !d.Running() })
	if !d.cmd.ProcessState.Success() {
		d.t.Errorf("the daemon ended with %v", d.cmd.ProcessState)
	}
}

// Kill ends the daemon with SIGKILL.
func (d *Daemon) Kill() {
	d.t.Helper()
	d.Signal(syscall.SIGKILL)
	<-d.exited
}

// Log returns all that the daemon has written to standard error.
func (d *Daemon) Log() string { return d.stderr.String() }

// ExportPath returns where a document is exported to.
func (d *Daemon) ExportPath(id string) string { return filepath.Join(d.Exports(), id+".md") }

// Command returns one of our programs, run as uid and pointed at this daemon.
func (d *Daemon) Command(uid uint32, program string, args ...string) *exec.Cmd {
	d.t.Helper()
	cmd := Command(uid, Program(d.t, program), args...)
	cmd.Env = append(cmd.Env, api.EnvServiceDir+"="+d.State)
	return cmd
}

// Eventually returns once done is true, and ends the test if that never happens.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

type buffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}
