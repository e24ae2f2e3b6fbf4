package adapter

import (
	"context"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestPanicBecomesARefusal(t *testing.T) {
	broken := tool{name: "broken", input: object(nil), call: func(context.Context, *mcp.CallToolRequest, *jsonschema.Resolved) (any, error) { panic("on purpose") }}
	result, err := broken.handler(nil)(t.Context(), nil)
	if err != nil || !result.IsError || !strings.Contains(result.Content[0].(*mcp.TextContent).Text, `"code":"unavailable"`) {
		t.Errorf("got %+v, %v", result, err)
	}
}
