package gate

import (
	"cmp"
	"context"
	"errors"
)

// Proposer is all that an agent can do. It has no method that decides, and reaches only the
// agent's own proposals.
type Proposer struct {
	gate  *Gate
	agent *liveAgent
}

// Agent returns who this is.
func (a *Proposer) Agent() Agent { return a.agent.Agent }

func (a *Proposer) actor() Actor { return Actor{Role: RoleAgent, UID: a.agent.UID} }

// admitted refuses an agent whose token ended while its request was under way.
func (a *Proposer) admitted() error {
	if a.agent.valid.Err() != nil {
		return Errorf(CodeUnauthorized, "the token of agent %s was rotated or removed", a.agent.Name)
	}
	return nil
}

// update runs f in a transaction, unless the agent's token has ended or the disk is nearly full.
func (a *Proposer) update(f func(*change) error) error {
	return a.gate.transact(KeepReserve, func(c *change) error {
		if err := a.admitted(); err != nil {
			return err
		}
		return f(c)
	})
}

// own answers for another agent's ID exactly as for an unknown one.
func (a *Proposer) own(id string) (Proposal, error) {
	p, err := a.gate.standing(id)
	if errors.Is(err, ErrAbsent) || err == nil && p.AgentID != a.agent.ID {
		return Proposal{}, notFound(id)
	}
	return p, cmp.Or(err, a.admitted())
}

func (a *Proposer) lookup(id string) (Proposal, Payload, error) {
	p, err := a.own(id)
	if err != nil {
		return p, Payload{}, err
	}
	payload, err := a.gate.payload(p)
	return p, payload, err
}

// NoteRead logs a read, which may pass through to the upstream only afterwards. Only a digest of the arguments is kept.
func (a *Proposer) NoteRead(upstream, tool string, arguments []byte) error {
	read := Event{Type: EventRead, Actor: a.actor(), Agent: a.agent.Name, Digest: Digest(arguments), Detail: upstream + ": " + tool}
	return a.update(func(c *change) error { return c.record(read, nil) })
}

// Wait returns once a proposal is answered or ctx ends. Giving up changes nothing. Its result gives
// the proposal as it then stood. That can be large, so many waiters can take turns to call it.
func (a *Proposer) Wait(ctx context.Context, id string) func() (View, error) {
	ctx, stop := a.WhileValid(ctx)
	defer stop()
	p, err := a.gate.await(ctx, id, a.own)
	return func() (View, error) { return a.gate.view(p, err) }
}

// Progress is like Wait, but also returns when there is output from offset on, or the state is not the one seen.
func (a *Proposer) Progress(ctx context.Context, id string, seen State, offset int64) func() (Progress, error) {
	ctx, stop := a.WhileValid(ctx)
	defer stop()
	return a.gate.progress(ctx, id, a.own, seen, offset)
}

// WhileValid returns a context that also ends with the agent's token.
func (a *Proposer) WhileValid(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(a.agent.valid, cancel)
	return ctx, func() { stop(); cancel() }
}

// List returns a page of the agent's proposals of one kind.
func (a *Proposer) List(kind KindName, before int64, limit int) (Page, error) {
	if _, err := a.gate.kind(kind); err != nil {
		return Page{}, err
	}
	return a.gate.page(Query{AgentID: a.agent.ID, Kind: kind, Before: before, Limit: limit})
}

// Withdraw takes back a pending proposal. Repeated, it changes nothing.
func (a *Proposer) Withdraw(id string) (View, error) {
	return a.change(id, func(c *change, p *Proposal, traits Traits) error {
		switch first, err := eventAt(c, p.Seq); {
		case err != nil:
			return err
		case first != nil && first.Role == RoleOwner:
			return Errorf(CodeInvalid, "the owner started %s, so you cannot withdraw it", p.ID)
		case traits.Unique:
			// The same request would return the withdrawn proposal for ever.
			return Errorf(CodeInvalid, "%s is a %s, which cannot be withdrawn; send a revised one, or let it expire", p.ID, p.Kind)
		case p.State == Withdrawn:
			return nil
		}
		return c.step(p, step{event: EventWithdrawn, by: a.actor(), to: Withdrawn, set: clearCause})
	})
}

// Claim takes an approval of a step that the agent takes itself, for one of those who asked for it.
// Repeats join one proposal, so without this a single yes would let each of them go ahead.
func (a *Proposer) Claim(id, asker string) (View, error) {
	return a.change(id, func(c *change, p *Proposal, traits Traits) error {
		switch {
		case asker == "" || len(asker) > MaxKeyBytes:
			return Errorf(CodeInvalid, "asker has 1 to %d bytes", MaxKeyBytes)
		case traits.Trigger != ByAgent || p.State != Approved:
			return Errorf(CodeWrongState, "%s %s is %s, and has no answer for the agent to act on", p.Kind, p.ID, p.State)
		case p.Asker != "" && p.Asker != asker:
			return Errorf(CodeConflict, "the yes to %s went to another asker; ask again", p.ID)
		}
		return c.SetAsker(*p, asker)
	})
}

// change runs f in a transaction, on one of the agent's proposals as it stands there.
func (a *Proposer) change(id string, f func(*change, *Proposal, Traits) error) (View, error) {
	p, err := a.own(id)
	if err != nil {
		return View{}, err
	}
	kind, err := a.gate.kind(p.Kind)
	if err != nil {
		return View{}, err
	}
	err = a.update(func(c *change) (err error) {
		if p, err = c.current(p); err != nil {
			return err
		}
		return f(c, &p, kind.Traits())
	})
	return a.gate.view(p, err)
}
