package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// maxPreviewBytes keeps a preview small in a model's context.
const maxPreviewBytes = 8 << 10

// Present implements gate.Kind.
func (Kind) Present(proposal gate.Proposal, load gate.Loader) (gate.Content, error) {
	d, err := details(proposal, load)
	return gate.Content{Next: cmp.Or(afterBatch(proposal, d.Calls), afterExit(proposal, d.ExitStatus), next(proposal)), Details: d}, err
}

func details(proposal gate.Proposal, load gate.Loader) (api.PlanDetails, error) {
	c := api.PlanDetails{PlanID: proposal.ID}
	if load == nil {
		return c, nil
	}
	text, err := load(proposal.Payload)
	if err != nil {
		return c, err
	}
	var p payload
	if err := json.Unmarshal(text, &p); err != nil {
		return c, err
	}
	if p.DiffDigest != "" {
		diff, err := load(gate.Stored{Digest: p.DiffDigest})
		if c.Diff = string(diff); err != nil {
			return c, err
		}
	} else if p, err = parse(gate.Payload{Bytes: text, Load: load}); err != nil {
		return c, err
	} else if p.After != nil {
		c.Diff = p.diff()
	}
	if p.Action != nil && p.Action.PreviewDigest != "" && proposal.Expirable {
		preview, err := load(gate.Stored{Digest: p.Action.PreviewDigest})
		if c.Preview = ending(string(preview), maxPreviewBytes); err != nil {
			return c, err
		}
	}
	if proposal.Edited() {
		c.Arguments = p.Arguments
	}
	if c.NotUndone = p.NotUndone; p.Calls != nil {
		c.Calls, err = p.outcomes(gate.Payload{Load: load, State: proposal.State, Evidence: proposal.Evidence})
		if i := slices.IndexFunc(c.Calls, func(call api.CallOutcome) bool { return call.Found != nil }); i >= 0 {
			c.Expected, c.Found = c.Calls[i].Expected, c.Calls[i].Found
		}
		return c, err
	}
	e, err := loadEvidence(proposal, load)
	c.Result, c.Expected, c.Found, c.ExitStatus = e.Result, e.Expected, e.Found, e.ExitStatus
	return c, err
}

func next(p gate.Proposal) string {
	switch p.State {
	case gate.Pending:
		return fmt.Sprintf("Nothing is live yet: tell the owner to review it with `aactl approve %s`, then call get_plan with waitSeconds, and wait again for as long as it is pending.", p.ID)
	case gate.Approved:
		return "The owner approved it, and it waits for its turn; nothing is live yet, so call get_plan with waitSeconds."
	case gate.Running:
		return "The call is being made; call get_plan with waitSeconds."
	case gate.Revoked:
		return "The owner took the approval back before any call was made, so stop and ask what they want."
	case gate.Applied:
		what := "The change"
		if p.Edited() {
			what = "The owner's edit of the change, in arguments,"
		}
		if p.Code == gate.CodeOwnersWord {
			return what + " was made, by the owner's word; the gate has not verified it, so say so when you report it."
		}
		if !p.Verified {
			return what + " was accepted by the upstream but not verified, so read message and result, and say so when you report it."
		}
		return what + " is live and was read back, so carry on."
	case gate.Rejected:
		return "Do not propose this again; read the reason, then stop, or propose something that answers it."
	case gate.Expired:
		return "The deadline passed before an approval; propose it again only if it is still wanted."
	case gate.Failed:
		return afterFailure(p)
	case gate.Unknown:
		return fmt.Sprintf("Whether the change was made is not known; do not propose it again, and ask the owner to run `aactl reconcile %s`.", p.ID)
	}
	return "The owner closed this plan with its outcome unknown, so stop and ask what they want."
}

// afterExit is next for an action that has run, where the advice differs. It is empty for any other plan.
func afterExit(p gate.Proposal, status *int) string {
	switch {
	case status == nil || p.Verified || p.Edited() && *status == 0:
		return ""
	case *status == 0:
		return "The program succeeded, but nothing has verified its effect; read message and output, and say so when you report it."
	}
	return "The program failed, and may have done part of its work; read output, and check the target before you propose it again."
}

func afterFailure(p gate.Proposal) string {
	switch {
	case p.Code == gate.CodeDrift:
		return "No call was made, because the target changed; read it again, and propose anew if the change is still wanted."
	case p.Code == gate.CodeOwnersWord:
		return "The call was sent, and by the owner's word it failed; ask them before you propose it again."
	case p.Code == gate.CodeNoEffect:
		return "The call was cut off and changed nothing; propose it again if it is still wanted."
	case p.Code == gate.CodeCancelled:
		return "The owner cancelled it before any call was made, so stop and ask what they want."
	case p.Code != CodeUpstreamError:
		return "No call was made; read message, and propose anew once its cause is gone."
	case p.Verified:
		return "The upstream refused the call and the value is unchanged; read result before you propose anything else."
	}
	return "The upstream answered with an error, but an effect is not ruled out; check the target before you propose it again."
}
