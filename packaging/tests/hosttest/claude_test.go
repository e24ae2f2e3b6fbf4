//go:build hosts

package hosttest

import (
	"encoding/json"
	"fmt"
	"strings"
)

type claude struct{}

func (claude) program() string { return "node_modules/@anthropic-ai/claude-code-linux-*/claude" }

func (claude) clientName() string { return "claude-code" }

func (claude) env(url string) []string {
	return []string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
}

func (claude) args(_ string, bypass bool) []string {
	if bypass {
		return []string{"-p", "go", "--dangerously-skip-permissions"}
	}
	return []string{"-p", "go", "--permission-mode", "default"}
}

func (claude) shell(command string) (tool, arguments string) {
	return "Bash", `{"command":` + quoted(command) + `}`
}

func (claude) events(call *toolCall) []string {
	id, block, delta, stop := "end", `{"type":"text","text":""}`, `{"type":"text_delta","text":"Done."}`, "end_turn"
	if call != nil {
		name := call.tool
		if call.server == documents || call.server == checkpoints {
			name = "mcp__plugin_agentapprovals_" + call.server + "__" + name
		} else if call.server != "" {
			name = "mcp__" + call.server + "__" + name
		}
		id, stop = call.id, "tool_use"
		block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, id, name)
		delta = `{"type":"input_json_delta","partial_json":` + quoted(call.arguments) + `}`
	}
	return []string{
		`{"type":"message_start","message":{"id":"msg_` + id + `","type":"message","role":"assistant","model":"scripted","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
}

func (claude) heard(request []byte) string {
	var r struct {
		Messages []struct {
			Role    string
			Content json.RawMessage
		}
	}
	_ = json.Unmarshal(request, &r) // The model has parsed it once.
	var text strings.Builder
	for _, m := range r.Messages {
		if text.WriteString(textOf(m.Content)); m.Role == "assistant" {
			text.Reset()
		}
	}
	return text.String()
}
