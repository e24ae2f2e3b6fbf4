package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// taskHost writes its own lines, since the SDK's client knows no tasks.
type taskHost struct {
	wire
	extensions string
}

type taskReply struct {
	Result struct {
		TaskID, Status    string
		StructuredContent api.Proposal
		Result            struct{ StructuredContent api.Proposal }
	}
	line string
}

func startTaskHost(t *testing.T, a *dt.Agent, set ...string) taskHost {
	t.Helper()
	return taskHost{startWire(t, a, set...), `"io.modelcontextprotocol/tasks":{}`}
}

func (h taskHost) request(method string, params ...string) (r taskReply) {
	h.t.Helper()
	meta := fmt.Sprintf(`"_meta":{%q:%q,%q:{"extensions":{%s}}}`, mcp.MetaKeyProtocolVersion, newestMCP, mcp.MetaKeyClientCapabilities, h.extensions)
	r.line = h.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, members(append(params, meta)...))).line
	dt.Must(h.t, json.Unmarshal([]byte(r.line), &r))
	return r
}

func (h taskHost) tool(name string, args ...string) taskReply {
	h.t.Helper()
	return h.request("tools/call", fmt.Sprintf(`"name":%q,"arguments":%s`, name, members(args...)))
}

func (h taskHost) task(verb, id string) taskReply {
	h.t.Helper()
	return h.request("tasks/"+verb, fmt.Sprintf(`"taskId":%q`, id))
}

func TestTaskCompletesOnTheDecision(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, adsRecipe(t))
	a := d.Agent("a")
	for set, c := range map[string]struct {
		start func(taskHost) taskReply
		want  gate.State
	}{
		"checkpoints": {func(h taskHost) taskReply { return h.tool("request_approval", refundStep) }, gate.Approved},
		"documents": {func(h taskHost) taskReply {
			p := h.tool("request_approval", fmt.Sprintf(`"markdown":%q,"requestKey":"k"`, dt.Document("One"))).Result.StructuredContent
			return h.tool("approval_status", fmt.Sprintf(`"proposalId":%q,"waitSeconds":1`, p.ID))
		}, gate.Approved},
		"plans ads": {func(h taskHost) taskReply {
			p := h.tool("propose_budget_change", `"campaign_id":"1001","daily_budget":50`).Result.StructuredContent
			return h.tool("get_plan", fmt.Sprintf(`"plan_id":%q,"waitSeconds":1`, p.ID))
		}, gate.Applied},
	} {
		h := startTaskHost(t, a, strings.Fields(set)...)
		wantText(t, h.request("server/discover").line, h.extensions)
		started := c.start(h)
		id := started.Result.TaskID
		wantText(t, started.line, `"resultType":"task"`, `"status":"working"`, `"ttlMs":null`, `"createdAt"`, `"lastUpdatedAt"`, "aactl approve "+id)
		wantText(t, h.task("cancel", id).line, `"resultType":"complete"`)
		yes := `"inputResponses":{"checkpoint":{"action":"accept","content":{"decision":"approve"}}}`
		wantText(t, h.request("tasks/update", `"taskId":"`+id+`"`, yes).line, `"resultType":"complete"`)
		d.WantState(id, gate.Pending)

		d.Kill()
		wantText(t, h.task("get", id).line, `"status":"working"`, "cannot reach the daemon")
		d.Start()
		h = startTaskHost(t, a, strings.Fields(set)...)
		wantText(t, h.task("get", id).line, `"resultType":"complete"`, `"status":"working"`)
		d.Decide(api.Approve, d.Review(id).Proposal)
		dt.Eventually(t, "the task's end", func() bool { return h.task("get", id).Result.Status == "completed" })
		if p := h.task("get", id).Result.Result.StructuredContent; p.ID != id || p.State != c.want {
			t.Errorf("%s: got %+v, want %s", set, p, c.want)
		}
	}
}

func TestTaskOnlyForAWaitThatDeclaresThem(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	h := startTaskHost(t, d.Agent("a"), "checkpoints")
	p := h.tool("request_approval", refundStep, noWait).Result.StructuredContent
	without := taskHost{wire: h.wire}
	wantText(t, without.tool("request_approval", refundStep, `"waitSeconds":0.05`).line, `"resultType":"complete"`, p.ID, "wait again")
	other := startTaskHost(t, d.Agent("b"), "checkpoints")
	for _, verb := range []string{"get", "update", "cancel"} {
		wantText(t, without.task(verb, p.ID).line, `"code":-32021`)
		wantText(t, other.task(verb, p.ID).line, `"code":-32602`)
		for _, id := range []string{"", "none", "../x"} {
			wantText(t, h.task(verb, id).line, `"code":-32602`)
		}
	}
	wantText(t, dial(t, d.Agent("old")).send(`{"jsonrpc":"2.0","id":1,"method":"tasks/get"}`).line, `"code":-32021`)
	_, err := d.Reviewer.Reject(t.Context(), p.ID, api.Rejection{Digest: p.Digest, Reason: "too much"})
	dt.Must(t, err)
	wantText(t, h.task("get", p.ID).line, `"status":"completed"`, `"state":"rejected"`, "too much")
	wantText(t, h.tool("request_approval", refundStep).line, `"resultType":"complete"`, `"state":"rejected"`)
}
