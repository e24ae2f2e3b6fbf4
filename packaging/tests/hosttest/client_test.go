//go:build hosts

package hosttest

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// serveHTTP starts the agent's adapter on a free port, and returns its URL.
func serveHTTP(t *testing.T, a *dt.Agent, args ...string) string {
	t.Helper()
	cmd := a.Adapter(append(args, "--http", "127.0.0.1:0")...)
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	dt.Must(t, err)
	dt.Must(t, cmd.Start())
	t.Cleanup(func() { dt.Must(t, cmp.Or(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait())) })
	url, err := bufio.NewReader(out).ReadString('\n')
	dt.Must(t, err)
	return strings.TrimSpace(url)
}

// tsOptions is the argument of client.mjs.
type tsOptions struct {
	Library  string   `json:"library"`
	Protocol string   `json:"protocol"`
	Form     string   `json:"form,omitempty"`
	URL      string   `json:"url,omitempty"`
	Token    string   `json:"token,omitempty"`
	Command  []string `json:"command,omitempty"`
	http     bool
}

// tsClient is a running client.mjs.
type tsClient struct {
	t   *testing.T
	in  io.Writer
	out *json.Decoder
}

func (o tsOptions) connect(t *testing.T, a *dt.Agent, set ...string) tsClient {
	t.Helper()
	installed(t, "node_modules/@modelcontextprotocol/"+o.Library)
	adapter := a.Adapter(set...)
	if o.http {
		o.URL, o.Token = serveHTTP(t, a, set...), a.Token
	} else {
		o.Command = append([]string{adapter.Path}, set...)
	}
	options, err := json.Marshal(o)
	dt.Must(t, err)
	cmd := exec.Command(dt.NeedProgram(t, "node"), "client.mjs", string(options))
	cmd.Env, cmd.Stderr = adapter.Env, t.Output()
	in, err := cmd.StdinPipe()
	dt.Must(t, err)
	out, err := cmd.StdoutPipe()
	dt.Must(t, err)
	dt.Must(t, cmd.Start())
	t.Cleanup(func() { dt.Must(t, cmp.Or(in.Close(), cmd.Wait())) })
	c := tsClient{t, in, json.NewDecoder(out)}
	var protocol string
	if dt.Must(t, c.out.Decode(&protocol)); protocol != o.Protocol {
		t.Fatalf("the client speaks %s, want %s", protocol, o.Protocol)
	}
	return c
}

// call returns a call's structured content, and ends the test unless it has that state or is refused with that code.
func (c tsClient) call(want any, tool, args string, values ...any) api.Proposal {
	c.t.Helper()
	_, err := fmt.Fprintf(c.in, `{"name":%q,"arguments":%s}`+"\n", tool, fmt.Sprintf(args, values...))
	dt.Must(c.t, err)
	var result struct {
		IsError           bool
		StructuredContent api.Proposal
	}
	dt.Must(c.t, c.out.Decode(&result))
	var got any = result.StructuredContent.State
	if result.IsError {
		got = result.StructuredContent.Code
	}
	if got != want {
		c.t.Fatalf("%s: got %+v, want %s", tool, result, want)
	}
	return result.StructuredContent
}

func TestTypeScriptClients(t *testing.T) {
	t.Parallel()
	dt.Program(t, "adsandbox")
	recipe, err := os.ReadFile("../../recipes/adsandbox.toml")
	dt.Must(t, err)
	for _, o := range []tsOptions{{Library: "client", Protocol: "2026-07-28"}, {Library: "sdk", Protocol: "2025-11-25"}} {
		for _, transport := range []string{"stdio", "http"} {
			t.Run(o.Protocol+"/"+transport, func(t *testing.T) {
				t.Parallel()
				o := o
				o.http = transport == "http"
				d := dt.Start(t, string(recipe))
				a := d.Agent("a")
				o.connect(t, a, "documents").document(d)
				o.connect(t, a, "plans", "ads").plan(d)
				o.connect(t, a, "checkpoints").checkpoint(d)
				o.Form = "Staging"
				if p := o.connect(t, a, "checkpoints").call(gate.Approved, "request_decision", tsQuestion); p.Selected != "staging" {
					t.Errorf("the form chose %q", p.Selected)
				}
			})
		}
	}
}

const (
	tsQuestion = `{"question":"Where?","options":[{"id":"staging","label":"Staging"},{"id":"live","label":"Live"}]}`
	tsWait     = `{"proposalId":%q,"waitSeconds":30}`
)

func (c tsClient) document(d *dt.Daemon) {
	markdown := dt.Document("Notes")
	c.call(gate.CodeInvalid, "request_approval", `{"markdown":"a","requestKey":"k","approved":true}`)
	c.call(gate.CodeChecksFailed, "request_approval", `{"markdown":" ","requestKey":"k"}`)
	p := c.call(gate.Pending, "request_approval", `{"markdown":%q,"requestKey":"k"}`, markdown)
	c.call(gate.CodeWrongState, "export_approved_markdown", `{"proposalId":%q}`, p.ID)
	d.Decide(api.Approve, p)
	c.call(gate.Approved, "approval_status", tsWait, p.ID)
	c.call(gate.Exported, "export_approved_markdown", `{"proposalId":%q}`, p.ID)
	if got, err := os.ReadFile(d.ExportPath(p.ID)); string(got) != markdown {
		c.t.Errorf("exported %q, %v; want %q", got, err, markdown)
	}
}

func (c tsClient) plan(d *dt.Daemon) {
	const budget = `{"campaign_id":"1001","daily_budget":%d}`
	c.call(gate.CodeChecksFailed, "propose_budget_change", budget, 151)
	p := c.call(gate.Pending, "propose_budget_change", budget, 55)
	c.call(gate.CodeWrongState, "propose_undo", `{"plan_id":%q}`, p.ID)
	d.Decide(api.Approve, p)
	c.call(gate.Applied, "get_plan", `{"plan_id":%q,"waitSeconds":30}`, p.ID)
	if undo := c.call(gate.Pending, "propose_undo", `{"plan_id":%q}`, p.ID); !strings.Contains(undo.Diff, "55 → 40") {
		c.t.Errorf("the undo shows %q, want it to start from the new budget", undo.Diff)
	}
	batch := c.call(gate.Pending, "propose_batch", `{"calls":[{"tool":"propose_budget_change","arguments":`+budget+`}]}`, 60)
	d.Decide(api.Approve, batch)
	c.call(gate.Applied, "get_plan", `{"plan_id":%q}`, batch.ID)
}

func (c tsClient) checkpoint(d *dt.Daemon) {
	c.call(gate.CodeInvalid, "request_decision", `{"question":"Where?","options":[{"id":"a","label":"A"}]}`)
	c.call(gate.CodeNotFound, "approval_status", tsWait, "none")
	p := c.call(gate.Pending, "request_approval", `{"action":"Deploy","fields":[{"label":"Tag","value":"v2"}],"waitSeconds":0}`)
	d.Decide(api.Approve, p)
	c.call(gate.Approved, "approval_status", tsWait, p.ID)
}
