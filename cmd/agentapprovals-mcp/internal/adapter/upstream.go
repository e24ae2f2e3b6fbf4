package adapter

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

const (
	// upstreamTimeout is longer than any upstream's `timeout`, and shorter than the 300 s after which Codex abandons a call.
	upstreamTimeout = 290 * time.Second
	maxNameBytes    = 128
)

// upstream serves one upstream's tools. They are not registered with the SDK: every call goes to the
// daemon, since only the daemon knows what is offered at that moment.
type upstream struct {
	client *Client
	name   string
	// plan is the output schema of every proposal.
	plan        *jsonschema.Schema
	encodedPlan stdjson.RawMessage
	catalog     *catalog
	// hasOutputSchema holds the names of the reads that were listed with the upstream's own output schema.
	hasOutputSchema sync.Map
	// isMCP is set once the upstream is known to be an MCP server, whose calls then cost no further request.
	isMCP atomic.Bool
}

func newUpstream(client *Client, name string, plan *jsonschema.Schema) *upstream {
	return &upstream{client: client, name: name, plan: plan, encodedPlan: encode(plan), catalog: newCatalog(func(ctx context.Context, atOnce bool) (api.Tools, error) {
		return client.Catalog(ctx, name, atOnce)
	})}
}

// serve returns the middleware that adds the upstream's tools to own. It calls changed when hosts should list again.
func (u *upstream) serve(own []tool, changed func()) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			call, ok := request.(*mcp.CallToolRequest)
			if ok && !slices.ContainsFunc(own, func(t tool) bool { return t.name == call.Params.Name }) {
				return u.call(ctx, call), nil
			}
			if q, ok := queryOf(request); ok && !u.listsNothing(ctx, q) {
				return u.query(ctx, q)
			}
			result, err := next(ctx, method, request)
			if err != nil {
				return result, err
			}
			switch r := result.(type) {
			case *mcp.ListToolsResult:
				r.Tools = u.list(ctx, r.Tools, changed)
			case *mcp.InitializeResult:
				r.Instructions = u.introduce(ctx, r.Capabilities)
			case *mcp.DiscoverResult:
				r.Instructions = u.introduce(ctx, r.Capabilities)
			}
			return result, nil
		}
	}
}

func (u *upstream) list(ctx context.Context, own []*mcp.Tool, changed func()) []*mcp.Tool {
	now := u.catalog.list(ctx, changed)
	offered, err := now.Tools.Tools, now.err
	git := slices.ContainsFunc(offered, func(t api.Tool) bool { return t.Stream })
	batches := slices.ContainsFunc(offered, func(t api.Tool) bool { return !t.Stream && !t.Read })
	u.noteKind(offered)
	var all []*mcp.Tool
	for _, t := range offered {
		if t.Stream && t.Read {
			continue // Only git can speak a fetch.
		}
		definition, defineErr := u.define(t)
		if defineErr == nil {
			all = append(all, definition)
		}
		err = cmp.Or(err, defineErr)
	}
	missing := u.missing(now.Withheld, err)
	for _, t := range own {
		// While the upstream's tools are not known, neither is ruled out.
		if now.err == nil && (t.Name == undoTool && (git || !now.Undo) || t.Name == batchTool && !batches) {
			continue
		}
		described := *t
		described.Description += missing
		all = append(all, &described)
	}
	return all
}

// missing tells the agent why tools are not in its list. It is empty if all are.
func (u *upstream) missing(withheld []api.Withheld, err error) string {
	const maxNamed = 10
	var names []string
	for _, w := range withheld[:min(len(withheld), maxNamed)] {
		// A broken name is the upstream's own text, which nobody has accepted.
		if gate.IsName(w.Name) || w.Name == api.InstructionsName {
			names = append(names, w.Name)
		}
	}
	switch {
	case err != nil:
		return fmt.Sprintf(" Tools of %s are missing from this list, and are added once this is resolved: %s", u.name, escape.Line(u.client.explain(err).Message))
	case len(withheld) > 0:
		return fmt.Sprintf(" The gate withholds %d of the tools of %s (%s); tell the user if you need one. The first is withheld because: %.300s",
			len(withheld), u.name, strings.Join(names, ", "), escape.Line(withheld[0].Reason))
	}
	return ""
}

func (u *upstream) noteKind(offered []api.Tool) {
	u.isMCP.Store(len(offered) > 0 && !offered[0].Stream && !offered[0].Action)
}

