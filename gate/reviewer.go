package gate

import (
	"context"
	"errors"
	"strings"
)

// MaxEvents is the most events in one page.
const MaxEvents = 1000

// Reviewer is all that the owner can do.
type Reviewer struct {
	gate  *Gate
	actor Actor
}

// Reviewer returns the owner's handle if uid is the owner. Root has no standing of its own.
func (g *Gate) Reviewer(uid uint32) (*Reviewer, error) {
	switch policy := g.policy.Load(); {
	case policy.Owner == nil:
		return nil, Errorf(CodeUnauthorized, "no owner is configured; run `sudo aactl setup`")
	case !policy.IsOwner(uid):
		return nil, Errorf(CodeUnauthorized, "UID %d is not the owner; run aactl as the owner, without sudo", uid)
	}
	return &Reviewer{gate: g, actor: Actor{Role: RoleOwner, UID: uid}}, nil
}

// find returns the one proposal whose ID starts with prefix.
func (r *Reviewer) find(prefix string) (Proposal, error) {
	ids, err := r.gate.store.IDs(strings.ToLower(prefix), 2)
	switch {
	case err != nil:
		return Proposal{}, err
	case len(ids) == 0 || prefix == "":
		return Proposal{}, notFound(prefix)
	case len(ids) > 1:
		return Proposal{}, Errorf(CodeInvalid, "%q is ambiguous: it starts both %s and %s; give more of the ID", prefix, ids[0], ids[1])
	}
	return r.gate.standing(ids[0])
}

// List returns a page of every agent's proposals.
func (r *Reviewer) List(state State, before int64, limit int) (Page, error) {
	return r.gate.page(Query{State: state, Before: before, Limit: limit})
}

// Review is everything that the owner needs in order to decide.
type Review struct {
	View
	Source []byte
	// Submitted is the agent's own version, once there has been an edit.
	Submitted []byte
	Editable  []byte
	Checks    Checks
}

// Review returns a proposal with its whole payload.
func (r *Reviewer) Review(prefix string) (Review, error) {
	p, err := r.find(prefix)
	if err != nil {
		return Review{}, err
	}
	return r.review(p, r.gate.attachment)
}

func (r *Reviewer) review(p Proposal, load func(Stored) ([]byte, error)) (v Review, err error) {
	kind, err := r.gate.kind(p.Kind)
	if err != nil {
		return v, err
	}
	if v.View, err = r.gate.present(p, load); err != nil {
		return v, err
	}
	if v.Source, err = load(p.Payload); err != nil {
		return v, err
	}
	v.Editable, v.Checks = kind.Editable(v.Source), kind.Check(v.Source)
	if p.Edited() {
		v.Submitted, err = load(p.Original)
	}
	return v, err
}

// Events returns a page of the log. If there is none it waits for one until wait ends.
func (r *Reviewer) Events(wait context.Context, q EventQuery) ([]Event, error) {
	q.Limit = min(max(q.Limit, 1), MaxEvents)
	if q.ProposalID != "" {
		p, err := r.find(q.ProposalID)
		if err != nil {
			return nil, err
		}
		q.ProposalID = p.ID
	}
	for {
		logged := r.gate.news.nextEvent()
		events, err := r.gate.store.Events(q)
		if err != nil || len(events) > 0 {
			return events, err
		}
		select {
		case <-logged:
		case <-wait.Done():
			return nil, nil
		case <-r.gate.open.Done():
			return nil, nil
		}
		// The owner can change during a wait.
		if _, err := r.gate.Reviewer(r.actor.UID); err != nil {
			return nil, err
		}
	}
}

// Summary is the gate at a glance.
type Summary struct {
	Owner       uint32
	Cooperative bool
	Agents      int
	Pending     int
	Unknown     int
	Head        Head
}

// Summary counts what needs the owner.
func (r *Reviewer) Summary() (Summary, error) {
	store, agents := r.gate.store, r.gate.roster.now.Load()
	pending, err1 := store.Count(Pending)
	unknown, err2 := store.Count(Unknown)
	head, err3 := store.Head()
	return Summary{
		Owner: r.actor.UID, Cooperative: agents.cooperative, Agents: len(agents.byName),
		Pending: pending, Unknown: unknown, Head: head,
	}, errors.Join(err1, err2, err3)
}
