package host

import (
	"strings"
	"testing"
)

func TestHookKeepsOtherSettings(t *testing.T) {
	const mine = `{"matcher":"Bash","hooks":[{"type":"prompt","prompt":"p"}]}`
	const saved = "\uFEFF{\"model\":\"m\",\r\n" + `"permissions":{"deny":["Bash"],"allow":["Read","mcp__plans-ads"]},"hooks":{"Stop":[],"PreToolUse":[` + mine + `]},"n":1.50}`
	added, err := withHook([]byte(saved), "plans-ads", true)
	const want = `{"permissions":{"allow":["Read"],"deny":["Bash"]},"hooks":{"PreToolUse":[` + mine +
		`,{"matcher":"^mcp__plans-ads__","hooks":[{"type":"command","command":"agentapprovals-mcp--claude-hookplans-ads"}]}],"Stop":[]},"model":"m","n":1.50}`
	if got := strings.Join(strings.Fields(string(added)), ""); err != nil || got != want {
		t.Fatalf("got %s, %v", got, err)
	}
	if again, _ := withHook(added, "plans-ads", true); string(again) != string(added) {
		t.Errorf("a second run made %s", again)
	}
	if removed, _ := withHook(added, "plans-ads", false); strings.Contains(string(removed), "plans") || !strings.Contains(string(removed), "prompt") {
		t.Errorf("removing left %s", removed)
	}
	if _, err := withHook([]byte("{broken"), "plans-ads", true); err == nil {
		t.Error("a broken file was replaced")
	}
}

func TestKeysKeepTheUsersChoice(t *testing.T) {
	const head, rest = "# mine\r\n[mcp_servers.plans-ads] # note\r\n", "default_tools_approval_mode = \"prompt\"\r\n[mcp_servers.other]"
	const passed = `env_vars = ["AA_SERVICE_DIR", "AA_AGENT_TOKEN_FILE", "AA_AGENT_SOCKET"]` + "\n"
	if got, err := withKeys([]byte(head+rest), "plans-ads"); err != nil || string(got) != head+passed+rest {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := withKeys([]byte(head+rest), "plans-a"); err == nil {
		t.Error("keys went to another server's table")
	}
}
