package gate

import (
	"cmp"
	"errors"
	"time"
)

// maxAliases bounds the keys of one proposal, which stops an agent that repeats itself in a loop.
const maxAliases = 1000

// earlier returns the proposal that answers for p, or ErrAbsent if p is new.
func (c *change) earlier(p Proposal, key string, traits Traits) (Proposal, error) {
	if key != "" {
		keyed, err := c.Keyed(p.AgentID, p.Origin.Project, key)
		if err == nil && keyed.Repeat != p.Repeat {
			err = Errorf(CodeConflict, "this requestKey was used for other content, in %s; send changed content under a new key", keyed.ID)
		}
		if !errors.Is(err, ErrAbsent) {
			return keyed, err
		}
	}
	latest, err := c.Latest(p.AgentID, p.Repeat)
	if err == nil {
		err = c.answersRepeats(latest.At(c.now), traits)
	}
	if err != nil || key == "" || latest.Redacted {
		return latest, err
	}
	charge := int64(len(p.Origin.Project) + len(key))
	used, err := c.Usage(p.AgentID)
	if err := cmp.Or(err, c.gate.checkQuota(p.Agent, used, charge)); err != nil {
		return latest, err
	}
	n, err := c.Alias(latest, p.Origin.Project, key, charge)
	if err == nil && n > maxAliases {
		err = Errorf(CodeLimit, "this request was repeated %d times; stop, and ask for the status of %s", maxAliases, latest.ID)
	}
	return latest, err
}

// answersRepeats returns nil if a repeat of p's request gets p, and ErrAbsent if it is a new proposal.
// A repeat gets p while that is open, and for one lifetime after the owner turned it down as it was sent.
func (c *change) answersRepeats(p Proposal, traits Traits) error {
	switch {
	case p.Redacted && p.State == Expired:
		// It can no longer be renewed, so asking anew is the only way left.
		return ErrAbsent
	case traits.Unique || !p.Closed():
		return nil
	}
	events, err := c.Events(EventQuery{ProposalID: p.ID, Limit: MaxEvents})
	var opened, turnedDown time.Time
	for _, e := range events {
		switch {
		case e.Type == EventProposed || e.Type == EventRenewed:
			opened = e.Time
		case e.State == Rejected || e.State == Revoked || e.State == Abandoned:
			turnedDown = p.Updated // A redaction leaves this as it was.
		case e.Type == EventEdited && p.Edited() && p.Asker == "":
			turnedDown = e.Time
		}
	}
	if err == nil && c.now.Sub(turnedDown) >= p.Expires.Sub(opened) {
		return ErrAbsent
	}
	return err
}
