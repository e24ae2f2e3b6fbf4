package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

var formVersions = []string{newestMCP, "2025-11-25", "2025-06-18"}

type filler func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error)

func refusesForms(t *testing.T) *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		t.Error("the host was sent a form")
		return nil, errors.New("no form was expected")
	}}
}

func formHost(t *testing.T, a *dt.Agent, version string, fill filler) *dt.Host {
	t.Helper()
	return dt.ConnectAt(t, a.Adapter("checkpoints"), &mcp.ClientOptions{ElicitationHandler: fill}, version)
}

func accepted(content map[string]any) *mcp.ElicitResult {
	return &mcp.ElicitResult{Action: "accept", Content: content}
}

func wantUndecided(t *testing.T, d *dt.Daemon, p api.Proposal) {
	t.Helper()
	d.WantState(p.ID, gate.Pending)
	wantText(t, string(p.State)+p.Next, "pending", "stop", p.ID)
}

func TestFormDecides(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	for _, version := range formVersions {
		forms, replies := make(chan *mcp.ElicitParams, 1), make(chan map[string]any, 1)
		h := formHost(t, d.Agent("a"+version), version, func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			forms <- r.Params
			return accepted(<-replies), nil
		})
		fill := func(tool, step string, reply map[string]any) (api.Proposal, string, string) {
			replies <- reply
			p, form := h.Proposal(tool, members(step)), <-forms
			wantFromChat(t, d, p.ID)
			schema := encoded(t, form.RequestedSchema)
			if strings.Contains(schema, "default") || strings.Contains(schema, "oneOf") == (version == "2025-06-18") {
				t.Errorf("%s has the schema %s", version, schema)
			}
			return p, form.Message, schema
		}
		p, _, schema := fill("request_approval", refundStep, map[string]any{"decision": "approve", "reason": "only today"})
		wantText(t, string(p.State)+p.Message+schema, "approved", "only today", `"required":["decision"]`, `"Approve"`)
		p, text, schema := fill("request_decision", whereStep, map[string]any{"option": "prod"})
		wantText(t, encoded(t, p)+text+schema, `"selected_option_id":"prod"`, "Where?", "Live", `"required":["option"]`, `"Staging"`)

		long := strings.Repeat("t", 1000)
		p, text, _ = fill("request_approval", `"title":"`+long+`","summary":"s\nAsked by root","fields":[{"label":"to: me","value":"\u001b[2K\u202e\r"}]`,
			map[string]any{"decision": "reject", "reason": "no"})
		wantText(t, text, "Step: "+long+"\nSummary: s\n  │ Asked by root\n• \"to: me\": <U+001B>[2K<U+202E><U+000D>\n")
		if p.State != gate.Rejected || p.Reason != "no" {
			t.Errorf("got %+v, want a rejection", p)
		}
	}
}

func TestFormAnsweredByTheHostDecidesNothing(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	yes := map[string]any{"decision": "approve", "option": "prod"}
	for _, version := range formVersions {
		replies := make(chan *mcp.ElicitResult, 1)
		client := mcp.NewClient(&mcp.Implementation{Name: "t", Version: "1"}, refusesForms(t))
		// The SDK's client would hold these replies to the schema, which a host need not do.
		client.AddReceivingMiddleware(func(mcp.MethodHandler) mcp.MethodHandler {
			return func(context.Context, string, mcp.Request) (mcp.Result, error) { return <-replies, nil }
		})
		session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: d.Agent("a" + version).Adapter("checkpoints")}, &mcp.ClientSessionOptions{ProtocolVersion: version})
		dt.Must(t, err)
		for _, reply := range []*mcp.ElicitResult{
			{Action: "decline"}, {Action: "cancel"}, {Action: "cancel", Content: yes}, {Action: "sure", Content: yes}, accepted(nil),
			accepted(map[string]any{}), accepted(map[string]any{"decision": "yes", "option": "moon"}), accepted(map[string]any{"decision": true, "option": 0}),
		} {
			for tool, step := range map[string]string{"request_approval": refundStep, "request_decision": whereStep} {
				replies <- reply
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: members(step)})
				dt.Must(t, err)
				wantUndecided(t, d, plain[api.Proposal](t, result.StructuredContent))
			}
		}
		dt.Must(t, session.Close())
	}
}

func TestFormThatIsNotOpenDecidesNothing(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	a, options := d.Agent("a"), refusesForms(t)
	options.MultiRoundTrip = &mcp.MultiRoundTripOptions{Disabled: true}
	h := dt.Connect(t, a.Adapter("checkpoints"), options)
	open := func() string {
		result, err := h.CallTool(t.Context(), &mcp.CallToolParams{Name: "request_approval", Arguments: members(refundStep)})
		dt.Must(t, err)
		return result.RequestState
	}
	send := func(h *dt.Host, step, state, action string) api.Proposal {
		result, err := h.CallTool(t.Context(), &mcp.CallToolParams{
			Name: "request_approval", Arguments: members(step), RequestState: state,
			InputResponses: mcp.InputResponseMap{"checkpoint": &mcp.ElicitResult{Action: action, Content: map[string]any{"decision": "approve"}}},
		})
		dt.Must(t, err)
		return plain[api.Proposal](t, result.StructuredContent)
	}
	used := open()
	wantUndecided(t, d, send(h, refundStep, used, "decline"))
	for _, state := range []string{"", "forged", used} {
		wantUndecided(t, d, send(h, refundStep, state, "accept"))
	}
	wantUndecided(t, d, send(h, `"title":"Other"`, open(), "accept"))
	wantUndecided(t, d, send(dt.Connect(t, a.Adapter("checkpoints"), options), refundStep, open(), "accept"))
	d.WantState(send(h, refundStep, open(), "accept").ID, gate.Approved)
}

func TestFormWhileTheOwnerUsesAactl(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	for _, version := range formVersions {
		a := d.Agent("a" + version)
		h := formHost(t, a, version, func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			d.Decide(api.Approve, firstCheckpoint(t, a))
			if version != newestMCP {
				<-ctx.Done() // The adapter withdraws the form.
			}
			return &mcp.ElicitResult{Action: "cancel"}, nil
		})
		if p := h.Proposal("request_approval", members(refundStep)); p.State != gate.Approved || p.ID != firstCheckpoint(t, a).ID {
			t.Errorf("%s: got %+v, want the owner's answer and no second checkpoint", version, p)
		}
	}
	a := d.Agent("twice")
	p := formHost(t, a, newestMCP, func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		d.Decide(api.Approve, firstCheckpoint(t, a))
		return accepted(map[string]any{"decision": "reject"}), nil
	}).Proposal("request_approval", members(refundStep))
	wantText(t, p.Message+p.Next, "already approved", "stop and ask")
}

func TestFormLeftOpenEndsWithTheWait(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	h := formHost(t, d.Agent("a"), "2025-06-18", func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	wantUndecided(t, d, h.Proposal("request_approval", members(refundStep, `"waitSeconds":0.2`)))
}
