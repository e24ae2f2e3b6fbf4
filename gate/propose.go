package gate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
)

const (
	// MaxKeyBytes is the longest request key.
	MaxKeyBytes = 256
	// MaxNoteBytes is the longest note.
	MaxNoteBytes = maxMessage
)

// Submission is an agent's request for a proposal.
type Submission struct {
	Kind    KindName
	Request []byte
	// Canonical, if set, is the request in a spelling that all requests with the same meaning share.
	Canonical []byte
	// Key makes a retry safe. It may be empty.
	Key    string
	Origin Origin
	// Note is the agent's reason. It is shown to the owner, and is no part of the request.
	Note string
	// Input, unless nil, is for a kind that is a Holder. A repeat leaves it unread.
	Input io.Reader
	// Spend comes with an undo. It charges the agent for the calls of a batch, whose number only the draft finds out.
	Spend func(calls int) error
}

// Digests returns the Request and the Repeat of the proposal that s asks for.
func (s Submission) Digests(traits Traits) (request, repeat string) {
	request = sum(string(s.Kind), Digest(s.Request))
	if repeat = request; s.Canonical != nil {
		repeat = sum(string(s.Kind), Digest(s.Canonical))
	}
	if traits.PerProject && s.Origin.Project != "" {
		repeat = sum(repeat, s.Origin.Project)
	}
	return request, repeat
}

func (s Submission) check() error {
	switch {
	case len(s.Key) > MaxKeyBytes:
		return Errorf(CodeInvalid, "requestKey is longer than %d bytes", MaxKeyBytes)
	case len(s.Note) > MaxNoteBytes:
		return Errorf(CodeLimit, "approval_note has %d bytes and the limit is %d", len(s.Note), MaxNoteBytes)
	}
	return s.Origin.check()
}

// Propose submits a request, or returns the proposal that it retries or repeats.
func (a *Proposer) Propose(ctx context.Context, s Submission) (View, error) {
	kind, err := a.gate.kind(s.Kind)
	if err := cmp.Or(err, s.check()); err != nil {
		return View{}, err
	}
	traits := kind.Traits()
	p := Proposal{ID: newID(), Kind: s.Kind, AgentID: a.agent.ID, Agent: a.agent.Name, Origin: s.Origin}
	p.Request, p.Repeat = s.Digests(traits)
	// submit runs create unless an earlier proposal answers for this one.
	submit := func(create func(*change) error) error {
		return a.update(func(c *change) error {
			earlier, err := c.earlier(p, s.Key, traits)
			if errors.Is(err, ErrAbsent) {
				return create(c)
			}
			p = earlier.At(c.now)
			return err
		})
	}
	if traits.Trigger == OnApproval {
		// Such a draft asks the destination, which a repeat or a refusal should not have to wait for.
		if err := submit(func(c *change) error { return c.checkLimits(p) }); err != nil || p.State != "" {
			return a.gate.view(p, err)
		}
	}

	// A refusal waits until we know that this is no retry: the rules may have changed since the first try.
	draft, done, refusal := a.draft(ctx, kind, p.ID, s)
	defer done()
	refusal = cmp.Or(refusal, draft.Checks.Err())
	// If a racing plan takes a grant's last use, all of this is rolled back, and the next grant is tried.
	for fresh, gone := p, []*loadedGrant(nil); ; p = fresh {
		grant := a.gate.matching(p, draft, gone)
		err := submit(func(c *change) error {
			if refusal != nil {
				return refusal
			}
			if err := c.create(&p, a.actor(), s, draft); err != nil || grant == nil {
				return err
			}
			return c.use(grant, grant.used+1, &p, draft.Payload)
		})
		if !errors.Is(err, errGrantGone) {
			return a.gate.view(p, err)
		}
		gone = append(gone, grant)
	}
}

func (c *change) create(p *Proposal, by Actor, s Submission, draft Draft) error {
	attached, err := c.takeUploads(p.AgentID, draft.Attachments)
	if err != nil {
		return err
	}
	p.Charge = recordBytes + int64(len(draft.Payload)+len(s.Note)+len(s.Key)+len(s.Origin.Detail())) + attached
	if s.Input != nil {
		p.Charge += c.gate.policy.Load().Kinds[p.Kind].(Holder).Held(draft.Payload)
	}
	if err := c.checkLimits(*p); err != nil {
		return err
	}
	return c.open(p, by, s, draft)
}

// open stores a new proposal.
func (c *change) open(p *Proposal, by Actor, s Submission, draft Draft) error {
	err := c.step(p, step{
		event: EventProposed, by: by, to: Pending, detail: s.Origin.Detail(), store: draft.Payload, attachments: draft.Attachments, key: s.Key,
		set: func(next *Proposal, payload Stored) {
			next.Seq, next.Payload, next.Original, next.Title = payload.Event, payload, payload, draft.Title
			next.Created, next.Expires = c.now, c.now.Add(cmp.Or(draft.TTL, c.gate.policy.Load().TTL))
		},
	})
	if err != nil || strings.TrimSpace(s.Note) == "" {
		return err
	}
	noted := about(*p, EventNoted, by)
	noted.Attached = Digest([]byte(s.Note))
	return c.record(noted, []byte(s.Note))
}
