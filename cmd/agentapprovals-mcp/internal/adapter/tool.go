package adapter

import (
	"context"
	stdjson "encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
	"agentapprovals/gate/strict"
)

type tool struct {
	name, title, description string
	// rules, if set, describes the rules in force, for the end of the description. It gets nil when they are unknown.
	rules         func(*api.Rules) string
	readOnly      bool
	meta          mcp.Meta
	input, output *jsonschema.Schema
	call          call
}

// call returns the structured content of a result, or a whole result.
type call func(ctx context.Context, request *mcp.CallToolRequest, input *jsonschema.Resolved) (any, error)

// typed returns a call that refuses arguments unless they fit both Args and the schema.
func typed[Args, Out any](f func(context.Context, *mcp.CallToolRequest, Args) (Out, error)) call {
	return func(ctx context.Context, request *mcp.CallToolRequest, input *jsonschema.Resolved) (any, error) {
		text := request.Params.Arguments
		if len(text) == 0 {
			text = []byte("{}")
		}
		var args Args
		if err := strict.Decode(text, &args); err != nil {
			return nil, err
		}
		if err := validate(input, text); err != nil {
			return nil, err
		}
		return f(ctx, request, args)
	}
}

// definition marks every tool as non-destructive, closed-world and idempotent. That is true of them,
// and `codex exec` runs only such tools unattended.
func (t tool) definition() *mcp.Tool {
	return &mcp.Tool{
		Meta: t.meta, Name: t.name, Title: t.title, Description: t.description, InputSchema: encode(t.input), OutputSchema: encode(t.output),
		Annotations: &mcp.ToolAnnotations{
			Title: t.title, ReadOnlyHint: t.readOnly, IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false),
		},
	}
}

func (t tool) handler(client *Client) mcp.ToolHandler {
	input := sync.OnceValue(func() *jsonschema.Resolved { return must(t.input.Resolve(nil)) })
	return func(ctx context.Context, request *mcp.CallToolRequest) (result *mcp.CallToolResult, _ error) {
		defer recoverPanic(t.name, &result)
		out, err := t.call(ctx, request, input())
		if err != nil {
			return Refuse(client.explain(err)), nil
		}
		if whole, ok := out.(*mcp.CallToolResult); ok {
			return whole, nil
		}
		return toolResult(out), nil
	}
}

// recoverPanic, when deferred, turns a panic into a refusal. The SDK would let it end the process.
func recoverPanic(name string, result **mcp.CallToolResult) {
	if cause := recover(); cause != nil {
		fmt.Fprintf(os.Stderr, "agentapprovals-mcp: panic in %s: %s\n%s", escape.Line(name), escape.Line(fmt.Sprint(cause)), debug.Stack())
		*result = Refuse(&gate.Error{
			Code:    gate.CodeUnavailable,
			Message: "the adapter failed inside " + name + ", so the outcome is not known; tell the user, who can find the cause in the host's MCP log",
		})
	}
}

// toolResult encodes v once, for both the structured content and the text.
func toolResult(v any) *mcp.CallToolResult {
	text, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return Refuse(&gate.Error{Code: gate.CodeUnavailable, Message: "cannot encode the result: " + err.Error()})
	}
	text = escape.JSON(text)
	return &mcp.CallToolResult{
		StructuredContent: stdjson.RawMessage(text),
		Content:           []mcp.Content{&mcp.TextContent{Text: string(text)}},
	}
}

// Refuse returns the result of a refused call.
func Refuse(refusal *gate.Error) *mcp.CallToolResult {
	result := toolResult(refusal)
	result.IsError = true
	return result
}

// ToolResult is a result that we send without the SDK, which would otherwise add resultType.
type ToolResult struct {
	Type       string `json:"resultType"`
	Content    any    `json:"content"`
	Structured any    `json:"structuredContent"`
	IsError    bool   `json:"isError"`
}

// Complete returns result as a ToolResult of the type "complete".
func Complete(result *mcp.CallToolResult) *ToolResult {
	return &ToolResult{"complete", result.Content, result.StructuredContent, result.IsError}
}
