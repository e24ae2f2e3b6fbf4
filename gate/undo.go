package gate

import (
	"context"
	"errors"
)

// Undoer is implemented by a kind whose effects the owner can reverse.
type Undoer interface {
	// Undo drafts the proposal that reverses the one with this ID and payload.
	Undo(ctx context.Context, id string, payload Payload) (Draft, error)
}

// Undo makes a pending proposal that reverses the target, or returns the one that is open already.
// It is listed under the target's agent, and is held to none of that agent's limits.
func (r *Reviewer) Undo(ctx context.Context, t Target) (View, error) {
	s, err := r.subject(t)
	if err != nil {
		return View{}, err
	}
	undoer, ok := s.kind.(Undoer)
	if !ok {
		return View{}, Errorf(CodeWrongState, "%s is a %s; only a plan can be undone", s.ID, s.Kind)
	}
	payload, err := r.gate.payload(s.Proposal)
	if err != nil {
		return View{}, err
	}
	draft, err := undoer.Undo(ctx, s.ID, payload)
	if err != nil {
		return View{}, err
	}
	request := sum("undo", s.ID)
	p := Proposal{ID: newID(), Kind: s.Kind, AgentID: s.AgentID, Agent: s.Agent, Origin: s.Origin, Request: request, Repeat: request}
	err = r.gate.update(func(c *change) error {
		switch latest, err := c.Latest(p.AgentID, p.Repeat); {
		case err == nil && !latest.At(c.now).Closed():
			p = latest
			return nil
		case err != nil && !errors.Is(err, ErrAbsent):
			return err
		}
		return c.open(&p, r.actor, Submission{Origin: s.Origin}, draft)
	})
	return r.gate.view(p, err)
}
