package gate

// The causes that a start can give.
const (
	// CodeInterrupted marks an effect that a crash cut off between its claim and its result.
	CodeInterrupted Code = "interrupted"
	// CodeRestored marks a proposal that was open in a backup, and may have moved on after it.
	CodeRestored Code = "restored"
)

// recoverRunning calls unknown whatever was claimed and has no result.
func (g *Gate) recoverRunning() error {
	interrupted := Outcome{State: Unknown, Code: CodeInterrupted, Message: "the daemon stopped between the claim and the result"}
	return g.drainAll(
		func(r Reader) ([]Proposal, error) { return r.Proposals(Query{State: Running, Limit: sweepBatch}) },
		func(c *change, p *Proposal) error { return c.conclude(p, interrupted) })
}

// recoverRestored closes all that was open in a backup. The copy cannot know what happened after
// it was taken, so nothing in it may be left ready to happen.
func (g *Gate) recoverRestored() error {
	if restored, err := g.store.Restored(); err != nil || !restored {
		return err
	}
	err := g.drainAll(
		func(r Reader) ([]Proposal, error) { return r.Expirable(sweepBatch) },
		func(c *change, p *Proposal) error {
			return c.step(p, step{event: EventExpired, by: g.daemon(), to: Expired, detail: string(CodeRestored), set: func(next *Proposal, _ Stored) {
				next.Code, next.Message = CodeRestored, "it was open in a backup that was restored, and may have been carried out since; check before asking again"
			}})
		})
	if err != nil {
		return err
	}
	return g.update(func(c *change) error {
		if err := c.ClearRestored(); err != nil {
			return err
		}
		return c.record(Event{Type: EventRestored, Actor: g.daemon(), Detail: "the database is a backup; whatever came after it is not in this log"}, 0, nil)
	})
}

// drainAll moves what next returns, a batch to a transaction, until it returns nothing.
func (g *Gate) drainAll(next func(Reader) ([]Proposal, error), move func(*change, *Proposal) error) error {
	for {
		batch, err := next(g.store)
		if err != nil || len(batch) == 0 {
			return err
		}
		err = g.update(func(c *change) (err error) {
			for i := 0; err == nil && i < len(batch); i++ {
				err = move(c, &batch[i])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
}
