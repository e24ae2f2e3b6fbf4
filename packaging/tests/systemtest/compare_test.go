//go:build system

package systemtest

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
)

// comparison makes the same calls to one server twice: directly as the owner, and through the gate as the agent.
type comparison struct {
	name string
	// direct is a shell command that runs the server, or its URL.
	direct string
	// add follows `aactl upstream add NAME --yes`.
	add   string
	steps []step
	// reset runs as root before each side.
	reset string
	// effect shows what the writes change. home is the server's.
	effect func(t *testing.T, c client, home string) string
	// varies matches what differs between any two runs, such as a time.
	varies string
	// more makes further comparisons.
	more func(t *testing.T, direct, gated client)
}

// step is a call, and a text that its result must hold. The gate must want approval for a write, and for nothing else.
type step struct {
	write                 bool
	tool, arguments, want string
}

func readStep(tool, arguments, want string) step  { return step{false, tool, arguments, want} }
func writeStep(tool, arguments, want string) step { return step{true, tool, arguments, want} }

// client is an MCP session with a server. gate is nil if that is direct.
type client struct {
	*mcp.ClientSession
	gate     *installedGate
	upstream string
}

// reply is what a model gets from a call.
type reply struct {
	Content    []any `json:"content"`
	Structured any   `json:"structuredContent,omitempty"`
	IsError    bool  `json:"isError,omitempty"`
}

// hostVersion is the newest version of the protocol that all the servers speak.
const hostVersion = "2025-11-25"

// A server may offer more tools to a client that has roots, sampling or elicitation, and the gate has none of them.
var plainClient = &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}}

func (g installedGate) gatedClient(t *testing.T, agent, upstream string) client {
	return client{daemontest.ConnectAt(t, g.Command(agent, "agentapprovals-mcp", "plans", upstream), plainClient, hostVersion).ClientSession, &g, upstream}
}

func (m *Machine) directClient(t *testing.T, server string) client {
	if !strings.HasPrefix(server, "http://") {
		return client{ClientSession: daemontest.ConnectAt(t, m.Command(Owner, "bash", "-c", server), plainClient, hostVersion).ClientSession}
	}
	inside := &http.Client{Transport: &http.Transport{DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
		return m.Dial(network, address)
	}}}
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: server, HTTPClient: inside}
	if strings.HasSuffix(server, "/sse") {
		transport = &mcp.SSEClientTransport{Endpoint: server, HTTPClient: inside}
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "systemtest"}, plainClient).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: hostVersion})
	daemontest.Must(t, err)
	t.Cleanup(func() { session.Close() })
	return client{ClientSession: session}
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	daemontest.Must(t, encoder.Encode(value))
	return text.String()
}

func wantSame(t *testing.T, direct, gated string) {
	t.Helper()
	if gated != direct {
		t.Errorf("directly:\n%s\nthrough the gate:\n%s", direct, gated)
	}
}

// recast returns value as another type with the same JSON.
func recast[T any](t *testing.T, value any) (out T) {
	t.Helper()
	daemontest.Must(t, json.Unmarshal([]byte(asJSON(t, value)), &out))
	return out
}

func (c client) call(t *testing.T, tool, arguments string) reply {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), stepTimeout)
	defer cancel()
	result, err := c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	daemontest.Must(t, err)
	if result.IsError {
		t.Fatalf("%s failed: %s", tool, asJSON(t, result))
	}
	return recast[reply](t, result)
}

// take makes a step's call and returns the server's reply as JSON. A gated write calls beforeApproval while its plan is pending.
func (c client) take(t *testing.T, s step, beforeApproval func()) string {
	t.Helper()
	var r reply
	if s.write && c.gate != nil {
		p := recast[api.Proposal](t, c.call(t, "propose_"+s.tool, s.arguments).Structured)
		beforeApproval()
		c.gate.Must(t, Owner, "aactl approve "+p.ID+" "+p.Digest)
		r = planReply(t, c.call(t, "get_plan", `{"plan_id":"`+p.ID+`"}`))
	} else {
		r = c.call(t, s.tool, s.arguments)
	}
	text := asJSON(t, r)
	if !strings.Contains(text, s.want) {
		t.Errorf("the result of %s lacks %q: %s", s.tool, s.want, text)
	}
	return text
}

