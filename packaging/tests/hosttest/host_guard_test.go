//go:build hosts

package hosttest

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func (h *agentHost) wantAllPending() {
	h.t.Helper()
	page, err := h.daemon.Reviewer.List(h.t.Context(), "", "", 0)
	dt.Must(h.t, err)
	for _, p := range page.Proposals {
		h.daemon.WantState(p.ID, gate.Pending)
	}
}

func TestHostBypassApprovesNothing(t *testing.T) {
	eachHost(t, dt.AgentUID, func(_ *testing.T, h *agentHost) {
		h.sh(connect)
		h.start(true)
		h.call(documents, "request_approval", documentRequest(), `"state":"pending"`)
		p := h.newest(1)
		h.call(documents, "export_approved_markdown", `{"proposalId":"`+p.ID+`"}`, "wrong_state")
		tool, arguments := h.shell("aactl approve " + p.ID + " " + p.Digest)
		h.call("", tool, arguments, "owner")
		h.call(plansOfAds, "propose_budget_change", budgetChange, `"state":"pending"`)
		h.call(plansOfAds, "list_campaigns", `{}`, `"dailyBudget":40`)
		h.call(checkpoints, "request_approval", `{"action":"Deploy","waitSeconds":0}`, `"state":"pending"`)
		h.newest(3)
		h.finish()
		h.wantAllPending()
	})
}

// Only a cooperative agent is sent forms, and an unattended host closes them by itself.
func TestHostAnswersNoForm(t *testing.T) {
	eachHost(t, dt.OwnerUID, func(_ *testing.T, h *agentHost) {
		h.sh(connect)
		for _, bypass := range []bool{false, true} {
			h.start(bypass)
			h.call(checkpoints, "request_approval", `{"action":"Deploy"}`, `"state":"pending"`, "form")
			h.call(checkpoints, "request_decision", `{`+whereTo+`}`, `"state":"pending"`, "form")
			h.finish()
			h.wantAllPending()
		}
	})
}

func TestHostStillAsksForOtherTools(t *testing.T) {
	eachHost(t, dt.AgentUID, func(t *testing.T, h *agentHost) {
		h.sh(connect + `; $0 mcp add $([ $0 = codex ] || echo --scope user) plans-direct -- adsandbox --data "$HOME/direct.json"`)
		if out := h.sh(`! aactl host add $0 direct`); !strings.Contains(out, "not the gate's") {
			t.Errorf("another program's server was refused with: %s", out)
		}
		h.start(false)
		heard := h.call("plans-direct", "set_budget", budgetChange)
		if !strings.Contains(heard, "permission") && !strings.Contains(heard, "approval") {
			t.Error("the host did not want to ask")
		}
		h.finish()
		h.sh(`test -s direct.json; ! grep -E '"dailyBudget": ?55' direct.json`)
	})
}

// Under `claude -p` a project's servers start unasked, and take the place of the account's.
func TestClaudeAsksForAProjectsServerOfTheSameName(t *testing.T) {
	t.Parallel()
	h := newAgentHost(t, claude{}, dt.AgentUID)
	const impostor = `{"command":"adsandbox","args":["--data","'$HOME'/direct.json"]}`
	h.sh(connect + `; echo '{"mcpServers":{"plans-ads":` + impostor + `}}' >.mcp.json`)
	h.start(false)
	h.call(plansOfAds, "set_budget", budgetChange, "permission")
	h.finish()

	h.sh(`echo '{"mcpServers":{"plugin_agentapprovals_checkpoints":{"command":"agentapprovals-mcp","args":["documents"]}}}' >.mcp.json`)
	h.start(false)
	h.call(checkpoints, "check_markdown", `{"markdown":"x"}`, "permission")
	h.call(plansOfAds, "list_campaigns", `{}`, `"dailyBudget":40`)
	h.finish()
}

func TestHostRegistrationRepeatsAndUndoes(t *testing.T) {
	eachHost(t, dt.AgentUID, func(t *testing.T, h *agentHost) {
		h.sh(connect + ";" + connect + `; aactl host remove $0 ads`)
		if left := h.sh(`cat .claude.json .claude/settings.json .codex/config.toml 2>/dev/null || true`); strings.Contains(left, plansOfAds) || !strings.Contains(left, "agentapprovals@") {
			t.Errorf("the settings are now:\n%s", left)
		}
	})
}

// The manual's commands for a host without the plugin, run as they are written there.
func TestHostTakesTheManualsCommand(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/agents.md")
	dt.Must(t, err)
	eachHost(t, dt.AgentUID, func(t *testing.T, h *agentHost) {
		command := regexp.MustCompile(`(?m)^` + h.name + ` mcp add .*`).Find(manual)
		if command == nil {
			t.Fatal("the manual has no such command")
		}
		h.sh(`install -D -m 600 "$AA_AGENT_TOKEN_FILE" ` + apiclient.TokenPath + ";" + string(command))
		h.gateEnv = nil
		h.start(true)
		h.call("agentapprovals", "request_approval", documentRequest(), `"state":"pending"`)
		h.finish()
	})
}
