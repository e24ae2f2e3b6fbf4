package gate

import (
	"context"
	"errors"
	"time"
)

// pruneBatchBytes bounds what one transaction of a prune removes, so that it fits on a disk that is nearly full.
const pruneBatchBytes = 1 << 20

// Redact removes the content of a closed proposal from the disk. Its digests stay, so the log still verifies.
func (r *Reviewer) Redact(_ context.Context, t Target) (View, error) {
	s, err := r.subject(t)
	if err != nil {
		return View{}, err
	}
	v, err := r.decideIn(s, func(c *change, p *Proposal) error {
		_, err := c.redact(p, r.actor)
		return err
	})
	if err != nil {
		return v, err
	}
	return v, r.gate.store.Scrub()
}

// Prune redacts every proposal that was closed before a time, and returns how many those were.
func (r *Reviewer) Prune(ctx context.Context, before time.Time) (total int, err error) {
	q := Query{ClosedBefore: before, Limit: sweepBatch}
	for more := true; more && err == nil && ctx.Err() == nil; {
		// The search may be long, so it is made outside the transaction.
		var batch []Proposal
		if batch, err = r.gate.store.Proposals(q); err != nil {
			break
		}
		n := 0
		more = len(batch) > 0
		err = r.gate.update(func(c *change) error {
			for freed := int64(0); len(batch) > 0 && freed < pruneBatchBytes; batch = batch[1:] {
				p, err := c.Proposal(batch[0].ID)
				if q.Before = batch[0].Seq; err == nil && p.LastEvent == batch[0].LastEvent {
					var size int64
					size, err = c.redact(&p, r.actor)
					freed, n = freed+size, n+1
				}
				if err != nil {
					return err
				}
			}
			return c.ExpireUploads(c.now)
		})
		if err == nil {
			total += n
		}
	}
	return total, errors.Join(err, r.gate.store.Scrub())
}

// redact returns how many bytes were stored with p's events.
func (c *change) redact(p *Proposal, by Actor) (int64, error) {
	switch {
	case p.Redacted:
		return 0, nil
	case !p.Closed():
		return 0, Errorf(CodeWrongState, "%s %s is %s, and only a closed proposal can be redacted; reject, revoke or settle it first", p.Kind, p.ID, p.State)
	}
	closed := *p
	err := c.step(p, step{event: EventRedacted, by: by, to: p.State, set: func(next *Proposal, _ Stored) {
		// The message may quote a value. How and when the proposal was closed stay as they were.
		next.Redacted, next.Charge, next.Message = true, 0, ""
		next.Updated, next.Cooperative = closed.Updated, closed.Cooperative
	}})
	if err != nil {
		return 0, err
	}
	// This comes before the commit, since nothing would look for the file after a crash.
	c.gate.store.RemoveOutput(p.ID)
	return c.RemoveContent(p.ID)
}

func redacted(p Proposal) error {
	return Errorf(CodeWrongState, "the owner has removed the content of %s %s", p.Kind, p.ID)
}
