package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// TestThreeAccounts runs the three built programs, each under a UID of its own.
func TestThreeAccounts(t *testing.T) {
	d := dt.StartIsolated(t, "")
	succeeds := func(cmd *exec.Cmd) string {
		t.Helper()
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
		}
		return string(out)
	}
	owner := func(args ...string) string { return succeeds(d.Command(dt.OwnerUID, "aactl", args...)) }
	content, err := os.ReadFile("../../packaging/try/sample.md")
	dt.Must(t, err)
	markdown := string(content)

	token := filepath.Join(dt.TempDir(t, dt.OwnerUID), "token")
	owner("agent", "add", "writer", "--user", strconv.Itoa(dt.AgentUID), "--token-file", token)
	dt.Must(t, os.Chown(token, dt.AgentUID, -1))
	adapter := d.Command(dt.AgentUID, "agentapprovals-mcp")
	adapter.Env = append(adapter.Env, api.EnvTokenFile+"="+token)
	h := dt.Connect(t, adapter, nil)

	p := h.Proposal("request_approval", dt.Args{Markdown: markdown, RequestKey: "backup"})
	id := dt.Args{ProposalID: p.ID}
	if p.Digest != gate.Digest(content) || owner("show", "--raw", p.ID) != markdown {
		t.Fatal("the owner is not shown the bytes that were sent")
	}
	if err := d.Command(dt.AgentUID, "aactl", "approve", p.ID, p.Digest).Run(); err == nil {
		t.Fatal("the agent approved its own proposal")
	}
	h.Refused("export_approved_markdown", id, gate.CodeWrongState)

	owner("approve", p.ID, p.Digest)
	h.Proposal("export_approved_markdown", id)
	if p = h.Proposal("verify_export", id); p.State != gate.Exported || !*p.Verified || p.Cooperative {
		t.Fatalf("got %+v, want a verified export from an isolated gate", p)
	}

	shell := func(uid uint32, script string) *exec.Cmd { return dt.Command(uid, "sh", "-c", script, "sh", p.File) }
	if shell(dt.AgentUID, `cat "$1"`).Run() == nil {
		t.Error("the agent can read the export")
	}
	for _, uid := range []uint32{dt.OwnerUID, dt.AgentUID} {
		for _, script := range []string{`echo more >> "$1"`, `chmod 666 "$1"`, `rm "$1"`, `touch "$1.new"`} {
			if shell(uid, script).Run() == nil {
				t.Errorf("UID %d can run: %s", uid, script)
			}
		}
	}
	if got := succeeds(shell(dt.OwnerUID, `cat "$1"`)); got != markdown {
		t.Errorf("the owner reads %q", got)
	}
	d.WantState(p.ID, gate.Exported)
}
