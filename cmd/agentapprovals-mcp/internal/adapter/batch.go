package adapter

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

const batchTool = "propose_batch"

// maxResultBytes keeps the results of all of a batch's calls small in a model's context.
const maxResultBytes = 8 << 10

func (u *upstream) batchTool() tool {
	call := object(properties{
		"tool":      text("The name of one of this server's tools that propose a change, exactly as it is listed."),
		"arguments": {Type: "object", Description: "The arguments that you would give that tool."},
	}, "tool")
	return tool{
		name: batchTool, title: "Propose several changes as one plan",
		description: "Use this whenever two or more changes belong together, such as the files of one edit, or the same change to many items: " +
			"the owner then reads and approves them once. It only proposes, and returns one plan: nothing changes until the owner approves it. " +
			"Every rule and present value is checked first. The calls then run in order and stop at the first that does not apply; " +
			"those before it stay applied, and `calls` in get_plan says which. A call cannot use another's result, and no two may change the same value.",
		input: object(properties{
			"calls":          {Type: "array", Items: call, Description: fmt.Sprintf("1 to %d calls, in the order in which they are to run. Reads do not belong here.", api.MaxCalls)},
			api.NoteArgument: noteSchema(),
		}, "calls"),
		output: u.plan, call: typed(u.batch),
	}
}

func (u *upstream) batch(ctx context.Context, request *mcp.CallToolRequest, batch api.Batch) (*mcp.CallToolResult, error) {
	if err := batch.Check(); err != nil {
		return nil, err
	}
	started := time.Now()
	ctx, cancel := context.WithTimeout(ctx, upstreamTimeout)
	defer cancel()
	agent := u.client.From(u.client.origin(request))
	if err := u.uploadFiles(ctx, agent, request, batch.Calls); err != nil {
		return nil, err
	}
	called, err := agent.Batch(ctx, u.name, batch)
	if err != nil {
		return nil, proposeError{err}
	}
	return u.client.followPlan(ctx, request, called, started), nil
}

// uploadFiles does for each call of an action what actionArguments does for one.
func (u *upstream) uploadFiles(ctx context.Context, agent *apiclient.Agent, request *mcp.CallToolRequest, calls []api.BatchCall) error {
	if u.isMCP.Load() {
		return nil
	}
	offered, err := u.client.Tools(ctx, u.name)
	if u.noteKind(offered); err != nil {
		return err
	}
	for i, call := range calls {
		t := slices.IndexFunc(offered, func(t api.Tool) bool { return t.Name == call.Tool && t.Action && !t.Read })
		if t < 0 || call.Arguments == nil {
			continue // The daemon says what is wrong.
		}
		if calls[i].Arguments, err = actionArguments(ctx, agent, request, offered[t], call.Arguments); err != nil {
			refusal := *u.client.explain(err)
			refusal.Message = fmt.Sprintf("call %d: %s", i+1, refusal.Message)
			return &refusal
		}
	}
	return nil
}

// trimCalls leaves out the results of a batch for which there is no room. The last call that was made has the first claim.
func trimCalls(p api.Proposal) api.Proposal {
	if p.Calls = slices.Clone(p.Calls); p.Calls != nil && len(p.Expected)+len(p.Found) > maxResultBytes/8 {
		p.Expected, p.Found = nil, nil // They repeat those of a call.
	}
	for i, room := len(p.Calls)-1, maxResultBytes; i >= 0; i-- {
		c := &p.Calls[i]
		if size := len(c.Result) + len(c.Expected) + len(c.Found); size > room {
			c.Result, c.Expected, c.Found, c.Omitted = nil, nil, nil, true
		} else {
			room -= size
		}
	}
	return p
}

// batchCall returns a batch with only one of its calls, which is not trimmed.
func (c *Client) batchCall(ctx context.Context, request *mcp.CallToolRequest, id string, number int) (*mcp.CallToolResult, error) {
	now, err := c.tail(ctx, id, "", -1, 0)
	p := now.Proposal
	if err != nil {
		return nil, err
	} else if number > len(p.Calls) {
		return nil, gate.Errorf(gate.CodeInvalid, "plan %s is %s, and has no outcome for a call %d; ask without `call`", id, p.State, number)
	}
	p.Calls, p.Diff, p.Expected, p.Found = p.Calls[number-1:number], "", nil, nil
	return proposalResult{Proposal: p}.answer(request), nil
}
