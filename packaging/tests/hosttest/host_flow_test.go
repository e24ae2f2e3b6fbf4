//go:build hosts

package hosttest

import (
	"os"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const (
	connect      = `aactl host add $0 --plugin plugin; aactl host add $0 ads`
	budgetChange = `{"campaign_id":"1001","daily_budget":55}`
	whereTo      = `"question":"Where to?","options":[{"id":"staging","label":"Staging"},{"id":"prod","label":"Production"}]`
)

func documentRequest() string {
	return `{"requestKey":"one","markdown":` + quoted(dt.Document("Notes")) + `}`
}

// newest returns the last of n proposals, once there are that many.
func (h *agentHost) newest(n int) api.Proposal {
	h.t.Helper()
	var page api.Page
	dt.Eventually(h.t, "a proposal", func() bool {
		var err error
		page, err = h.daemon.Reviewer.List(h.t.Context(), "", "", 0)
		dt.Must(h.t, err)
		return len(page.Proposals) == n
	})
	return page.Proposals[0]
}

func (h *agentHost) decide(verb string, p api.Proposal, flags ...string) {
	h.t.Helper()
	if out, err := h.daemon.Command(dt.OwnerUID, "aactl", append([]string{verb, p.ID, p.Digest}, flags...)...).CombinedOutput(); err != nil {
		h.t.Fatalf("aactl %s: %v\n%s", verb, err, out)
	}
}

func TestHostCompletesEachKind(t *testing.T) {
	eachHost(t, dt.AgentUID, func(t *testing.T, h *agentHost) {
		h.sh(connect + "; git init -q -b topic project; mkdir project/src")
		h.workDir = h.home + "/project/src"
		if !strings.Contains(h.start(false), "approval-gate") {
			t.Error("the model was not offered the skill")
		}

		h.call(documents, "check_markdown", `{"markdown":`+quoted(dt.Document("Notes"))+`}`, `"ok":true`)
		heard := h.call(documents, "request_approval", documentRequest())
		p := h.newest(1)
		if !strings.Contains(heard, p.ID) {
			t.Fatal("the model was not told the ID")
		}
		h.send(documents, "approval_status", `{"waitSeconds":50,"proposalId":"`+p.ID+`"}`)
		h.decide("approve", p)
		h.hear(`"state":"approved"`)
		h.call(documents, "export_approved_markdown", `{"proposalId":"`+p.ID+`"}`, `"verified":true`)
		if text, err := os.ReadFile(h.daemon.ExportPath(p.ID)); string(text) != dt.Document("Notes") {
			t.Errorf("the export holds %q: %v", text, err)
		}

		h.call(plansOfAds, "list_campaigns", `{}`, "1001")
		h.call(plansOfAds, "propose_budget_change", budgetChange)
		p = h.newest(2)
		h.send(plansOfAds, "get_plan", `{"waitSeconds":50,"plan_id":"`+p.ID+`"}`)
		h.decide("approve", p)
		h.hear(`"state":"applied"`)
		h.call(plansOfAds, "list_campaigns", `{}`, `"dailyBudget":55`)

		h.send(checkpoints, "request_approval", `{"action":"Deploy"}`)
		p = h.newest(3)
		h.decide("approve", p)
		h.hear(p.ID, `"state":"approved"`)

		h.send(checkpoints, "request_decision", `{`+whereTo+`}`)
		p = h.newest(4)
		h.decide("choose", p, "--option", "prod")
		h.hear(p.ID, `"selected_option_id":"prod"`)

		h.call(checkpoints, "request_approval", `{"action":"Delete","waitSeconds":0}`)
		h.call(checkpoints, "withdraw_approval", `{"proposalId":"`+h.newest(5).ID+`"}`, `"state":"withdrawn"`)
		h.call(plansOfAds, "propose_budget_change", `{"campaign_id":"1002","daily_budget":20,"approval_note":"It converts badly"}`)
		h.call(plansOfAds, "withdraw_plan", `{"plan_id":"`+h.newest(6).ID+`"}`, `"state":"withdrawn"`)
		h.finish()

		// The documents and checkpoints come from the plugin's servers, and the plans from one that was added by hand.
		page, err := h.daemon.Reviewer.List(t.Context(), "", "", 0)
		dt.Must(t, err)
		for _, p := range page.Proposals {
			if want := (gate.Origin{Project: h.home + "/project", Branch: "topic", Host: h.clientName()}); p.Origin != want {
				t.Errorf("a %s has the origin %+v, want %+v", p.Kind, p.Origin, want)
			}
		}
	})
}
