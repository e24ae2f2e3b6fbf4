package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// loadClient is an agent and the owner's answers to it. After a kill it sends again what had no answer.
type loadClient struct {
	ledger *ledger
	agent  *dt.Agent
	random *rand.Rand
	steps  []loadStep
	// proposal is what the steps are about.
	proposal api.Proposal
}

type loadStep struct {
	send func(api.Proposal) (api.Proposal, error)
	// mayBeLate is set for a step that can find its proposal in another state, even the first time.
	mayBeLate bool
}

// mayBeRefused allows a step that is sent again to find its work done, or its digest replaced by its own edit.
func (s loadStep) mayBeRefused(code gate.Code, resent bool) bool {
	return code == gate.CodeWrongState && (resent || s.mayBeLate) || code == gate.CodeConflict && resent
}

func (c *loadClient) run() {
	for resent := true; ; resent = false {
		if len(c.steps) == 0 {
			c.drawSteps()
		}
		p, err := c.steps[0].send(c.proposal)
		if _, gone := errors.AsType[*apiclient.UnreachableError](err); gone {
			return
		}
		if err == nil {
			c.proposal = p
			c.ledger.acknowledge(p)
		} else if !c.steps[0].mayBeRefused(gate.Refusal(err).Code, resent) {
			c.ledger.t.Errorf("%s: %v", c.agent.Name, err)
			return
		}
		c.steps = c.steps[1:]
	}
}

// drawSteps chooses the next proposal, and what happens to it.
func (c *loadClient) drawSteps() {
	n := c.ledger.serial.Add(1)
	name, owner := fmt.Sprint("job-", n), c.ledger.Reviewer.NoWait()
	decide := func(verb api.Verb) func(api.Proposal) (api.Proposal, error) {
		return func(p api.Proposal) (api.Proposal, error) {
			if verb == api.Approve {
				c.ledger.approved.Store(p.ID, p.Digest)
			}
			return owner.Decide(ctx, verb, p.ID, p.Digest)
		}
	}
	var (
		approve, reject = loadStep{send: decide(api.Approve)}, loadStep{send: decide(gate.VerbReject)}
		revoke, cancel  = loadStep{decide(api.Revoke), true}, loadStep{decide(api.Cancel), true}
		redact          = loadStep{send: decide(api.Redact)}
		withdraw        = loadStep{func(p api.Proposal) (api.Proposal, error) { return c.agent.Withdraw(ctx, p.ID) }, true}
		export          = loadStep{func(p api.Proposal) (api.Proposal, error) { return c.agent.Export(ctx, p.ID) }, true}
		// A plan that a start has put back to pending is approved again.
		approveAgain = loadStep{approve.send, true}
		wait         = loadStep{send: func(p api.Proposal) (api.Proposal, error) {
			p, err := c.agent.Status(ctx, p.ID, 0)
			if err != nil || p.State == gate.Pending {
				return p, err
			}
			return c.agent.Status(ctx, p.ID, time.Minute)
		}}
		edit = loadStep{send: func(p api.Proposal) (api.Proposal, error) {
			content := []byte(dt.Document(name + ", edited"))
			c.ledger.approved.Store(p.ID, gate.Digest(content))
			return owner.Edit(ctx, p.ID, api.Edit{Digest: p.Digest, Content: content})
		}}
	)
	add := func(propose func(api.Proposal) (api.Proposal, error), choices ...[]loadStep) {
		c.steps = slices.Concat([]loadStep{{send: propose}}, choices[c.random.IntN(len(choices))])
	}
	type steps = []loadStep
	switch c.random.IntN(6) {
	case 0:
		add(func(api.Proposal) (api.Proposal, error) {
			return c.agent.ProposeCheckpoint(ctx, api.CheckpointRequest{Action: api.Action{Title: name, Action: "deploy", Summary: "Now."}, RequestKey: name})
		}, steps{approve}, steps{reject}, steps{withdraw}, steps{approve, withdraw})
	case 1, 2:
		add(func(api.Proposal) (api.Proposal, error) { return c.agent.ProposeDocument(ctx, dt.Document(name), name) },
			steps{approve, export}, steps{approve, export}, steps{edit, export}, steps{approve, revoke, export}, steps{reject, redact, export})
	default:
		tool, arguments := "send", fmt.Sprintf(`{"count":%d}`, n)
		if c.random.IntN(3) == 0 {
			tool, arguments = "set", fmt.Sprintf(`{"value":%d}`, 100+n)
		}
		add(func(api.Proposal) (api.Proposal, error) {
			called, err := c.agent.Call(ctx, "u", "propose_"+tool, []byte(arguments))
			if err != nil {
				return api.Proposal{}, err
			}
			c.ledger.plans.Store(arguments, called.Plan.ID)
			return *called.Plan, nil
		}, steps{approve, wait, approveAgain}, steps{approve, wait, approveAgain}, steps{approve}, steps{approve},
			steps{approve, revoke}, steps{approve, cancel}, steps{approve, withdraw}, steps{withdraw, redact}, steps{reject})
	}
}
