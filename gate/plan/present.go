package plan

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Present implements gate.Kind.
func (Kind) Present(proposal gate.Proposal, load func(gate.Stored) ([]byte, error)) (gate.Content, error) {
	d, err := details(proposal, load)
	return gate.Content{Next: next(proposal), Details: d}, err
}

func details(proposal gate.Proposal, load func(gate.Stored) ([]byte, error)) (api.PlanDetails, error) {
	c := api.PlanDetails{PlanID: proposal.ID}
	if load == nil {
		return c, nil
	}
	text, err := load(proposal.Payload)
	if err != nil {
		return c, err
	}
	p, err := parse(text)
	if err != nil {
		return c, err
	}
	if p.After != nil {
		c.Diff = diff(p.label(), p.Before, p.After)
	}
	if proposal.Edited() {
		c.Arguments = p.Arguments
	}
	if proposal.Evidence.Digest == "" {
		return c, nil
	}
	var e evidence
	if text, err = load(proposal.Evidence); err == nil {
		err = json.Unmarshal(text, &e)
	}
	c.Result, c.Expected, c.Found = e.Result, e.Expected, e.Found
	return c, err
}

func next(p gate.Proposal) string {
	switch p.State {
	case gate.Pending:
		return fmt.Sprintf("Nothing is live yet: tell the owner to review it with `aactl approve %s`, then call get_plan with waitSeconds, and wait again for as long as it is pending.", p.ID)
	case gate.Running:
		return "The call is being made; call get_plan with waitSeconds."
	case gate.Applied:
		what := "The change"
		if p.Edited() {
			what = "The owner's edit of the change, in arguments,"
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

func afterFailure(p gate.Proposal) string {
	switch {
	case p.Code == gate.CodeDrift:
		return "No call was made, because the target changed; read it again, and propose anew if the change is still wanted."
	case p.Code != CodeUpstreamError:
		return "No call was made; read message, and propose anew once its cause is gone."
	case p.Verified:
		return "The upstream refused the call and the value is unchanged; read result before you propose anything else."
	}
	return "The upstream answered with an error, but an effect is not ruled out; check the target before you propose it again."
}
