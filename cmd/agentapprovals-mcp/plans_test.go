package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

var planTools = []string{"get_plan", "list_plans", "propose_batch", "withdraw_plan"}

func recipe(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../packaging/recipes/" + name + ".toml")
	dt.Must(t, err)
	return string(text)
}

func adsRecipe(t testing.TB) string {
	t.Helper()
	dt.Program(t, "adsandbox")
	return recipe(t, "adsandbox")
}

func budget(campaign, dollars string) json.RawMessage {
	return fmt.Appendf(nil, `{"campaign_id":%q,"daily_budget":%s}`, campaign, dollars)
}

func encoded(t testing.TB, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	dt.Must(t, err)
	return string(text)
}

// offered returns the tools by name, and fails the test unless they are those named and the adapter's own.
func offered(t *testing.T, h *dt.Host, want ...string) map[string]*mcp.Tool {
	t.Helper()
	list, err := h.ListTools(t.Context(), nil)
	dt.Must(t, err)
	tools, names := map[string]*mcp.Tool{}, []string{}
	for _, tool := range list.Tools {
		tools[tool.Name], names = tool, append(names, tool.Name)
	}
	want = slices.Sorted(slices.Values(slices.Concat(want, planTools)))
	if slices.Sort(names); !slices.Equal(names, want) {
		t.Fatalf("offered %q, want %q\n%s", names, want, tools["get_plan"].Description)
	}
	return tools
}

// read returns a read's structured content as JSON.
func read(t *testing.T, h *dt.Host, tool string, args any) string {
	t.Helper()
	var out json.RawMessage
	dt.Must(t, h.Call(t.Context(), tool, args, &out))
	return string(out)
}

// approve approves a plan, and returns it as the agent then sees it, which must be in the state want.
func approve(t *testing.T, d *dt.Daemon, h *dt.Host, p api.Proposal, want gate.State) api.Proposal {
	t.Helper()
	d.Decide(api.Approve, p)
	if p = h.Proposal("get_plan", dt.PlanArgs{PlanID: p.PlanID, WaitSeconds: 30}); p.State != want {
		t.Fatalf("got %s, want %s", encoded(t, p), want)
	}
	return p
}

func TestAdsRecipe(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, adsRecipe(t))
	h := d.Agent("buyer").Host("plans", "ads")
	wantText(t, h.InitializeResult().Instructions, "untrusted", `until get_plan says "applied"`)
	// No list comes first.
	wantText(t, read(t, h, "list_campaigns", nil), "Brand – US", `"dailyBudget":40,`)
	tools := offered(t, h, "propose_undo", "list_campaigns", "propose_budget_change", "propose_status_change")
	wantText(t, encoded(t, tools["propose_budget_change"]), "Only proposes", "the cap is $150 a day", `"daily_budget"`, `"plan_id"`, `"destructiveHint":false`)

	for _, tool := range []string{"set_budget", "propose_set_budget", "get_campaign", "propose_get_campaign", "", strings.Repeat("x", 1<<16)} {
		h.Refused(tool, budget("1001", "50"), gate.CodeNotFound)
	}
	for _, dollars := range []string{"150.01", "150.00000000000000001", "40.0"} {
		h.Refused("propose_budget_change", budget("1001", dollars), gate.CodeChecksFailed)
	}
	h.Refused("propose_budget_change", budget("1001", `"50"`), gate.CodeInvalid)
	h.Refused("propose_budget_change", budget("1001", `500,"daily_budget":50`), gate.CodeInvalid)
	h.Refused("propose_budget_change", budget("9", "50"), gate.CodeInvalid)
	h.Refused("get_plan", dt.PlanArgs{}, gate.CodeInvalid)

	p := h.Proposal("propose_budget_change", budget("1001", "40.001"))
	wantText(t, p.Diff, "Daily budget of Brand – US", "40 → 40.001")
	wantText(t, read(t, h, "list_campaigns", nil), `"dailyBudget":40,`)
	wantText(t, encoded(t, approve(t, d, h, p, gate.Applied)), `"verified":true`, `"dailyBudget":40.001`)
	approve(t, d, h, h.Proposal("propose_undo", dt.PlanArgs{PlanID: p.ID}), gate.Applied)
	wantText(t, read(t, h, "list_campaigns", nil), `"dailyBudget":40,`)

	pause := h.Proposal("propose_status_change", json.RawMessage(`{"campaign_id":"1003","status":"PAUSED"}`))
	approve(t, d, h, pause, gate.Applied)
	wantText(t, read(t, h, "list_campaigns", nil), "PAUSED")
	wantText(t, h.Proposal("propose_undo", dt.PlanArgs{PlanID: pause.ID}).Diff, `"PAUSED" → "ENABLED"`)

	p = h.Proposal("propose_budget_change", budget("1002", "50"))
	data := filepath.Join(d.State, "upstreams", "ads", "adsandbox.json")
	text, err := os.ReadFile(data)
	dt.Must(t, err)
	dt.Must(t, os.WriteFile(data, []byte(strings.Replace(string(text), `"dailyBudget": 80`, `"dailyBudget": 95`, 1)), 0o600))
	wantText(t, encoded(t, approve(t, d, h, p, gate.Failed)), `"code":"drift"`, `"expected":80`, `"found":95`)
}

