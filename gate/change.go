package gate

import (
	"fmt"
	"strings"
	"time"
)

// Lengths, in bytes, of the free text that the gate keeps beside a payload.
const (
	maxTitle   = 240
	maxMessage = 2000
)

// change is one transaction, and what to announce once it has committed.
type change struct {
	Tx
	gate *Gate
	now  time.Time
	head Head
	// moved holds each proposal as this change leaves it.
	moved []Proposal
}

// update runs f in a transaction and then wakes whoever waits for what it did.
func (g *Gate) update(f func(*change) error) error {
	c := &change{gate: g}
	err := g.store.Update(func(tx Tx) error {
		// The clock is read here, so that time spent in the queue counts against a deadline.
		c.Tx, c.now = tx, now()
		return f(c)
	})
	if err != nil || c.head.Seq == 0 {
		return err
	}
	for _, p := range c.moved {
		if p.Expirable {
			g.alarm.bringForward(p.Expires)
		}
	}
	g.news.publish(c.moved)
	return nil
}

// step describes one transition.
type step struct {
	event  EventType
	by     Actor
	to     State
	detail string
	// attach is stored with the event, and set is told its name.
	attach []byte
	set    func(next *Proposal, attached Stored)
	// key is the request key of a new proposal.
	key string
}

// step moves p and logs it. It is the only place where a proposal is written.
func (c *change) step(p *Proposal, s step) error {
	if err := allow(*p, s.event, s.by.Role, s.to); err != nil {
		return err
	}
	if err := c.vouch(*p, s.by); err != nil {
		return err
	}
	seq, err := c.nextSeq()
	if err != nil {
		return err
	}
	var attached Stored
	if s.attach != nil {
		attached = Stored{Event: seq, Digest: Digest(s.attach)}
	}

	next := *p
	next.State, next.Updated, next.LastEvent = s.to, c.now, seq
	next.Expirable = s.to == Pending
	// The flag tells how the proposal was decided, so it stays once that is past.
	next.Cooperative = c.gate.roster.cooperative() || p.Cooperative && p.State != Pending
	if s.set != nil {
		s.set(&next, attached)
	}
	next.Title, next.Message = clip(next.Title, maxTitle), clip(next.Message, maxMessage)

	if p.State == "" {
		err = c.Insert(next, s.key)
	} else {
		err = c.Swap(*p, next)
	}
	if err != nil {
		return err
	}
	follows := p.LastEvent
	*p = next
	if n := len(c.moved); n > 0 && c.moved[n-1].ID == p.ID {
		c.moved = c.moved[:n-1]
	}
	c.moved = append(c.moved, next)
	return c.record(Event{
		Type: s.event, Actor: s.by, Agent: p.Agent, ProposalID: p.ID, Kind: p.Kind, Title: p.Title, State: p.State,
		Digest: p.Payload.Digest, Detail: s.detail, Attached: attached.Digest, Seal: p.Seal(),
	}, follows, s.attach)
}

// vouch refuses to build on a stored proposal that its last event does not seal, since the step
// would seal the forgery. The daemon's own steps only ever close a proposal, and must not get stuck.
func (c *change) vouch(p Proposal, by Actor) error {
	if p.State == "" || by.Role == RoleDaemon {
		return nil
	}
	last, err := eventAt(c, p.LastEvent)
	if err == nil && (last == nil || last.Seal != p.Seal()) {
		err = fmt.Errorf("%s %s is not stored as the log left it; the owner should run `aactl log --verify`", p.Kind, p.ID)
	}
	return err
}

// record adds e to the hash chain.
func (c *change) record(e Event, follows int64, attach []byte) error {
	seq, err := c.nextSeq()
	if err != nil {
		return err
	}
	e.Seq, e.Time, e.Cooperative, e.Detail = seq, c.now, c.gate.roster.cooperative(), clip(e.Detail, maxMessage)
	e.Hash = e.Sum(c.head.Hash)
	c.head = Head{Seq: e.Seq, Hash: e.Hash}
	return c.Append(e, follows, attach)
}

func (c *change) nextSeq() (seq int64, err error) {
	if c.head.Seq == 0 {
		c.head, err = c.Head()
	}
	return c.head.Seq + 1, err
}

// current reads p again, and first records its expiry if that is due. A refusal that follows
// undoes the record, which the sweeper then makes.
func (c *change) current(p Proposal) (Proposal, error) {
	p, err := c.Proposal(p.ID)
	if err == nil && p.overdue(c.now) {
		err = c.expire(&p)
	}
	return p, err
}

// clip makes s valid UTF-8, so that it survives JSON unchanged, of at most limit bytes.
func clip(s string, limit int) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len("…")], "") + "…"
}
