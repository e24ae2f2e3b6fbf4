package main

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"agentapprovals/daemon/tests/daemontest"
)

const (
	question     = "[y/N] "
	statusQuery  = "\x1b[5n"
	statusReport = "\x1b[0n"
	width        = 80
)

// terminal is aactl on a pseudo-terminal. The test plays both the person and the emulator.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	master *os.File
	closed chan struct{}

	mu   sync.Mutex
	text strings.Builder
	seen int
}

// open starts cmd with typed already waiting in its input.
func open(t *testing.T, cmd *exec.Cmd, typed string) *terminal {
	t.Helper()
	master, tty, err := pty.Open()
	daemontest.Must(t, err)
	defer tty.Close()
	daemontest.Must(t, pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: width}))
	term := &terminal{t: t, cmd: cmd, master: master, closed: make(chan struct{})}
	term.press(typed)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	daemontest.Must(t, cmd.Start())
	go func() {
		defer close(term.closed)
		for buf := make([]byte, 4096); ; {
			n, err := master.Read(buf)
			if err != nil {
				return
			}
			term.mu.Lock()
			term.text.Write(buf[:n])
			term.mu.Unlock()
		}
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It has ended, unless the test failed.
		master.Close()
		if t.Failed() {
			t.Logf("the screen: %q", term.screen())
		}
	})
	return term
}

func (term *terminal) screen() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return strings.ReplaceAll(term.text.String(), "\r\n", "\n")
}

func (term *terminal) press(keys string) {
	_, err := term.master.WriteString(keys)
	daemontest.Must(term.t, err)
}

// expect waits for text that comes after whatever was expected before.
func (term *terminal) expect(text string) {
	term.t.Helper()
	daemontest.Eventually(term.t, text, func() bool { return strings.Contains(term.screen()[term.seen:], text) })
	term.seen += strings.Index(term.screen()[term.seen:], text) + len(text)
}

// awaitQuestion reports its status as an emulator does, and waits for the question.
func (term *terminal) awaitQuestion() {
	term.t.Helper()
	term.expect(statusQuery)
	term.press(statusReport)
	term.expect(question)
}

func (term *terminal) answer(keys string) {
	term.t.Helper()
	term.awaitQuestion()
	term.press(keys)
}

// wantExit returns the whole screen.
func (term *terminal) wantExit(want int) string {
	term.t.Helper()
	daemontest.Eventually(term.t, "the exit", func() bool {
		select {
		case <-term.closed:
			return true
		default:
			return false
		}
	})
	if got := exitStatus(term.cmd.Wait()); got != want {
		term.t.Fatalf("exit status %d, want %d", got, want)
	}
	return term.screen()
}

// fixture is a daemon with one agent.
type fixture struct {
	*daemontest.Daemon
	t   *testing.T
	bot *daemontest.Agent
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	d := daemontest.Start(t, "")
	return fixture{d, t, d.Agent("bot")}
}

func (d fixture) aactl(args ...string) *exec.Cmd {
	cmd := d.Command(d.Owner, "aactl", args...)
	cmd.Env = append(cmd.Env, "NO_COLOR=1")
	return cmd
}

func (d fixture) open(args ...string) *terminal { return open(d.t, d.aactl(args...), "") }

func wantText(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}
