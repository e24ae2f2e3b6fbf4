package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func startUpstream(t *testing.T) (*dt.Daemon, *dt.Agent, *dt.Upstream) {
	t.Helper()
	u := dt.NewUpstream(t, dt.Self())
	d := dt.Start(t, u.Config("fake"))
	return d, d.Agent("a"), u
}

func TestAWaitFollowsAPlanThroughTheQueue(t *testing.T) {
	t.Parallel()
	d, a, u := startUpstream(t)
	notices := make(chan *mcp.ProgressNotificationParams, 1000)
	h := dt.Connect(t, a.Adapter("plans", "fake"), &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { notices <- r.Params },
	})
	progress := -1.0
	hear := func(want string) {
		t.Helper()
		dt.Eventually(t, "a notification with "+want, func() bool {
			if len(notices) == 0 {
				return false
			}
			notice := <-notices
			if notice.Progress <= progress {
				t.Errorf("the progress went from %v to %v", progress, notice.Progress)
			}
			progress = notice.Progress
			return strings.Contains(notice.Message, want)
		})
	}
	enqueue := func(p api.Proposal) {
		_, err := d.Reviewer.NoWait().Decide(t.Context(), api.Approve, p.ID, p.Digest)
		dt.Must(t, err)
	}
	u.On("send", "hold")
	u.On("set", "progress")
	ahead, p := h.Proposal("propose_send", members()), h.Proposal("propose_set", members(`"value":41`))
	enqueue(ahead)
	u.AwaitCall("send")

	params := &mcp.CallToolParams{Name: "get_plan", Arguments: dt.PlanArgs{PlanID: p.ID, WaitSeconds: 240}}
	params.SetProgressToken("p")
	done := make(chan *mcp.CallToolResult, 1)
	go func() {
		result, _ := h.CallTool(t.Context(), params)
		done <- result
	}()
	hear("aactl approve " + p.ID)
	enqueue(p)
	hear("Approved, and waiting for its turn on fake")
	wantText(t, read(t, h, "get_plan", dt.PlanArgs{PlanID: p.ID, WaitSeconds: 0.05}), `"state":"approved"`, `"queued":true`, `"waitingFor":`)
	h.Refused("withdraw_plan", dt.PlanArgs{PlanID: p.ID}, gate.CodeWrongState)
	tasks := startTaskHost(t, a, "plans", "fake")
	wantText(t, tasks.tool("get_plan", fmt.Sprintf(`"plan_id":%q,"waitSeconds":1`, p.ID)).line, `"resultType":"task"`, `"status":"working"`, "its turn on fake")

	u.On("send", "")
	hear("step 1")
	hear("step 2")
	wantText(t, tasks.task("get", p.ID).line, `"status":"working"`, "step 2")
	u.On("set", "")
	result := <-done
	wantText(t, encoded(t, result), `"state":"applied"`, `"output":`, "step 1")
	dt.Must(t, validate(t, toolsOf(t, h)["get_plan"].OutputSchema, result.StructuredContent))
	wantText(t, tasks.task("get", p.ID).line, `"status":"completed"`, `"output":`)
}

func TestWithdrawPlan(t *testing.T) {
	t.Parallel()
	d, a, u := startUpstream(t)
	h := a.Host("plans", "fake")
	p := h.Proposal("propose_send", members())
	if got := h.Proposal("withdraw_plan", dt.PlanArgs{PlanID: p.ID}); got.State != gate.Withdrawn {
		t.Errorf("got %s", encoded(t, got))
	}
	_, err := d.Reviewer.Decide(t.Context(), api.Approve, p.ID, p.Digest)
	dt.WantCode(t, err, gate.CodeWrongState)
	if calls := u.Calls("send"); len(calls) > 0 {
		t.Errorf("the upstream received %q", calls)
	}
}

