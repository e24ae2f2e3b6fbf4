package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const (
	refundStep   = `"title":"Refund","fields":[{"label":"amount","value":"40"}]`
	whereStep    = `"question":"Where?","options":[{"id":"stage","label":"Staging"},{"id":"prod","label":"Production","description":"Live"}]`
	noWait       = `"waitSeconds":0`
	newestMCP    = "2026-07-28"
	submitAnswer = "submit_approval_decision"
)

func members(parts ...string) json.RawMessage { return []byte("{" + strings.Join(parts, ",") + "}") }

// firstCheckpoint returns an agent's newest checkpoint, once it has one.
func firstCheckpoint(t *testing.T, a *dt.Agent) api.Proposal {
	t.Helper()
	var page api.Page
	dt.Eventually(t, "the checkpoint", func() bool {
		page, _ = a.List(t.Context(), api.KindCheckpoint, "", 0)
		return len(page.Proposals) > 0
	})
	return page.Proposals[0]
}

func toolsOf(t *testing.T, h *dt.Host) map[string]*mcp.Tool {
	t.Helper()
	tools := map[string]*mcp.Tool{}
	for tool, err := range h.Tools(t.Context(), nil) {
		dt.Must(t, err)
		tools[tool.Name] = tool
	}
	return tools
}

func TestCheckpointWaitsByDefault(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	a := d.Agent("a")
	h := a.Host("checkpoints")
	var caller sync.WaitGroup
	defer caller.Wait()
	caller.Go(func() {
		p, err := h.Try("request_approval", members(refundStep))
		if err != nil || p.State != gate.Approved || !p.Edited || p.Fields[0].Value != "25" {
			t.Errorf("got %+v (%v), want the owner's edit", p, err)
		}
	})
	p := firstCheckpoint(t, a)
	_, err := d.Reviewer.Edit(t.Context(), p.ID, api.Edit{Digest: p.Digest, Content: members(`"fields":[{"label":"amount","value":"25"}]`)})
	dt.Must(t, err)
}

func TestCheckpointDataIsKeptAsText(t *testing.T) {
	t.Parallel()
	h := dt.Start(t, "").Agent("a").Host("checkpoints")
	for given, want := range map[string]string{
		`"a \"b\""`: `a "b"`, `{"z":12345678901234567890.10,"a":[null]}`: `{"z":12345678901234567890.10,"a":[null]}`, `false`: `false`,
	} {
		p := h.Proposal("request_approval", members(`"action":"send"`, `"data":`+given, noWait))
		if !slices.Contains(p.Fields, api.Field{Label: "data", Value: want}) {
			t.Errorf("%s became %+v", given, p.Fields)
		}
	}
}

func TestCheckpointArgumentsAreStrict(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	a := d.Agent("a")
	h := a.Host("checkpoints")
	for _, args := range []string{
		``, `"title":" "`, `"title":"a","approved":true`, `"title":"a","title":"b"`, `"title":"a","risk":null`, `"title":"a","waitSeconds":-1`,
		`"title":"a","data":{"k":1,"k":2}`, `"title":"a","data":"\ud800"`, `"title":"a","fields":[{"label":"x"}]`, `"title":"a","fields":[null]`,
		`"title":"a","fields":[{"label":"x","value":null}]`, `"title":"a","fields":[{"label":"x","value":"1","more":1}]`, whereStep,
	} {
		h.Refused("request_approval", members(args), gate.CodeInvalid)
	}
	for _, options := range []string{``, `{"id":"a","label":"A"}`, `{"id":"a","label":"A"},{"id":"a","label":"B"}`, `{"id":"a"},{"id":"b"}`} {
		h.Refused("request_decision", members(`"question":"?","options":[`+options+`]`), gate.CodeInvalid)
	}
	h.Refused("request_approval", members(`"title":"a","data":"`+strings.Repeat("x", 64<<10)+`"`), gate.CodeLimit)
	if page, err := a.List(t.Context(), api.KindCheckpoint, "", 0); err != nil || len(page.Proposals) > 0 {
		t.Errorf("stored %+v (%v)", page, err)
	}
}

func TestCheckpointsSurviveARestart(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	a := d.Agent("a")
	h := a.Host("checkpoints")
	refund := h.Proposal("request_approval", members(refundStep, `"waitSeconds":0.05`))
	wantText(t, refund.Next, refund.ID, "wait again")
	where := h.Proposal("request_decision", members(whereStep, noWait))
	_, err := d.Reviewer.Choose(t.Context(), where.ID, api.Choice{Digest: where.Digest, Option: "prod"})
	dt.Must(t, err)
	a.Submit(dt.Document("One"))
	other := d.Agent("b").Host("checkpoints")
	other.Proposal("request_approval", members(refundStep, noWait))
	other.Refused("approval_status", dt.Args{ProposalID: refund.ID}, gate.CodeNotFound)

	d.Kill()
	d.Start()
	h = a.Host("checkpoints")
	if p := h.Proposal("request_approval", members(refundStep, noWait)); p.ID != refund.ID || p.State != gate.Pending {
		t.Errorf("the repeat gave %+v", p)
	}
	tools := toolsOf(t, h)
	receipt := h.Proposal("approval_status", dt.Args{ProposalID: where.ID})
	dt.Must(t, validate(t, tools["request_decision"].OutputSchema, receipt))
	var listed []string
	for page, args := (api.Page{}), `"limit":1`; ; args = fmt.Sprintf(`"limit":1,"cursor":%q`, page.NextCursor) {
		page = api.Page{}
		dt.Must(t, h.Call(t.Context(), "list_approvals", members(args), &page))
		dt.Must(t, validate(t, tools["list_approvals"].OutputSchema, page))
		if listed = append(listed, page.Proposals[0].ID); page.NextCursor == "" {
			break
		}
	}
	if receipt.Selected != "prod" || !slices.Equal(listed, []string{where.ID, refund.ID}) {
		t.Errorf("got %+v and the list %q", receipt, listed)
	}
}
