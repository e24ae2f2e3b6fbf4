package daemontest

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Args are the arguments of any document tool. Those left empty are not sent.
type Args struct {
	Markdown    string  `json:"markdown,omitempty"`
	RequestKey  string  `json:"requestKey,omitempty"`
	ProposalID  string  `json:"proposalId,omitempty"`
	WaitSeconds float64 `json:"waitSeconds,omitempty"`
}

// PlanArgs are the arguments of get_plan and propose_undo.
type PlanArgs struct {
	PlanID      string  `json:"plan_id"`
	WaitSeconds float64 `json:"waitSeconds,omitempty"`
}

// Host is an MCP client with an adapter process of its own.
type Host struct {
	*mcp.ClientSession
	t testing.TB
}

// Host starts this agent's adapter and connects to it.
func (a *Agent) Host(args ...string) *Host {
	a.daemon.t.Helper()
	return Connect(a.daemon.t, a.Adapter(args...), nil)
}

// Connect starts an adapter and connects to it, until the test ends. options may be nil.
func Connect(t testing.TB, adapter *exec.Cmd, options *mcp.ClientOptions) *Host {
	t.Helper()
	return ConnectAt(t, adapter, options, "")
}

// ConnectAt is Connect on one version of the protocol, or on the newest if that is empty.
func ConnectAt(t testing.TB, adapter *exec.Cmd, options *mcp.ClientOptions, version string) *Host {
	t.Helper()
	stderr := new(buffer)
	adapter.Stderr = stderr
	client := mcp.NewClient(&mcp.Implementation{Name: "daemontest", Version: api.Version}, options)
	session, err := client.Connect(context.Background(), &mcp.CommandTransport{Command: adapter}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatalf("cannot connect to the adapter: %v\n%s", err, stderr)
	}
	t.Cleanup(func() {
		_ = session.Close() // A test may have ended the process itself.
		if log := stderr.String(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			t.Errorf("the adapter raced or panicked:\n%s", log)
		}
	})
	return &Host{session, t}
}

// Call calls a tool with a struct or a json.RawMessage, and decodes its structured content into out.
// A refusal is returned as a *gate.Error. It is safe in any goroutine.
func (h *Host) Call(ctx context.Context, tool string, args, out any) error {
	result, err := h.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return err
	}
	text, err := json.Marshal(result.StructuredContent)
	if err != nil {
		return err
	}
	if !result.IsError {
		return json.Unmarshal(text, out)
	}
	// The refusal of a read with an output schema is text alone.
	if result.StructuredContent == nil && len(result.Content) == 1 {
		if content, ok := result.Content[0].(*mcp.TextContent); ok {
			text = []byte(content.Text)
		}
	}
	refusal := new(gate.Error)
	if err := json.Unmarshal(text, refusal); err != nil {
		return fmt.Errorf("%s failed: %s", tool, text)
	}
	return refusal
}

// Try is Call for a tool that returns a proposal.
func (h *Host) Try(tool string, args any) (p api.Proposal, err error) {
	err = h.Call(context.Background(), tool, args, &p)
	return p, err
}

// Proposal is Try for a call that must succeed.
func (h *Host) Proposal(tool string, args any) api.Proposal {
	h.t.Helper()
	p, err := h.Try(tool, args)
	Must(h.t, err)
	return p
}

// Refused ends the test unless the call is refused with that code, and returns the refusal.
func (h *Host) Refused(tool string, args any, want gate.Code) gate.Error {
	h.t.Helper()
	_, err := h.Try(tool, args)
	return WantCode(h.t, err, want)
}