func TestApprovalNote(t *testing.T) {
	t.Parallel()
	d, a, u := startUpstream(t)
	const own = `{"type":"object","properties":{"approval_note":{"type":"integer"}}}`
	u.Put("tools", dt.UpstreamTools+`,{"name":"own","inputSchema":`+own+`},{"name":"bare","inputSchema":{"type":"object"}},`+
		`{"name":"closed","inputSchema":{"type":"object","properties":{"n":{"maximum":9}},"additionalProperties":false,"x-vendor":[1]}}`)
	h := a.Host("plans", "fake")
	tools := toolsOf(t, h)
	for name, args := range map[string]string{"propose_bare": "", "propose_closed": `,"n":1`, "propose_set": `,"value":1`, "propose_undo": `,"plan_id":"x"`} {
		dt.Must(t, validate(t, tools[name].InputSchema, members(`"approval_note":"why"`+args)))
		wantText(t, encoded(t, tools[name].InputSchema), `"approval_note"`)
	}
	wantText(t, encoded(t, tools["propose_closed"].InputSchema)+encoded(t, tools["propose_own"].InputSchema), `"n":{"maximum":9}`, `"x-vendor":[1]`, `"additionalProperties":false`, `{"approval_note":{"type":"integer"}}`)
	if strings.Contains(encoded(t, tools["get"]), "approval_note") {
		t.Error("a read is offered a note")
	}

	p := h.Proposal("propose_set", members(`"value":41,"approval_note":"Sales are up"`))
	wantText(t, encoded(t, d.Review(p.ID).Contents), "Sales are up")
	approve(t, d, h, p, gate.Applied)
	approve(t, d, h, h.Proposal("propose_own", members(`"approval_note":7`)), gate.Applied)
	if got := fmt.Sprint(u.Calls("set"), u.Calls("own")); got != `[{"value":41}] [{"approval_note":7}]` {
		t.Errorf("the upstream received %s", got)
	}
	undo := h.Proposal("propose_undo", json.RawMessage(`{"plan_id":"`+p.ID+`","approval_note":"Sales fell again"}`))
	wantText(t, encoded(t, d.Review(undo.ID).Contents), "Sales fell again")
}

func TestGetPlanGivesTheEndOfALongOutputOrItsPages(t *testing.T) {
	t.Parallel()
	const lines = 200
	server := mcp.NewServer(&mcp.Implementation{Name: "builder"}, nil)
	server.AddTool(&mcp.Tool{Name: "build", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		for i := 1; i <= lines; i++ {
			message := fmt.Sprint(strings.Repeat("é", 400), " line ", i)
			if err := r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: float64(i), Message: message}); err != nil {
				return nil, err
			}
		}
		return &mcp.CallToolResult{}, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	d := dt.Start(t, fmt.Sprintf("[upstream.builder]\nurl = %q\n", web.URL))
	h := d.Agent("a").Host("plans", "builder")
	p := d.Decide(api.Approve, h.Proposal("propose_build", members()))
	var got struct{ Output string }
	dt.Must(t, h.Call(t.Context(), "get_plan", dt.PlanArgs{PlanID: p.ID, WaitSeconds: 30}, &got))
	wantText(t, got.Output, "[earlier output omitted; get_plan with offset 0", fmt.Sprint("é line ", lines))
	if len(got.Output) > 8<<10 {
		t.Errorf("the output has %d bytes", len(got.Output))
	}
	var all, want strings.Builder
	for offset := new(int64(0)); offset != nil; {
		var page struct {
			Output     string
			NextOffset *int64
		}
		dt.Must(t, h.Call(t.Context(), "get_plan", json.RawMessage(fmt.Sprintf(`{"plan_id":%q,"offset":%d}`, p.ID, *offset)), &page))
		if len(page.Output) > 16<<10 {
			t.Fatalf("a page has %d bytes", len(page.Output))
		}
		all.WriteString(page.Output)
		offset = page.NextOffset
	}
	for i := 1; i <= lines; i++ {
		fmt.Fprintf(&want, "%s line %d (%[2]d)\n", strings.Repeat("é", 400), i)
	}
	if all.String() != want.String() {
		t.Errorf("the pages have %d bytes, and are not the %d of the output", all.Len(), want.Len())
	}
}