func TestListPlans(t *testing.T) {
	t.Parallel()
	h := dt.Start(t, adsRecipe(t)).Agent("buyer").Host("plans", "ads")
	wantText(t, read(t, h, "list_plans", nil), `"proposals":[]`)
	var want, got []string
	for dollars := range 5 {
		want = slices.Insert(want, 0, h.Proposal("propose_budget_change", budget("1001", fmt.Sprint(dollars+1))).ID)
	}
	for args, pages := `{"limit":2}`, 1; ; pages++ {
		var page api.Page
		dt.Must(t, h.Call(t.Context(), "list_plans", json.RawMessage(args), &page))
		for _, p := range page.Proposals {
			got = append(got, p.PlanID)
		}
		if args = fmt.Sprintf(`{"limit":2,"cursor":%q}`, page.NextCursor); page.NextCursor == "" {
			if pages != 3 || !slices.Equal(got, want) {
				t.Errorf("%d pages gave %q, want 3 with %q", pages, got, want)
			}
			break
		}
	}
	for _, args := range []string{`{"limit":0}`, `{"cursor":"soon"}`, `{"state":"pending"}`} {
		h.Refused("list_plans", json.RawMessage(args), gate.CodeInvalid)
	}
}

func TestAProposalWaitsAsConfigured(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, strings.Replace(adsRecipe(t), `ttl = "8h"`, `wait = "1h"`, 1))
	a := d.Agent("buyer")
	h := a.Host("plans", "ads")
	var caller sync.WaitGroup
	defer caller.Wait()
	caller.Go(func() {
		if p, err := h.Try("propose_budget_change", budget("1001", "50")); err != nil || p.State != gate.Applied {
			t.Errorf("got %s (%v), want applied", p.State, err)
		}
	})
	var page api.Page
	dt.Eventually(t, "the plan", func() bool {
		page, _ = a.List(t.Context(), api.KindPlan, "", 0)
		return len(page.Proposals) > 0
	})
	d.Decide(api.Approve, page.Proposals[0])
}

func TestTheListFollowsTheDaemon(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, adsRecipe(t))
	changes := make(chan struct{}, 16)
	adapter := d.Agent("buyer").Adapter("plans", "ads")
	d.Stop()
	h := dt.Connect(t, adapter, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes <- struct{}{} }})
	changed := func() {
		t.Helper()
		dt.Eventually(t, "list_changed", func() bool { return len(changes) > 0 })
		<-changes
	}
	wantText(t, offered(t, h, "propose_undo")["get_plan"].Description, "cannot reach the daemon")
	h.Refused("list_campaigns", nil, gate.CodeUnavailable)

	d.Start()
	changed()
	offered(t, h, "propose_undo", "list_campaigns", "propose_budget_change", "propose_status_change")

	d.Reload(strings.Replace(adsRecipe(t), "propose_status_change", "propose_pause", 1))
	h.Refused("propose_status_change", nil, gate.CodeNotFound)
	changed()
	offered(t, h, "propose_undo", "list_campaigns", "propose_budget_change", "propose_pause")

	d.Reload("[upstream.ads]\ncommand = [\"no-such-server\"]\nread = [\"list_campaigns\"]\n")
	wantText(t, offered(t, h, "propose_undo")["get_plan"].Description, "could not be started")
	result, err := h.CallTool(t.Context(), &mcp.CallToolParams{Name: "list_campaigns"})
	if err != nil || !result.IsError || result.StructuredContent != nil {
		t.Errorf("got %s (%v), want a refusal that cannot break the read's output schema", encoded(t, result), err)
	}
	h.Refused("list_campaigns", nil, gate.CodeUnavailable)
}
