package gate

import (
	"cmp"
	"context"
	"errors"
	"time"
)

const (
	// MaxKeyBytes is the longest request key.
	MaxKeyBytes = 256
	// maxAliases bounds the keys of one proposal, so that repeats cannot fill the disk.
	maxAliases = 1000
)

// Propose submits a request, or returns the proposal that it retries or repeats. key may be empty.
func (a *Proposer) Propose(ctx context.Context, name KindName, request []byte, key string) (View, error) {
	if len(key) > MaxKeyBytes {
		return View{}, Errorf(CodeInvalid, "requestKey is longer than %d bytes", MaxKeyBytes)
	}
	kind, err := a.gate.kind(name)
	if err != nil {
		return View{}, err
	}
	traits := kind.Traits()
	p := Proposal{ID: newID(), Kind: name, AgentID: a.member.ID, Agent: a.member.Name, Request: sum(string(name), Digest(request))}
	// submit runs fresh unless an earlier proposal answers for this one.
	submit := func(fresh func(*change) error) error {
		return a.gate.update(func(c *change) error {
			if err := a.admitted(); err != nil {
				return err
			}
			earlier, err := c.earlier(p, key, traits)
			if errors.Is(err, ErrAbsent) {
				return fresh(c)
			}
			p = earlier.At(c.now)
			return err
		})
	}
	if traits.Trigger == OnApproval {
		// Such a draft asks the destination, which a repeat or a full queue should not have to wait for.
		if err := submit(func(c *change) error { return c.roomFor(p) }); err != nil || p.State != "" {
			return a.gate.view(p, err)
		}
	}

	// A refusal waits until we know that this is no retry: the rules may have changed since the first try.
	draft, refusal := kind.Draft(ctx, request, a.lookup)
	err = submit(func(c *change) error {
		if err := cmp.Or(refusal, draft.Checks.Err(), c.roomFor(p)); err != nil {
			return err
		}
		return c.step(&p, step{
			event: EventProposed, by: a.actor(), to: Pending, attach: draft.Payload, key: key,
			set: func(next *Proposal, payload Stored) {
				next.Payload, next.Original, next.Title = payload, payload, draft.Title
				next.Created, next.Expires = c.now, c.now.Add(cmp.Or(draft.TTL, c.gate.policy.Load().TTL))
			},
		})
	})
	return a.gate.view(p, err)
}

// earlier returns the proposal that answers for p, or ErrAbsent if p is new.
func (c *change) earlier(p Proposal, key string, traits Traits) (Proposal, error) {
	if key != "" {
		keyed, err := c.Keyed(p.AgentID, key)
		if err == nil && keyed.Request != p.Request {
			err = Errorf(CodeConflict, "this requestKey was used for other content, in %s; send changed content under a new key", keyed.ID)
		}
		if !errors.Is(err, ErrAbsent) {
			return keyed, err
		}
	}
	latest, err := c.Latest(p.AgentID, p.Request)
	if err == nil && !traits.Unique {
		err = c.stillAnswers(latest.At(c.now))
	}
	if err != nil || key == "" {
		return latest, err
	}
	n, err := c.Alias(latest, key)
	if err == nil && n > maxAliases {
		err = Errorf(CodeLimit, "this request was repeated %d times; stop, and ask for the status of %s", maxAliases, latest.ID)
	}
	return latest, err
}

// stillAnswers returns nil while p is open, and for one lifetime after the owner turned it down as
// sent. After that it returns ErrAbsent.
func (c *change) stillAnswers(p Proposal) error {
	var turnedDown time.Time
	switch {
	case p.State.Waiting() || p.State == Unknown:
		return nil
	case p.State == Rejected || p.State == Abandoned:
		turnedDown = p.Updated
	case p.Edited():
		edit, err := eventAt(c, p.Payload.Event)
		if edit == nil {
			return cmp.Or(err, ErrAbsent)
		}
		turnedDown = edit.Time
	}
	if c.now.Sub(turnedDown) >= p.Expires.Sub(p.Created) {
		return ErrAbsent
	}
	return nil
}

func (c *change) roomFor(p Proposal) error {
	limit := c.gate.policy.Load().MaxPending
	n, err := c.Pending(p.AgentID)
	// What is overdue takes no room, even if the sweeper has not come to it, as after a suspend.
	for swept := 0; err == nil && n >= limit && swept < sweepBatch; swept++ {
		var first []Proposal
		if first, err = c.Expirable(1); err != nil || len(first) == 0 || !first[0].overdue(c.now) {
			break
		}
		if err = c.expire(&first[0]); first[0].AgentID == p.AgentID && err == nil {
			n, err = c.Pending(p.AgentID)
		}
	}
	if err == nil && n >= limit {
		err = Errorf(CodeLimit, "agent %s has %d pending proposals and the limit is %d; wait until the owner has answered some", p.Agent, n, limit)
	}
	return err
}
