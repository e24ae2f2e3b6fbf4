package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/cmd/agentapprovals-mcp/internal/stdio"
	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const actions = `[upstream.ops]
read = ["status"]
[upstream.ops.action.status]
run = ["/bin/sh", "-c", 'echo up; echo slow >&2; exit "$1"', "sh", "{exit}"]
params.exit = { type = "integer", default = 0 }
[upstream.ops.action.deploy]
description = "Deploy the site"
run = ["/bin/cat", "{manifest}", "{remark}"]
preview = ["/bin/echo", "would deploy"]
params.manifest = { type = "file" }
params.remark = { type = "text", default = "" }
`

func manifest(path string) json.RawMessage { return fmt.Appendf(nil, `{"manifest":%q}`, path) }

func TestActionsAreTools(t *testing.T) {
	t.Parallel()
	d, dir := dt.Start(t, actions), t.TempDir()
	h := hostIn(t, d.Agent("a"), dir, "", "plans", "ops")
	path := filepath.Join(dir, "site.yaml")
	dt.Must(t, os.WriteFile(path, []byte("replicas: 2\n"), 0o600))

	// No list comes first.
	p := h.Proposal("propose_deploy", manifest("site.yaml"))
	wantText(t, p.Preview, "would deploy")
	dt.Must(t, os.WriteFile(path, []byte("replicas: 0\n"), 0o600))
	approve(t, d, h, p, gate.Applied)
	plan := read(t, h, "get_plan", dt.PlanArgs{PlanID: p.ID})
	wantText(t, plan, `"exitStatus":0`, `"output":"replicas: 2\n"`)

	tools := offered(t, h, "status", "propose_deploy")
	wantText(t, tools["propose_deploy"].Description, "Only proposes", "Deploy the site")
	dt.Must(t, validate(t, tools["propose_deploy"].InputSchema, manifest("site.yaml")))
	dt.Must(t, validate(t, tools["propose_deploy"].OutputSchema, json.RawMessage(plan)))
	for _, status := range []int{0, 3} {
		result, err := h.CallTool(t.Context(), &mcp.CallToolParams{Name: "status", Arguments: members(fmt.Sprint(`"exit":`, status))})
		dt.Must(t, err)
		dt.Must(t, validate(t, tools["status"].OutputSchema, result.StructuredContent))
		if got := plain[api.Exit](t, result.StructuredContent); got != (api.Exit{Status: status, Stdout: "up\n", Stderr: "slow\n"}) || result.IsError != (status != 0) {
			t.Errorf("exit status %d gave %s", status, encoded(t, result))
		}
	}

	dt.Must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	withRemark := func(size int) json.RawMessage {
		return members(`"manifest":"site.yaml"`, `"remark":"`+strings.Repeat("x", size)+`"`)
	}
	for _, c := range []struct {
		arguments json.RawMessage
		cause     string
	}{
		{members(), "manifest"},
		{manifest("missing.yaml"), "no such file"},
		{manifest("."), "not a regular file"},
		{manifest("pipe"), "not a regular file"},
		{members(`"manifest":{"name":"x","digest":"00","size":1}`), "the path of a file"},
		{members(`"manifest":"site.yaml","manifest":"other.yaml"`), "duplicate"},
		{withRemark(api.MaxTextBytes + 1), fmt.Sprint(api.MaxTextBytes)},
		{withRemark(api.MaxBodyBytes), fmt.Sprint(api.MaxTextBytes)},
		{withRemark(stdio.MaxLineBytes), fmt.Sprint(api.MaxTextBytes)},
	} {
		wantText(t, h.Refused("propose_deploy", c.arguments, gate.CodeInvalid).Message, c.cause)
	}
}

func TestHTTPReadsFilesOnlyForItsOwnAccount(t *testing.T) {
	t.Parallel()
	const page, header = "http://localhost:6274", "Agentapprovals-Own-Account"
	a := dt.StartIsolated(t, actions).AgentAs("a", dt.AgentUID)
	e := listen(t, a, "plans", "ops", "--allow-user", fmt.Sprint(dt.OtherUID), "--allow-origin", page).with(header, "true")
	e = e.with("Mcp-Protocol-Version", "2026-07-28").with("Mcp-Method", "tools/call").with("Mcp-Name", "propose_deploy")
	path := filepath.Join(dt.TempDir(t, dt.AgentUID), "site.yaml")
	dt.Must(t, os.WriteFile(path, []byte("replicas: 2\n"), 0o600))
	dt.Must(t, os.Chown(path, dt.AgentUID, -1))
	for _, c := range []struct {
		uid                uint32
		origin, path, want string
	}{
		{dt.OtherUID, "", path, "reads no file for another account"},
		{dt.AgentUID, page, path, "or for a web page"},
		{dt.AgentUID, "", "site.yaml", "must be absolute"},
		{dt.AgentUID, "", path, `"state":"pending"`},
	} {
		args := []string{"-s", e.url, "-d", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"propose_deploy","arguments":` + string(manifest(c.path)) +
			`,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`}
		for name, value := range e.with("Origin", c.origin).headers {
			args = append(args, "-H", name+":"+value)
		}
		out, err := dt.Command(c.uid, dt.NeedProgram(t, "curl"), args...).Output()
		dt.Must(t, err)
		wantText(t, string(out), c.want)
	}
}
