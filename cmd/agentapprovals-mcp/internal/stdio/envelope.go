package stdio

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"agentapprovals/cmd/agentapprovals-mcp/internal/adapter"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

const maxEnvelopeBytes = 4096

// envelope keeps the outer object of a message and empties all that nests in it. That finds the
// ID, which some hosts write last, in a line of any size or depth.
type envelope struct {
	text            []byte
	depth           int
	quoted, escaped bool
}

func (e *envelope) add(part []byte) {
	for _, b := range part {
		before := e.depth
		switch {
		case e.escaped:
			e.escaped = false
		case b == '"':
			e.quoted = !e.quoted
		case e.quoted:
			e.escaped = b == '\\'
		case b == '{' || b == '[':
			e.depth++
		case b == '}' || b == ']':
			e.depth--
		}
		if min(before, e.depth) <= 1 && len(e.text) < maxEnvelopeBytes {
			e.text = append(e.text, b)
		}
	}
}

// response is ours because the SDK's cannot carry the null ID of an unreadable request.
type response struct {
	Version string              `json:"jsonrpc"`
	ID      any                 `json:"id"`
	Result  *adapter.ToolResult `json:"result,omitempty"`
	Error   *jsonrpc.Error      `json:"error,omitempty"`
}

// refusal returns the reply that refuses the message, or nil if the message expects no reply.
func (e *envelope) refusal(code int64, refusal *gate.Error) ([]byte, error) {
	r := response{Version: "2.0", Error: &jsonrpc.Error{Code: code, Message: refusal.Message}}
	if message, unreadable := jsonrpc.DecodeMessage(e.text); unreadable == nil {
		request, ok := message.(*jsonrpc.Request)
		if !ok || !request.IsCall() {
			return nil, nil
		}
		r.ID = request.ID.Raw()
		if request.Method == "tools/call" {
			r.Error, r.Result = nil, adapter.Complete(adapter.Refuse(refusal))
		}
	}
	text, err := json.Marshal(r)
	return escape.JSON(text), err
}
