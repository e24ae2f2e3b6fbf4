// Package adapter offers the daemon's agent socket as sets of MCP tools.
//
// Handlers take the raw arguments, because the SDK's typed handlers repair bad UTF-8 and duplicate
// keys, and the owner must be shown the bytes that the agent sent.
package adapter

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
)

// rulesTimeout is how long a hung daemon can delay the list of tools.
const rulesTimeout = time.Second

// ToolSet is the tools that one server offers.
type ToolSet struct {
	client       *Client
	title        string
	instructions string
	tools        []tool
	// upstream, if set, adds that upstream's tools.
	upstream *upstream
	// cards, if set, adds the MCP App.
	cards *cards
}

// NewServer returns a server for any transport. It does not contact the daemon.
func NewServer(set ToolSet) *mcp.Server {
	extensions := map[string]any{tasksExtension: struct{}{}}
	if set.cards != nil {
		extensions[appsExtension] = struct{}{}
	}
	server := mcp.NewServer(
		&mcp.Implementation{Name: "agentapprovals", Title: set.title, Version: api.Version},
		&mcp.ServerOptions{
			Instructions: set.instructions,
			Capabilities: &mcp.ServerCapabilities{
				Tools:      &mcp.ToolCapabilities{ListChanged: set.upstream != nil},
				Extensions: extensions,
			},
		},
	)
	for _, t := range set.tools {
		server.AddTool(t.definition(), t.handler(set.client))
	}
	if set.cards != nil {
		set.cards.addTo(server)
	}
	if set.upstream == nil {
		server.AddReceivingMiddleware(set.describeRules)
	} else {
		// Adding a tool again is the SDK's only way to send list_changed.
		changed := func() { server.AddTool(set.tools[0].definition(), set.tools[0].handler(set.client)) }
		server.AddReceivingMiddleware(set.upstream.serve(set.tools, changed))
	}
	set.client.serveTasks(server)
	return server
}

// describeRules adds the rules in force to the descriptions. It fetches them for each listing, so that they follow a reload.
func (s ToolSet) describeRules(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		list, ok := result.(*mcp.ListToolsResult)
		if err != nil || !ok {
			return result, err
		}
		rules := s.client.rules(ctx)
		for i, listed := range list.Tools {
			for _, t := range s.tools {
				if t.name == listed.Name && t.rules != nil {
					described := *listed
					described.Description += " " + t.rules(rules)
					list.Tools[i] = &described
				}
			}
		}
		return list, nil
	}
}

// rules returns nil if the daemon does not answer. The first tool call will report the cause.
func (c *Client) rules(ctx context.Context) *api.Rules {
	ctx, cancel := context.WithTimeout(ctx, rulesTimeout)
	defer cancel()
	rules, err := c.Rules(ctx)
	if err != nil {
		return nil
	}
	return &rules
}
