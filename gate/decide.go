package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// MaxReasonBytes is the longest reason for a rejection.
const MaxReasonBytes = maxMessage

// Target is what a decision is about: a proposal, and the exact payload that the owner saw.
type Target struct {
	// ID may be a unique prefix.
	ID     string
	Digest string
}

// subject is a Target as it was found before the transaction.
type subject struct {
	Proposal
	kind Kind
}

func (r *Reviewer) subject(t Target) (s subject, err error) {
	if !IsDigest(t.Digest) {
		return s, Errorf(CodeInvalid, "a decision names the whole digest: 64 lower-case hex digits")
	}
	if s.Proposal, err = r.find(t.ID); err != nil {
		return s, err
	}
	if err := r.mayRelay(s.Proposal); err != nil {
		return s, err
	}
	if s.Payload.Digest != t.Digest {
		return s, otherDigest(s.Proposal)
	}
	s.kind, err = r.gate.kind(s.Kind)
	return s, err
}

// confirm reads the subject again inside the transaction, where its state, deadline and digest count.
func (c *change) confirm(s subject) (Proposal, error) {
	p, err := c.current(s.Proposal)
	if err == nil && p.Payload.Digest != s.Payload.Digest {
		err = otherDigest(p)
	}
	return p, err
}

func otherDigest(p Proposal) error {
	return Errorf(CodeConflict, "that is not the digest of %s; read it again with `aactl show %s`", p.ID, p.ID)
}

// decide commits steps together.
func (r *Reviewer) decide(s subject, steps ...step) (View, error) {
	var p Proposal
	err := r.gate.update(func(c *change) (err error) {
		p, err = r.take(c, s, steps)
		return err
	})
	return r.gate.view(p, err)
}

func (r *Reviewer) take(c *change, s subject, steps []step) (Proposal, error) {
	p, err := c.confirm(s)
	for i := 0; err == nil && i < len(steps); i++ {
		steps[i].by = r.actor
		err = c.step(&p, steps[i])
	}
	return p, err
}

// Approve says yes to exactly the payload that t names.
func (r *Reviewer) Approve(ctx context.Context, t Target) (View, error) { return r.Choose(ctx, t, "") }

// Choose approves one of a question's options. For anything but a question, option is empty.
func (r *Reviewer) Choose(ctx context.Context, t Target, option string) (View, error) {
	s, err := r.subject(t)
	if err != nil {
		return View{}, err
	}
	payload, err := r.gate.attachment(s.Payload)
	if err != nil {
		return View{}, err
	}
	return r.approve(ctx, s, payload, option)
}

// approve commits the steps before, and the approval of payload, together.
func (r *Reviewer) approve(ctx context.Context, s subject, payload []byte, option string, before ...step) (View, error) {
	if err := s.offers(payload, option); err != nil {
		return View{}, err
	}
	trigger := s.kind.Traits().Trigger
	steps := append(before, step{event: EventApproved, to: Approved, detail: option, set: func(next *Proposal, _ Stored) {
		next.Expirable, next.Choice = trigger == OnExport, option
	}})
	if trigger != OnApproval {
		return r.decide(s, steps...)
	}
	return r.gate.view(r.gate.claimAndCarry(ctx, s.kind.(Effect), payload, func(c *change) (Proposal, error) {
		return r.take(c, s, append(steps, step{event: EventClaimed, to: Running}))
	}))
}

// offers refuses a bare yes to a question, and an option that was not offered.
func (s subject) offers(payload []byte, option string) (err error) {
	var options []string
	if chooser, ok := s.kind.(Chooser); ok {
		options, err = chooser.Options(payload)
	}
	switch {
	case err != nil, slices.Contains(options, option), option == "" && options == nil:
		return err
	case options == nil:
		return Errorf(CodeInvalid, "%s is not a question; answer it with `aactl approve %[1]s`", s.ID)
	}
	return Errorf(CodeInvalid, "%s is a question; answer it with `aactl choose %[1]s --option ID`, where ID is one of %q", s.ID, options)
}

// Reject says no. The agent is told the reason.
func (r *Reviewer) Reject(t Target, reason string) (View, error) {
	if reason = strings.TrimSpace(reason); len(reason) > MaxReasonBytes {
		return View{}, Errorf(CodeLimit, "the reason is longer than %d bytes", MaxReasonBytes)
	}
	s, err := r.subject(t)
	if err != nil {
		return View{}, err
	}
	return r.decide(s, step{event: EventRejected, to: Rejected, detail: reason, set: func(next *Proposal, _ Stored) {
		next.Reason = reason
	}})
}

// Revoke takes back an approval that has not been claimed.
func (r *Reviewer) Revoke(_ context.Context, t Target) (View, error) {
	s, err := r.restingSubject(t, EventRevoked)
	if err != nil {
		return View{}, err
	}
	return r.decide(s, step{event: EventRevoked, to: Revoked})
}

// Renew reopens an expired proposal with a fresh deadline. It needs a new approval.
func (r *Reviewer) Renew(_ context.Context, t Target) (View, error) {
	s, err := r.restingSubject(t, EventRenewed)
	if err != nil {
		return View{}, err
	}
	return r.decide(s, step{event: EventRenewed, to: Pending, set: func(next *Proposal, _ Stored) {
		next.Expires, next.Code, next.Message = next.Updated.Add(r.gate.policy.Load().TTL), "", ""
	}})
}

// restingSubject finds a subject of a kind whose approval rests until it is exported.
func (r *Reviewer) restingSubject(t Target, event EventType) (subject, error) {
	s, err := r.subject(t)
	if err == nil && s.kind.Traits().Trigger != OnExport {
		err = Errorf(CodeWrongState, "%s is a %s, which cannot be %s", s.ID, s.Kind, event)
	}
	return s, err
}

// Reconcile settles an unknown outcome if the effect stands exactly as approved. It repairs nothing.
func (r *Reviewer) Reconcile(ctx context.Context, t Target) (View, error) {
	s, err := r.subject(t)
	if err != nil {
		return View{}, err
	}
	effect, ok := s.kind.(Effect)
	if !ok || s.State != Unknown {
		return View{}, Errorf(CodeWrongState, "%s %s is %s; only an unknown outcome can be reconciled", s.Kind, s.ID, s.State)
	}
	payload, err := r.gate.attachment(s.Payload)
	if err != nil {
		return View{}, err
	}
	if err := effect.Verify(ctx, s.ID, payload); err != nil {
		message := fmt.Sprintf("%s stays unknown: %v; look for yourself, and close it with `aactl abandon %s`", s.ID, err, s.ID)
		return View{}, &Error{Code: CodeConflict, Message: message, Logged: s.ID + " stays unknown"}
	}
	return r.decide(s, step{event: EventReconciled, to: s.kind.Traits().Done, set: func(next *Proposal, _ Stored) {
		next.Verified, next.Code, next.Message = true, "", ""
	}})
}

// Abandon closes an unknown outcome for good.
func (r *Reviewer) Abandon(_ context.Context, t Target) (View, error) {
	s, err := r.subject(t)
	if err != nil {
		return View{}, err
	}
	return r.decide(s, step{event: EventAbandoned, to: Abandoned})
}
