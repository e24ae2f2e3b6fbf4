//go:build hosts

package hosttest

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// onTerminal starts an interactive Claude Code, past its first-run questions.
func onTerminal(t *testing.T, uid uint32) (_ *agentHost, keyboard io.Writer) {
	t.Parallel()
	h := newAgentHost(t, claude{}, uid)
	state := filepath.Join(h.home, ".claude.json")
	dt.Must(t, os.WriteFile(state, fmt.Appendf(nil,
		`{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["dummy"]},"projects":{%q:{"hasTrustDialogAccepted":true}}}`, h.home), 0o600))
	dt.Must(t, os.Chown(state, int(uid), -1))
	h.sh(connect)
	cmd := h.command(filepath.Join(h.home, "bin/claude"), "--permission-mode", "default", "go")
	// A suggestion would be one more request to the model.
	cmd.Env = append(cmd.Env, "TERM=xterm", "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION=false")
	master, tty, err := pty.Open()
	dt.Must(t, err)
	defer tty.Close()
	t.Cleanup(func() { master.Close() })
	dt.Must(t, pty.Setsize(master, &pty.Winsize{Rows: 40, Cols: 120}))
	dt.Must(t, tty.Chown(int(uid), -1))
	screen, err := os.Create(filepath.Join(h.home, "screen"))
	dt.Must(t, err)
	go func() {
		defer screen.Close()
		_, _ = io.Copy(screen, master) // It ends with the host.
	}()
	cmd.Stdin, cmd.Stdout, cmd.SysProcAttr.Setctty = tty, tty, true
	h.launch(cmd)
	return h, master
}

// Claude Code takes tasks only when it is interactive.
func TestHostWakesOnTheDecision(t *testing.T) {
	h, _ := onTerminal(t, dt.AgentUID)
	// wait ends the model's turn, so that only the decision can start another.
	wait := func(n int, heard, outcome string) {
		t.Helper()
		p := h.newest(n)
		if !strings.Contains(heard, p.ID) {
			t.Error("the model was not told the ID")
		}
		h.say(nil)
		h.decide("approve", p)
		h.hear(p.ID, outcome)
	}
	wait(1, h.call(checkpoints, "request_approval", `{"action":"Deploy"}`), `"state":"approved"`)

	h.call(documents, "request_approval", documentRequest(), `"state":"pending"`)
	wait(2, h.call(documents, "approval_status", `{"waitSeconds":50,"proposalId":"`+h.newest(2).ID+`"}`), `"state":"approved"`)

	h.call(plansOfAds, "propose_budget_change", budgetChange, `"state":"pending"`)
	wait(3, h.call(plansOfAds, "get_plan", `{"waitSeconds":50,"plan_id":"`+h.newest(3).ID+`"}`), `"state":"applied"`)
}

// shows waits for text on the screen. Spaces are ignored, since the host draws some by moving the cursor.
func (h *agentHost) shows(text string) {
	h.t.Helper()
	layout := regexp.MustCompile(`\x1b\[[0-9;?]*[a-zA-Z]|\s`)
	dt.Eventually(h.t, text+" on the screen", func() bool {
		screen, err := os.ReadFile(filepath.Join(h.home, "screen"))
		dt.Must(h.t, err)
		return strings.Contains(layout.ReplaceAllString(string(screen), ""), layout.ReplaceAllString(text, ""))
	})
}

func TestHostFormAnswersACheckpoint(t *testing.T) {
	h, keyboard := onTerminal(t, dt.OwnerUID)
	h.send(checkpoints, "request_approval", `{"action":"Refund","summary":"Asked for","fields":[{"label":"Note","value":"a\nb\nc"}]}`)
	p := h.newest(1)
	h.shows("aactl show " + p.ID)
	h.shows("Step: Refund")
	h.shows("esc to cancel")
	// Open the choice, take Approve, pass the reason, and accept.
	for _, step := range []struct{ key, drawn string }{{"\x1b[C", "Reject"}, {" ", "▸"}, {"\r", "something"}, {"\r", "❯"}, {"\r", ""}} {
		dt.Must(t, os.Truncate(filepath.Join(h.home, "screen"), 0))
		_, err := io.WriteString(keyboard, step.key)
		dt.Must(t, err)
		h.shows(step.drawn)
	}
	h.hear(p.ID, `"state":"approved"`)
	if events := h.daemon.Events(p.ID); events[len(events)-1].Via != gate.ViaChat {
		t.Errorf("the log holds %+v", events)
	}
}
