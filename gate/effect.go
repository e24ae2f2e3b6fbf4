package gate

import (
	"context"
	"fmt"
	"time"
)

// carried is an effect's recorded result.
type carried struct {
	proposal Proposal
	err      error
}

// claimAndCarry commits claim, which must leave its proposal running, and only then carries the
// payload out. The effect outlives ctx: a caller that hangs up merely misses the result.
func (g *Gate) claimAndCarry(ctx context.Context, effect Effect, payload []byte, claim func(*change) (Proposal, error)) (Proposal, error) {
	g.working.RLock()
	var p Proposal
	err := g.update(func(c *change) (err error) {
		if g.open.Err() != nil {
			return Errorf(CodeUnavailable, "the daemon is stopping; try again when it is back")
		}
		p, err = claim(c)
		return err
	})
	if err != nil {
		g.working.RUnlock()
		return Proposal{}, err
	}

	done := make(chan carried, 1)
	go func() {
		defer g.working.RUnlock()
		g.finish(p, effect.Carry(context.WithoutCancel(ctx), p.ID, payload), done)
	}()
	select {
	case result := <-done:
		return result.proposal, result.err
	case <-ctx.Done():
		return p, nil
	}
}

// finish records an outcome and reports the first attempt on done. While the store fails it
// keeps trying to record, never to carry out; if the daemon stops first, the next start says unknown.
func (g *Gate) finish(running Proposal, outcome Outcome, done chan<- carried) {
	record := func() (p Proposal, err error) {
		err = g.update(func(c *change) error {
			p = running
			return c.conclude(&p, outcome)
		})
		if err != nil {
			err = fmt.Errorf("%s %s was attempted, but its outcome is not recorded yet: %w", p.Kind, p.ID, err)
		}
		return p, err
	}
	p, err := record()
	done <- carried{p, err}
	if err != nil {
		g.log.Error("cannot record an outcome", "error", err)
	}
	for err != nil && g.open.Err() == nil {
		time.Sleep(retryDelay)
		_, err = record()
	}
}

func (c *change) conclude(p *Proposal, o Outcome) error {
	// The event that ends a run is named after the state that it ends in.
	return c.step(p, step{
		event: EventType(o.State), by: c.gate.daemon(), to: o.State, detail: string(o.Code), attach: o.Evidence,
		set: func(next *Proposal, evidence Stored) {
			next.Code, next.Message, next.Verified, next.Evidence = o.Code, o.Message, o.Verified, evidence
		},
	})
}
