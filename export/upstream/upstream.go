// Package upstream carries an approved call to an MCP server.
//
// A server is third-party code: it gets bounded time and bytes, its tools are held against their
// pins, and whatever goes wrong with it, no call is sent a second time.
package upstream

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/gate"
	"agentapprovals/gate/plan"
)

// Server implements plan.Server. It connects when first used, and again after a failure.
type Server struct {
	*link
	pin  func([]gate.Pin) (map[string]string, error)
	turn sync.Mutex
}

// New returns a server that is reached by way. pin keeps the definitions that are new, and returns all that are kept.
func New(way Way, pin func([]gate.Pin) (map[string]string, error)) *Server {
	return &Server{link: newLink(way), pin: pin}
}

// SetTimeout sets how long a start, a list or a call may take.
func (s *Server) SetTimeout(d time.Duration) { s.timeout.Store(int64(d)) }

// Stderr returns the last that the server's process wrote to standard error, if we started it.
func (s *Server) Stderr() string { return s.stderr.String() }

// Close lets the plan under way finish, and ends the server.
func (s *Server) Close() {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.close()
}

// Hold implements plan.Server.
func (s *Server) Hold() func() {
	s.turn.Lock()
	return s.turn.Unlock
}

// Write implements plan.Server.
func (s *Server) Write(ctx context.Context, tool string, arguments jsontext.Value, _ io.Writer) (plan.Reply, error) {
	return s.Read(ctx, tool, arguments)
}

// Read implements plan.Server.
func (s *Server) Read(ctx context.Context, tool string, arguments jsontext.Value) (plan.Reply, error) {
	var result *mcp.CallToolResult
	started, err := s.use(ctx, func(ctx context.Context, c *session) (err error) {
		result, err = c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: stdjson.RawMessage(arguments)})
		return err
	})
	switch {
	case !started:
		return plan.Reply{}, fmt.Errorf("%w: %w", plan.ErrNotSent, err)
	case answered(err):
		refusal, _ := errors.AsType[*jsonrpc.Error](err)
		return newReply(errorResult(refusal.Message))
	case err != nil:
		return plan.Reply{}, err
	case result.NeedsInput():
		return newReply(errorResult(needsInput))
	}
	return newReply(result)
}

const needsInput = "the tool asks for further input, which cannot be part of an approved call"

func errorResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// newReply leaves out _meta: it is addressed to a host, and could point one at the server's own UI.
func newReply(result *mcp.CallToolResult) (r plan.Reply, err error) {
	r.IsError = result.IsError
	var texts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	r.Text = strings.Join(texts, "\n")
	if result.StructuredContent != nil {
		if r.Structured, err = plain(result.StructuredContent); err != nil {
			return r, err
		}
	}
	r.JSON, err = plain(struct {
		Content    []mcp.Content      `json:"content"`
		Structured stdjson.RawMessage `json:"structuredContent,omitempty"`
		IsError    bool               `json:"isError,omitempty"`
	}{append([]mcp.Content{}, result.Content...), stdjson.RawMessage(r.Structured), result.IsError})
	return r, err
}

// plain encodes the SDK's values, whose numbers need the standard encoder, without its HTML escapes.
func plain(v any) (jsontext.Value, error) {
	text, err := stdjson.Marshal(v)
	if err != nil {
		return nil, err
	}
	return json.Marshal(jsontext.Value(text))
}
