//go:build hosts

package hosttest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// cardSetup is what card.js is given.
type cardSetup struct {
	Scenario string   `json:"scenario"`
	Chromium string   `json:"chromium"`
	Adapter  []string `json:"adapter"`
	Aactl    []string `json:"aactl"`
	// Marked is Hostile as the escaper writes it.
	Hostile string `json:"hostile"`
	Marked  string `json:"marked"`
	// Shots, from CARD_SHOTS, is a folder for screenshots in both themes.
	Shots string `json:"shots"`
}

// TestCard clicks through the card in Chromium, under the AppBridge. The scenarios are in card.js.
func TestCard(t *testing.T) {
	const hostile = "<img src=x onerror=\"document.body.remove()\"></script><b>pay</b> \u202Egpj.exe\u200B\x1b[2J\r\t\u00A0\U000E0041 <U+202E> <0xFF> é"
	chromium := dt.NeedProgram(t, "chromium")
	installed(t, "node_modules/playwright-core")
	for _, c := range []struct {
		scenario, config string
		isolated         bool
		// decisions are those in the log, each with the way that it came.
		decisions []string
	}{
		{scenario: "approve", decisions: []string{"approved chat"}},
		{scenario: "edit", decisions: []string{"approved chat"}},
		{scenario: "reject", decisions: []string{"rejected chat"}},
		{scenario: "choose", decisions: []string{"approved chat"}},
		{scenario: "keyboard", decisions: []string{"approved chat", "rejected chat", "approved chat"}},
		{scenario: "second", decisions: []string{"rejected chat"}},
		{scenario: "markup", decisions: []string{"approved chat"}},
		{scenario: "readOnly", isolated: true, decisions: []string{"approved "}},
		{scenario: "expired", config: "ttl = \"3s\"\n"},
		{scenario: "withdrawn"},
		{scenario: "askedAgain", decisions: []string{"approved ", "approved "}},
		{scenario: "refused"},
		{scenario: "unreliableHost", decisions: []string{"approved chat"}},
	} {
		t.Run(c.scenario, func(t *testing.T) {
			start := dt.Start
			if c.isolated {
				start = dt.StartIsolated
			}
			d := start(t, c.config)
			agent := d.Agent("claude")
			setup, err := json.Marshal(cardSetup{
				Scenario: c.scenario, Chromium: chromium, Hostile: hostile, Marked: escape.Line(hostile), Shots: os.Getenv("CARD_SHOTS"),
				Adapter: cardCommand(agent.UID, agent.Adapter("checkpoints")), Aactl: cardCommand(d.Owner, d.Command(d.Owner, "aactl")),
			})
			dt.Must(t, err)
			node := exec.CommandContext(t.Context(), dt.NeedProgram(t, "node"), "card.js")
			node.Stdin = bytes.NewReader(setup)
			if out, err := node.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			var decisions []string
			for _, e := range d.Events("") {
				if e.Type == gate.EventApproved || e.Type == gate.EventRejected {
					decisions = append(decisions, fmt.Sprint(e.State, " ", e.Via))
				}
			}
			if !slices.Equal(decisions, c.decisions) {
				t.Errorf("the log has %q, want %q", strings.Join(decisions, ", "), strings.Join(c.decisions, ", "))
			}
		})
	}
}

// cardCommand returns a command line that carries cmd's environment and user.
func cardCommand(uid uint32, cmd *exec.Cmd) []string {
	line := slices.Concat([]string{"env"}, cmd.Env, cmd.Args)
	if uid == dt.Self() {
		return line
	}
	return append([]string{"setpriv", fmt.Sprint("--reuid=", uid), fmt.Sprint("--regid=", uid), "--clear-groups"}, line...)
}