// find returns an action or a push as it is defined now, since a host need not list the tools first.
// It returns the zero Tool for any other name, which the daemon then serves or refuses.
func (u *upstream) find(ctx context.Context, name string) (api.Tool, error) {
	if u.isMCP.Load() {
		return api.Tool{}, nil
	}
	offered, err := u.client.Tools(ctx, u.name)
	u.noteKind(offered)
	if i := slices.IndexFunc(offered, func(t api.Tool) bool { return t.Name == name && (t.Action || t.Stream && !t.Read) }); i >= 0 {
		return offered[i], nil
	} else if len(offered) > 0 && offered[0].Stream {
		return api.Tool{}, gate.Errorf(gate.CodeNotFound, "upstream %s offers no tool %q", u.name, name)
	}
	return api.Tool{}, err
}

// define returns a read as the upstream defines it, and any other tool as a proposal.
func (u *upstream) define(t api.Tool) (*mcp.Tool, error) {
	if t.Stream {
		return u.pushTool(t).definition(), nil
	}
	var d struct {
		Title       string               `json:"title"`
		Description string               `json:"description"`
		Input       stdjson.RawMessage   `json:"inputSchema"`
		Output      stdjson.RawMessage   `json:"outputSchema"`
		Annotations *mcp.ToolAnnotations `json:"annotations"`
	}
	if err := json.Unmarshal(t.Definition, &d); err != nil {
		return nil, fmt.Errorf("cannot read the definition of %s: %w", t.Name, err)
	}
	defined := &mcp.Tool{Name: t.Name, Title: d.Title, Description: d.Description, InputSchema: d.Input, Annotations: d.Annotations}
	if t.Read {
		if t.Action {
			defined.OutputSchema = encode(exitSchema())
		} else if len(d.Output) > 0 {
			defined.OutputSchema = d.Output
			u.hasOutputSchema.Store(t.Name, true)
		}
		return defined, nil
	}
	input, err := withNote(d.Input)
	if err != nil {
		return nil, fmt.Errorf("cannot read the input schema of %s: %w", t.Name, err)
	}
	defined.InputSchema = stdjson.RawMessage(input)
	defined.Description = "Only proposes this call, and returns a plan: nothing changes until the owner approves it and get_plan says `applied`." + ownersRules(t)
	if t.Action {
		defined.Description += " What the action does once approved: " + cmp.Or(d.Description, "the owner has not said.")
	} else if d.Description != "" {
		defined.Description += " What the call does once approved, in the upstream's words: " + d.Description
	}
	if d.Title != "" {
		defined.Title = "Propose: " + d.Title
	}
	// Proposing destroys nothing. It is not idempotent: once a plan is applied, the same call makes another.
	defined.OutputSchema = u.encodedPlan
	defined.Annotations = &mcp.ToolAnnotations{Title: defined.Title, DestructiveHint: new(false), OpenWorldHint: new(false)}
	return defined, nil
}

func ownersRules(t api.Tool) string {
	if len(t.Rules) == 0 {
		return ""
	}
	return " The owner's rules: " + strings.Join(t.Rules, "; ") + "."
}

func (u *upstream) call(ctx context.Context, request *mcp.CallToolRequest) (result *mcp.CallToolResult) {
	defer recoverPanic(request.Params.Name, &result)
	result, err := u.forward(ctx, request)
	if err == nil {
		u.catalog.callSucceeded()
		return result
	}
	refusal := u.client.explain(err)
	if refusal.Code == gate.CodeNotFound || refusal.Code == gate.CodeUnavailable {
		u.catalog.refreshSoon()
	}
	result = Refuse(refusal)
	// Some clients validate even an error's structured content against the tool's schema. The text says the same.
	if _, ok := u.hasOutputSchema.Load(request.Params.Name); ok {
		result.StructuredContent = nil
	}
	return result
}

func (u *upstream) forward(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	name, arguments := request.Params.Name, request.Params.Arguments
	if len(name) > maxNameBytes {
		return nil, gate.Errorf(gate.CodeNotFound, "no tool has a name of more than %d bytes", maxNameBytes)
	}
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = []byte("{}")
	}
	started := time.Now()
	ctx, cancel := context.WithTimeout(ctx, upstreamTimeout)
	defer cancel()
	agent := u.client.From(u.client.origin(request))
	offered, err := u.find(ctx, name)
	if offered.Stream {
		return u.pushTool(offered).handler(u.client)(ctx, request)
	} else if offered.Action {
		arguments, err = actionArguments(ctx, agent, request, offered, arguments)
	}
	if err != nil {
		return nil, err
	}
	called, err := agent.Call(ctx, u.name, name, arguments)
	switch {
	case err != nil:
		return nil, proposeError{err}
	case called.Plan != nil:
		return u.client.followPlan(ctx, request, called, started), nil
	case called.Exit != nil:
		return exitResult(*called.Exit), nil
	}
	return verbatim(called.Result)
}
