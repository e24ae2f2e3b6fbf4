package mcpclient

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// logLevel is the least level of the log messages that become a plan's output.
const logLevel = "info"

// askForLogs is for servers that send no log messages until they are asked to. One that refuses is still of use.
//
//nolint:staticcheck // MCP's logging is deprecated, but many servers report their progress with it.
func (c *client) askForLogs(ctx context.Context) {
	if offered := c.session.InitializeResult().Capabilities; offered != nil && offered.Logging != nil && !c.perRequestLogLevel() {
		limited, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		_ = c.session.SetLoggingLevel(limited, &mcp.SetLoggingLevelParams{Level: logLevel})
	}
}

// perRequestLogLevel reports whether the protocol is one in which each request says what it wants logged.
func (c *client) perRequestLogLevel() bool {
	return c.session.InitializeResult().ProtocolVersion >= "2026-07-28"
}

// handle is the client's handler. The transport reads on only when it returns, so a flood is never queued.
func (c *client) handle(message *jsonrpc.Request, w *write, exclusive bool) *jsonrpc.Response {
	switch {
	case message.IsCall() && message.Method == "ping":
		return &jsonrpc.Response{ID: message.ID, Result: []byte("{}")}
	case message.IsCall():
		return &jsonrpc.Response{ID: message.ID, Error: &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "the gate takes no requests"}}
	case message.Method == "notifications/tools/list_changed" && !c.stale.Swap(true):
		c.upstream.ToolsChanged()
	case message.Method == "notifications/progress" && w != nil:
		w.output(progressLine(message.Params, w.progressToken))
	case message.Method == "notifications/message" && w != nil && exclusive:
		w.output(logLine(message.Params))
	}
	return nil
}

// progressLine words a progress notification, like "Uploading (3/10)". It is empty for another call's.
func progressLine(params []byte, token string) string {
	var p struct {
		Token    string         `json:"progressToken"`
		Message  string         `json:"message"`
		Progress jsontext.Value `json:"progress"`
		Total    jsontext.Value `json:"total"`
	}
	if json.Unmarshal(params, &p, jsontext.AllowInvalidUTF8(true)) != nil || p.Token != token {
		return ""
	}
	if p.Progress.Kind() != '0' {
		return p.Message
	}
	count := string(p.Progress)
	if p.Total.Kind() == '0' {
		count += "/" + string(p.Total)
	}
	if p.Message == "" {
		return "progress " + count
	}
	return fmt.Sprintf("%s (%s)", p.Message, count)
}

// logLine words a log notification, like "warning: the disk is nearly full".
func logLine(params []byte) string {
	var p struct {
		Level string         `json:"level"`
		Data  jsontext.Value `json:"data"`
	}
	if json.Unmarshal(params, &p, jsontext.AllowInvalidUTF8(true)) != nil {
		return ""
	}
	var text string
	if json.Unmarshal(p.Data, &text, jsontext.AllowInvalidUTF8(true)) != nil {
		text = string(p.Data)
	}
	if p.Level == "" || p.Level == logLevel {
		return text
	}
	return p.Level + ": " + text
}
