package gate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// Agents lists the agents by name.
func (r *Reviewer) Agents() ([]Agent, error) { return r.gate.store.Agents() }

// Usage returns how much of its limits an agent uses.
func (r *Reviewer) Usage(a Agent) (Usage, error) { return r.gate.store.Usage(a.ID) }

// AddAgent admits a new agent. The gate only ever sees the hash of its token.
func (r *Reviewer) AddAgent(a Agent) (Agent, error) {
	if !IsName(a.Name) {
		return a, Errorf(CodeInvalid, "an agent's name is up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit")
	}
	if err := CheckUID(a.UID); err != nil {
		return a, err
	}
	if !a.Cooperative && r.gate.policy.Load().canApprove(a.UID) {
		return a, Errorf(CodeInvalid, "UID %d is the owner, root or the service account, so the agent could approve itself; "+
			"give it an account of its own, or accept that with --cooperative", a.UID)
	}
	return r.changeAgent(a.Name, func(c *change, old *liveAgent) (Agent, error) {
		switch {
		case old == nil:
			a.ID, a.Created = 0, c.now
			return a, c.setToken(EventAgentAdded, r.actor, a, "")
		case old.TokenHash == a.TokenHash && old.UID == a.UID && old.Cooperative == a.Cooperative:
			return old.Agent, nil // The request was sent again, because its answer was lost.
		}
		return a, Errorf(CodeConflict, "agent %s exists; `aactl agent rotate` gives it a new token", a.Name)
	})
}

// RotateAgent replaces an agent's token. The old one stops working at once.
func (r *Reviewer) RotateAgent(name, tokenHash string) (Agent, error) {
	return r.changeAgent(name, func(c *change, old *liveAgent) (Agent, error) {
		switch {
		case old == nil:
			return Agent{}, noAgent(name)
		case old.TokenHash == tokenHash:
			return old.Agent, nil // The request was sent again, because its answer was lost.
		}
		a := old.Agent
		a.TokenHash = tokenHash
		err := c.setToken(EventAgentRotated, r.actor, a, old.TokenHash)
		if err == nil {
			old.revoke()
		}
		return a, err
	})
}

// RemoveAgent shuts an agent out at once, and closes its open proposals. A call that is running goes on.
func (r *Reviewer) RemoveAgent(name string) (Agent, error) {
	return r.changeAgent(name, func(c *change, old *liveAgent) (Agent, error) {
		if old == nil {
			return Agent{}, noAgent(name)
		}
		old.revoke()
		open, err := c.Proposals(Query{AgentID: old.ID, Expirable: true, Limit: math.MaxInt32})
		for i := 0; err == nil && i < len(open); i++ {
			err = c.turnDown(&open[i], r.actor, "its agent was removed")
		}
		if err != nil {
			return old.Agent, err
		}
		return old.Agent, c.removeAgent(r.actor, old.Agent)
	})
}

// turnDown rejects or revokes an open proposal, as part of a wider decision that must not fail because of it.
func (c *change) turnDown(p *Proposal, by Actor, reason string) error {
	s := step{event: EventRejected, by: by, to: Rejected, detail: reason, set: func(next *Proposal, _ Stored) {
		next.Reason, next.Code, next.Message = reason, "", ""
	}}
	switch {
	case p.overdue(c.now) || c.verifySeal(*p) != nil:
		return c.expire(p)
	case p.State == Approved:
		s.event, s.to = EventRevoked, Revoked
	}
	return c.step(p, s)
}

// changeAgent commits f, which is given the agent of that name or nil. f revokes a token inside the
// transaction, so that nothing done with that token can commit later.
func (r *Reviewer) changeAgent(name string, f func(*change, *liveAgent) (Agent, error)) (a Agent, err error) {
	agents := &r.gate.agents
	agents.changing.Lock()
	defer agents.changing.Unlock()
	err = r.gate.update(func(c *change) (err error) {
		a, err = f(c, agents.current.Load().byName[name])
		return err
	})
	// After a failed commit this brings the revoked token back.
	return a, errors.Join(err, agents.load(r.gate.store))
}

// setToken stores an agent whose token replaces the one hashed as old, which is empty for a new agent.
func (c *change) setToken(event EventType, by Actor, a Agent, old string) error {
	if !IsDigest(a.TokenHash) {
		return Errorf(CodeInvalid, "tokenHash must be the lower-case hex SHA-256 of the token")
	}
	if c.gate.agents.current.Load().byToken[a.TokenHash] != nil {
		return Errorf(CodeConflict, "that token is in use; make a new one")
	}
	return cmp.Or(c.PutAgent(a), c.EndToken(old, a.TokenHash), c.recordAgent(event, by, a))
}

func (c *change) removeAgent(by Actor, a Agent) error {
	grants := c.gate.grants.where(func(grant *loadedGrant) bool { return grant.Agent == a.Name })
	return cmp.Or(c.endGrants(grants, by, GrantAgentRemoved), c.DeleteAgent(a.ID), c.EndToken(a.TokenHash, ""), c.recordAgent(EventAgentRemoved, by, a))
}

func (c *change) recordAgent(event EventType, by Actor, a Agent) error {
	detail := fmt.Sprintf("UID %d", a.UID)
	if a.Cooperative {
		detail += ", cooperative"
	}
	return c.record(Event{Type: event, Actor: by, Agent: a.Name, Detail: detail}, nil)
}

func noAgent(name string) error {
	return Errorf(CodeNotFound, "there is no agent %.64q; `aactl agent list` shows them", name)
}
