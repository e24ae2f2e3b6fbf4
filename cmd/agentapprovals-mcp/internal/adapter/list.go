package adapter

import (
	"context"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// defaultLimit keeps a page small in a model's context.
const defaultLimit = 20

type listArgs struct {
	Cursor string `json:"cursor"`
	Limit  *int   `json:"limit"`
}

// listTool returns a tool that pages through the agent's proposals of one kind. item is a proposal's schema.
func listTool(client *Client, kind gate.KindName, name, title, description string, item *jsonschema.Schema) tool {
	output := object(properties{"proposals": {Type: "array", Items: item}, "nextCursor": text("Absent on the last page.")}, "proposals")
	return tool{
		name: name, title: title, readOnly: true,
		description: description + " Newest first. While a page has nextCursor, pass that as cursor for the next.",
		input: object(properties{
			"cursor": text("The nextCursor of the previous page."),
			"limit":  {Type: "integer", Minimum: new(1.0), Description: fmt.Sprintf("The most in a page: %d by default, and cut to %d.", defaultLimit, gate.MaxPage)},
		}),
		output: orRefusal(output),
		call: typed(func(ctx context.Context, request *mcp.CallToolRequest, args listArgs) (api.Page, error) {
			limit := defaultLimit
			if args.Limit != nil {
				limit = min(*args.Limit, gate.MaxPage)
			}
			if len(args.Cursor) > maxIDBytes {
				return api.Page{}, gate.Errorf(gate.CodeInvalid, `"cursor" must be the nextCursor of the previous page`)
			}
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			page, err := client.List(ctx, kind, args.Cursor, limit)
			for i, p := range page.Proposals {
				if p.State == gate.Approved && client.askers.find(sessionOf(request), p.ID) != nil {
					page.Proposals[i].Next = "This yes may have gone to another asker. If you have not taken the step yet, call approval_status first."
				}
			}
			return page, err
		}),
	}
}
