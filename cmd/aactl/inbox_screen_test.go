package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
)

// pane is aactl in a tmux of its own: a pseudo-terminal, and an emulator whose screen can be read.
type pane struct {
	t       *testing.T
	socket  string
	last    string
	pressed int
}

// firstTitle is the window's title before aactl starts.
const firstTitle = "a shell"

// pane runs aactl at 80x24. env may replace NO_COLOR=1.
func (d fixture) pane(env []string, args ...string) *pane {
	d.t.Helper()
	daemontest.NeedProgram(d.t, "tmux")
	dir := daemontest.TempDir(d.t, daemontest.Self())
	p := &pane{t: d.t, socket: filepath.Join(dir, "tmux")}
	cmd := d.aactl(args...)
	line := []string{"new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", `printf '\033]2;` + firstTitle + `\a'; "$@"; echo "exit $?"; read -r _`, "sh", "env", "-i", "TERM=tmux-256color", "LANG=C.UTF-8", "TMPDIR=" + dir}
	p.tmux(append(append(append(line, cmd.Env...), env...), cmd.Args...)...)
	d.t.Cleanup(func() {
		if d.t.Failed() {
			d.t.Logf("the screen:\n%s", p.last)
		}
		_ = exec.Command("tmux", "-S", p.socket, "kill-server").Run() // It may have ended by itself.
	})
	return p
}

// inbox returns once the inbox takes keys, and has read the proposal that it opens on.
func (d fixture) inbox(args ...string) *pane {
	d.t.Helper()
	p := d.pane(nil, append([]string{"inbox"}, args...)...)
	p.hides("─ Loading")
	return p
}

// idle is among the keys only while the inbox takes commands.
const idle = "? keys"

func (p *pane) tmux(args ...string) string {
	p.t.Helper()
	out, err := exec.Command("tmux", append([]string{"-u", "-f", "/dev/null", "-S", p.socket}, args...)...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return string(out)
}

func (p *pane) press(keys ...string) {
	p.pressed += len(keys)
	p.tmux(append([]string{"send-keys"}, keys...)...)
}

// paste writes text in one piece, as a terminal does.
func (p *pane) paste(text string, flags ...string) {
	p.tmux(append([]string{"set-buffer", text, ";", "paste-buffer"}, flags...)...)
}

func (p *pane) resize(width, height int) {
	p.tmux("resize-window", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height))
}

// shows waits for a screen that holds all of texts, and returns it.
func (p *pane) shows(texts ...string) string {
	p.t.Helper()
	daemontest.Eventually(p.t, fmt.Sprintf("%q", texts), func() bool {
		p.last = p.tmux("capture-pane", "-p")
		for _, text := range texts {
			if !strings.Contains(p.last, text) {
				return false
			}
		}
		return true
	})
	return p.last
}

// read stays on a screen for long enough that it counts as seen.
func (p *pane) read(texts ...string) string {
	p.t.Helper()
	screen := p.shows(texts...)
	time.Sleep(150 * time.Millisecond)
	return screen
}

// hides waits for a screen that takes commands and holds none of texts.
func (p *pane) hides(texts ...string) {
	p.t.Helper()
	daemontest.Eventually(p.t, fmt.Sprintf("the end of %q", texts), func() bool {
		screen := p.shows(idle)
		return !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(screen, text) })
	})
}

// sync returns once every earlier key has been dealt with and drawn.
func (p *pane) sync() string {
	p.t.Helper()
	p.shows(idle)
	p.press("?")
	p.shows("Esc back")
	p.press("x")
	return p.shows(idle)
}

// confirm presses a key, and says yes to its question.
func (p *pane) confirm(key string, question ...string) {
	p.t.Helper()
	p.press(key)
	p.shows(append(question, "y yes")...)
	p.press("y")
}

// approveUnseen approves with the word that is asked for when some changes have not been on screen.
func (p *pane) approveUnseen() {
	p.t.Helper()
	p.press("a")
	p.shows("not seen", "Type yes")
	p.press("y", "e", "s")
	p.shows("Enter confirm")
	p.press("Enter")
}

// on is the rule above a proposal's page.
func on(p api.Proposal) string { return p.ID + "  digest " + p.Digest[:12] }

func long(title string) string {
	var lines strings.Builder
	for i := range 100 {
		fmt.Fprintf(&lines, "Step %d.\n", i)
	}
	return strings.Replace(daemontest.Document(title), "Longer.\n", lines.String(), 1)
}

func wantNoText(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, u := range unwanted {
		if strings.Contains(text, u) {
			t.Errorf("%q is in:\n%s", u, text)
		}
	}
}
