package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// newAdsFixture runs adsandbox with its recipe, behind a shell script.
func newAdsFixture(t *testing.T, script string) fixture {
	daemontest.Program(t, "adsandbox")
	d := newFixture(t)
	d.serve(script)
	return d
}

func (d fixture) serve(script string) {
	recipe, err := os.ReadFile("../../packaging/recipes/adsandbox.toml")
	daemontest.Must(d.t, err)
	d.Reload(strings.Replace(string(recipe), `["adsandbox"]`, fmt.Sprintf(`["sh", "-c", %q]`, script), 1))
}

func (d fixture) budget(amount string) api.Proposal {
	called, err := d.bot.Call(context.Background(), "ads", "propose_budget_change", []byte(`{"campaign_id":"1001","daily_budget":`+amount+`}`))
	daemontest.Must(d.t, err)
	return *called.Plan
}

// run returns both outputs of aactl with no terminal.
func (d fixture) run(status int, args ...string) string {
	d.t.Helper()
	out, err := d.aactl(args...).CombinedOutput()
	if got := exitStatus(err); got != status {
		d.t.Fatalf("aactl %q ended with %d, want %d:\n%s", args, got, status, out)
	}
	return string(out)
}

func TestApprovePlanReportsTheOutcome(t *testing.T) {
	d := newAdsFixture(t, "adsandbox")
	first, second, third := d.budget("55.50"), d.budget("70"), d.budget("71")
	term := d.open("approve", first.ID)
	term.expect("Title:    Daily budget of Brand – US")
	term.expect("Change:\n- before: 40\n+ after:  55.5")
	term.expect("Arguments: campaign_id: \"1001\"   daily_budget: 55.50\n")
	term.answer("y\n")
	wantText(t, term.wantExit(0), "State:    applied", "Verified: yes", "Result:")

	wantText(t, d.run(1, "approve", second.ID, second.Digest), "State:    failed", "Expected: 40\nFound: 55.5")
	wantText(t, d.run(0, "show", second.ID), "Expected: 40\n  Found: 55.5")
	wantText(t, d.run(1, "approve", third.ID, third.Digest, "--json"), `"state":"failed"`, `{"code":"drift"`)
}

func TestEditPlanReadsTheValueAgain(t *testing.T) {
	d := newAdsFixture(t, "adsandbox")
	p := d.budget("70")
	d.Decide(api.Approve, d.budget("50"))
	term, drafts := d.edit(p.ID, "s/900/90/; s/oops/900/; s/70/oops/")
	term.expect("not valid JSON")
	if found := drafts(); len(found) != 1 || filepath.Ext(found[0]) != ".json" {
		t.Errorf("the drafts are %q", found)
	}
	term.answer("y\n")
	term.expect("the cap is $150")
	term.answer("y\n")
	term.expect("- before: 50\n+ after:  90")
	term.expect("In:       daily_budget\n- before: 70\n+ after:  90")
	term.answer("y\n")
	wantText(t, term.wantExit(0), "Edited and approved", "applied")
}

func TestInterruptedPlanGoesOnAndReconciles(t *testing.T) {
	// The call takes effect, and its reply is lost.
	d := newAdsFixture(t, `adsandbox | while IFS= read -r line; do
		if [ ! -e lost ] && grep -qs 'Budget": *70' *.json; then touch lost; else printf '%s\n' "$line"; fi
	done`)
	p := d.budget("70")
	term := d.open("approve", p.ID, p.Digest)
	term.expect("waiting for the outcome")
	daemontest.Eventually(t, "the call", func() bool {
		_, err := os.Stat(filepath.Join(d.State, "upstreams", "ads", "lost"))
		return err == nil
	})
	term.press("\x03")
	wantText(t, term.wantExit(1), "interrupted;")
	d.WantState(p.ID, gate.Running)
	d.Kill()
	d.Start()
	d.WantState(p.ID, gate.Unknown)
	wantText(t, d.run(0, "reconcile", p.ID), "Reconciled")
	d.WantState(p.ID, gate.Applied)
}

func TestAcceptBindsWhatItShowed(t *testing.T) {
	d := newAdsFixture(t, "adsandbox")
	wantText(t, d.run(0, "upstream", "list"), "read    list_campaigns", "plan    set_budget, as propose_budget_change")
	wantText(t, d.run(0, "upstream", "accept", "ads"), "Nothing to accept")
	describe := func(word string) { d.serve(`adsandbox | sed -u 's/"description":"/&` + word + ` /'`) }

	describe("First")
	wantText(t, d.run(0, "upstream", "list"), "withheld", "aactl upstream accept ads")
	d.run(1, "upstream", "accept", "ads", strings.Repeat("0", 64))
	term := d.open("upstream", "accept", "ads")
	term.expect(`"First `)
	term.awaitQuestion()
	describe("Second")
	term.press("y\n")
	term.wantExit(1)

	wantText(t, d.run(0, "upstream", "accept", "ads"), `"Second `, "Accepted.")
	if list := d.run(0, "upstream", "list"); strings.Contains(list, "withheld") {
		t.Errorf("tools are still withheld:\n%s", list)
	}
}
