package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// upstream is the name that adsandbox's recipe gives it.
const upstream = "ads"

type budgetArgs struct {
	ID     string `json:"campaign_id"`
	Budget int    `json:"daily_budget"`
}

type planArgs struct {
	ID string `json:"plan_id"`
}

// tryPlans takes the sandbox ad account through a read, a refusal, a change, drift and an undo.
func tryPlans(ctx context.Context, bin, recipe string) error {
	config, err := os.ReadFile(recipe)
	if err != nil {
		return fmt.Errorf("cannot read the recipe: %w", err)
	}
	d, err := startDemo(ctx, bin, config, "plans", upstream)
	if err != nil {
		return err
	}
	defer d.close()
	fmt.Print("A throwaway daemon is running, with a sandbox ad account behind it. It is cooperative:\n" +
		"agent and owner share your account, so nothing is isolated.\n")

	if err = walkPlans(ctx, d); errors.Is(err, errDeclined) {
		fmt.Println("You did not approve the plan, so no call was made. Run `make try-plans` again and answer y to see the rest.")
		return nil
	}
	return err
}

func walkPlans(ctx context.Context, d *demo) error {
	step("1. A read passes straight through.")
	if err := showCampaigns(ctx, d); err != nil {
		return err
	}

	step("2. The agent asks for $500 a day. A rule refuses that before it reaches you.")
	_, err := d.call(ctx, "propose_budget_change", budgetArgs{"1001", 500})
	refusal, refused := errors.AsType[*gate.Error](err)
	if !refused || refusal.Code != gate.CodeChecksFailed {
		return errors.Join(errors.New("the cap did not refuse $500"), err)
	}
	fmt.Printf("Refused: %s\n", escape.Line(refusal.Message))

	step("3. It asks for $55. That becomes a plan, and the daemon makes the call once you approve.")
	raise, err := d.call(ctx, "propose_budget_change", budgetArgs{"1001", 55})
	if err == nil {
		err = reviewPlan(ctx, d, raise, gate.Applied)
	}
	if err != nil {
		return err
	}

	step("4. Drift: a budget changes while a plan for it waits. Approve the plan, and no call is made.")
	if err := drift(ctx, d); err != nil {
		return err
	}

	step("5. The agent asks to undo the first change. An undo is a plan too.")
	undo, err := d.call(ctx, "propose_undo", planArgs{raise.ID})
	if err == nil {
		err = reviewPlan(ctx, d, undo, gate.Applied)
	}
	if err != nil {
		return err
	}

	step("6. The first budget is back, and the colleague's change stands.")
	return showCampaigns(ctx, d)
}

func step(text string) { fmt.Printf("\n== %s\n\n", text) }

func showCampaigns(ctx context.Context, d *demo) error {
	var account struct {
		Campaigns []struct {
			ID, Name, Status string
			DailyBudget      json.Number
		}
	}
	fmt.Println("agent> list_campaigns")
	err := callTool(ctx, d.session, "list_campaigns", struct{}{}, &account)
	for _, c := range account.Campaigns {
		fmt.Println(escape.Line(fmt.Sprintf("  %s  %-20s  %-7s  $%s a day", c.ID, c.Name, c.Status, c.DailyBudget)))
	}
	return err
}

// reviewPlan has a plan reviewed, and shows what the agent is then told. It stops the walk at any state but want.
func reviewPlan(ctx context.Context, d *demo, p api.Proposal, want gate.State) error {
	fmt.Printf("Plan %s is %s.\n\n", p.ID, p.State)
	if err := d.review(ctx, p); err != nil {
		return err
	}
	p, err := d.call(ctx, "get_plan", planArgs{p.ID})
	if err != nil {
		return err
	}
	if p.State != want {
		return fmt.Errorf("the plan is %s, and the walk-through goes on only when it is %s", p.State, want)
	}
	fmt.Printf("%s. %s\n", p.State, escape.Line(p.Next))
	return nil
}

func drift(ctx context.Context, d *demo) error {
	cut, err := d.call(ctx, "propose_budget_change", budgetArgs{"1002", 50})
	if err != nil {
		return err
	}
	sandbox := d.command("adsandbox")
	sandbox.Dir = filepath.Join(d.State, "upstreams", upstream)
	colleague, err := mcp.NewClient(&mcp.Implementation{Name: "colleague", Version: api.Version}, nil).Connect(ctx, &mcp.CommandTransport{Command: sandbox}, nil)
	if err != nil {
		return fmt.Errorf("cannot start adsandbox: %w", err)
	}
	defer colleague.Close()
	fmt.Println("colleague> set_budget to $95, straight in the account")
	if err := callTool(ctx, colleague, "set_budget", budgetArgs{"1002", 95}, &struct{}{}); err != nil {
		return err
	}
	return reviewPlan(ctx, d, cut, gate.Failed)
}
