package gate

// recordBytes is charged for each proposal and upload, for its rows, so that many tiny ones cannot fill the disk.
const recordBytes = 1 << 10

// Usage is how much of its limits an agent uses.
type Usage struct {
	Pending int
	// StoredBytes is the content that the owner has neither approved nor removed.
	StoredBytes int64
}

// checkLimits refuses a new proposal for which its agent has no room.
func (c *change) checkLimits(p Proposal) error {
	limit := c.gate.policy.Load().MaxPending
	used, err := c.Usage(p.AgentID)
	// What is overdue takes no room, even if the sweeper has not come to it, as after a suspend.
	if err == nil && used.Pending >= limit {
		if err = c.expireBatch(); err == nil {
			used, err = c.Usage(p.AgentID)
		}
	}
	switch {
	case err != nil:
		return err
	case used.Pending >= limit:
		return Errorf(CodeLimit, "agent %s has %d pending proposals and the limit is %d; wait until the owner has answered some", p.Agent, used.Pending, limit)
	}
	return c.gate.checkQuota(p.Agent, used, p.Charge)
}

func (g *Gate) checkQuota(agent string, used Usage, more int64) error {
	if limit := g.policy.Load().MaxStoredBytes; more > limit-used.StoredBytes {
		return Errorf(CodeLimit, "agent %s has stored %d bytes that the owner has not approved, and limits.stored_bytes is %d, so there is no room for this; "+
			"withdraw a large plan that is pending, or ask the owner to free some with `aactl prune --before now`", agent, used.StoredBytes, limit)
	}
	return nil
}
