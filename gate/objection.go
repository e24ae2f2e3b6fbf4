package gate

import (
	"errors"
	"slices"
)

// An objection keeps grants from approving what is like a plan that the owner turned down, or whose
// outcome is unknown. It lasts until the owner approves such a plan, or reconciles that one.

// objection returns the earlier plan that speaks against p, or nil.
func (g *Gate) objection(store Reader, p Proposal, payload []byte) (*Proposal, error) {
	_, kind := g.grantable()
	for _, likeness := range slices.Compact(append(kind.Likenesses(payload), p.Repeat)) {
		if earlier, err := store.Objection(p.AgentID, likeness); !errors.Is(err, ErrAbsent) {
			return &earlier, err
		}
	}
	return nil, nil
}

// updateObjections follows a step that p has just taken.
func (c *change) updateObjections(p Proposal, s step) (err error) {
	kind, ok := c.gate.policy.Load().Kinds[p.Kind].(Grantable)
	if !ok || s.by.Via == ViaGrant {
		return nil
	}
	each := func(payload Stored, repeat bool, apply func(likeness string) error) {
		text, _ := c.EventBytes(payload.Event) // A plan that cannot be read must still close, and has its Repeat.
		likenesses := kind.Likenesses(text)
		if repeat {
			likenesses = append(likenesses, p.Repeat)
		}
		for i := 0; err == nil && i < len(likenesses); i++ {
			err = apply(likenesses[i])
		}
	}
	object := func(likeness string) error { return c.PutObjection(p, likeness) }
	switch s.event {
	case EventRejected, EventRevoked, EventCancelled, EventUnknown:
		each(p.Payload, true, object)
	case EventEdited:
		each(p.Original, true, object)
	case EventApproved:
		each(p.Payload, !p.Edited(), func(likeness string) error { return c.DeleteObjections(p.AgentID, likeness, 0) })
	case EventReconciled:
		each(p.Payload, !p.Edited(), func(likeness string) error { return c.DeleteObjections(p.AgentID, likeness, p.Seq) })
	}
	return err
}
