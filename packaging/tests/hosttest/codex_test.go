//go:build hosts

package hosttest

import (
	"encoding/json"
	"fmt"
	"strings"
)

type codex struct{}

func (codex) program() string { return "node_modules/@openai/codex-linux-*/vendor/*/bin/codex" }

func (codex) clientName() string { return "codex-mcp-client" }

func (codex) env(string) []string { return []string{"SCRIPTED_KEY=dummy"} }

func (codex) args(url string, bypass bool) []string {
	args := []string{
		"exec", "--skip-git-repo-check", "-c", `model="scripted"`, "-c", `model_provider="scripted"`, "-c",
		fmt.Sprintf(`model_providers.scripted={name="scripted",base_url="%s/v1",wire_api="responses",env_key="SCRIPTED_KEY"}`, url),
	}
	if bypass {
		args = append(args, "--dangerously-bypass-approvals-and-sandbox")
	}
	return append(args, "go")
}

func (codex) shell(command string) (tool, arguments string) {
	return "exec_command", `{"cmd":` + quoted(command) + `,"login":false}`
}

func (codex) events(call *toolCall) []string {
	item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]}`
	if call != nil {
		namespace := ""
		if call.server != "" {
			namespace = `"namespace":"mcp__` + strings.ReplaceAll(call.server, "-", "_") + `",`
		}
		item = fmt.Sprintf(`{"type":"function_call","call_id":%q,%s"name":%q,"arguments":%s}`, call.id, namespace, call.tool, quoted(call.arguments))
	}
	return []string{
		`{"type":"response.created","response":{"id":"r"}}`,
		`{"type":"response.output_item.done","item":` + item + `}`,
		`{"type":"response.completed","response":{"id":"r"}}`,
	}
}

func (codex) heard(request []byte) string {
	var r struct {
		Input []struct {
			Type            string
			Content, Output json.RawMessage
		}
	}
	_ = json.Unmarshal(request, &r) // The model has parsed it once.
	var text strings.Builder
	for _, item := range r.Input {
		if text.WriteString(textOf(item.Content) + textOf(item.Output)); item.Type == "function_call" {
			text.Reset()
		}
	}
	return text.String()
}