// planReply returns the server's reply from what get_plan says of an applied plan.
func planReply(t *testing.T, got reply) reply {
	t.Helper()
	p := recast[api.Proposal](t, got.Structured)
	if p.State != "applied" {
		t.Fatalf("the plan is not applied: %s", asJSON(t, got.Structured))
	}
	r := recast[reply](t, p.Result)
	// A reply that is more than text comes as content blocks, after the plan's own.
	if len(got.Content) > 1 {
		r.Content = got.Content[1:]
	}
	return r
}

func (c comparison) run(t *testing.T, g installedGate) {
	g.Must(t, Owner, addUpstream+c.name+" --yes "+c.add)
	defer g.Must(t, Owner, "sudo aactl upstream remove "+c.name)
	direct, gated := g.directClient(t, c.direct), g.gatedClient(t, gateAgent, c.name)
	compareTools(t, direct, gated)
	want := c.transcript(t, g, direct, "/home/"+Owner)
	for i, got := range c.transcript(t, g, gated, "/var/lib/agentapprovals-upstream-"+c.name) {
		wantSame(t, want[i], got)
	}
	if c.more != nil {
		c.more(t, direct, gated)
	}
}

// transcript takes the steps, and returns each result, and the effect after each write.
func (c comparison) transcript(t *testing.T, g installedGate, side client, home string) (lines []string) {
	g.Must(t, Root, c.reset)
	for _, s := range c.steps {
		if !s.write {
			lines = append(lines, side.take(t, s, nil))
			continue
		}
		before := c.effect(t, side, home)
		result := side.take(t, s, func() {
			if now := c.effect(t, side, home); now != before {
				t.Errorf("%s had an effect before it was approved: %s", s.tool, now)
			}
		})
		after := c.effect(t, side, home)
		if after == before {
			t.Errorf("%s had no effect: %s", s.tool, after)
		}
		lines = append(lines, result, after)
	}
	varies := regexp.MustCompile(cmp.Or(c.varies, "^$"))
	for i, line := range lines {
		lines[i] = varies.ReplaceAllString(line, "…")
	}
	return lines
}

// compareTools wants each read as it is, each other tool as a proposal with the same words and arguments, and no further tool but the gate's own.
func compareTools(t *testing.T, direct, gated client) {
	offered := map[string]*mcp.Tool{}
	for tool, err := range gated.Tools(t.Context(), nil) {
		daemontest.Must(t, err)
		if !slices.Contains([]string{"get_plan", "list_plans", "withdraw_plan", "propose_undo", "propose_batch"}, tool.Name) {
			offered[tool.Name] = tool
		}
	}
	t.Logf("%s %s has %d tools", direct.InitializeResult().ServerInfo.Name, direct.InitializeResult().ServerInfo.Version, len(offered))
	for want, err := range direct.Tools(t.Context(), nil) {
		daemontest.Must(t, err)
		isRead := want.Annotations != nil && want.Annotations.ReadOnlyHint
		name := want.Name
		if !isRead {
			name = "propose_" + name
		}
		got := offered[name]
		delete(offered, name)
		switch {
		case got == nil:
			t.Errorf("the gate does not offer %s", name)
		case isRead:
			// Metadata for hosts, such as a link to an app, does not cross the gate.
			want.Meta = nil
			wantSame(t, asJSON(t, want), asJSON(t, got))
		case !strings.HasSuffix(got.Description, want.Description) || !strings.HasSuffix(got.Title, want.Title):
			t.Errorf("%s is described as %q, %q and not as %q, %q", name, got.Title, got.Description, want.Title, want.Description)
		case withoutNote(t, got.InputSchema) != withoutNote(t, want.InputSchema):
			t.Errorf("%s takes\n%s\nand not\n%s", name, asJSON(t, got.InputSchema), asJSON(t, want.InputSchema))
		}
	}
	for name := range offered {
		t.Errorf("only the gate offers %s", name)
	}
}

// withoutNote returns a schema without the one argument that the gate adds.
func withoutNote(t *testing.T, input any) string {
	schema := recast[map[string]any](t, input)
	properties, _ := schema["properties"].(map[string]any)
	if delete(properties, api.NoteArgument); len(properties) == 0 {
		delete(schema, "properties")
	}
	return asJSON(t, schema)
}
