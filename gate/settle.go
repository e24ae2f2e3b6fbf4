package gate

import (
	"context"
	"errors"
	"fmt"
)

// ErrNoReadBack is how Effect.Verify says that this effect cannot be checked at all.
var ErrNoReadBack = errors.New("no read-back is configured")

// ErrNoEffect is how Effect.Verify says that it has read the destination back, and no part of the effect is there.
var ErrNoEffect = errors.New("the destination was read back, and is as it was before")

// CodeNoEffect marks a call that was sent, and was later found to have changed nothing.
const CodeNoEffect Code = "no_effect"

// Settler is implemented by a kind whose effect can have several parts.
type Settler interface {
	// Settle returns the outcome of the whole, given that of the part that is running or unknown.
	Settle(payload Payload, part Outcome) (Outcome, error)
}

func settle(kind Kind, payload Payload, part Outcome) (Outcome, error) {
	if settler, ok := kind.(Settler); ok {
		return settler.Settle(payload, part)
	}
	return part, nil
}

// Reconcile settles an unknown outcome, and repairs nothing. With as empty it does so only if the
// effect stands exactly as approved, or is known to be absent. Otherwise as is the owner's word on one that cannot be read back.
func (r *Reviewer) Reconcile(ctx context.Context, t Target, as State) (View, error) {
	s, err := r.subject(t)
	if err != nil {
		return View{}, err
	}
	effect, ok := s.kind.(Effect)
	if !ok || s.State != Unknown {
		return View{}, Errorf(CodeWrongState, "%s %s is %s; only an unknown outcome can be reconciled", s.Kind, s.ID, s.State)
	}
	payload, err := r.gate.payload(s.Proposal)
	if err != nil {
		return View{}, err
	}
	done, err := s.kind.Traits().Done, effect.Verify(ctx, s.ID, payload)
	o, detail := Outcome{State: done, Verified: true}, ""
	switch unreadable := errors.Is(err, ErrNoReadBack); {
	case as != "" && !unreadable:
		return View{}, Errorf(CodeInvalid, "%s can be read back, so it needs nobody's word; run `aactl reconcile %[1]s` without --as", s.ID)
	case as != "" && as != done && as != Failed:
		return View{}, Errorf(CodeInvalid, "an outcome is either %s or %s", done, Failed)
	case as != "":
		o, detail = Outcome{State: as, Code: CodeOwnersWord, Message: "this outcome is the owner's word, and the gate has not checked it"}, "the owner's word: "+string(as)
	case unreadable:
		return View{}, s.staysUnknown(err, "look for yourself, then run `aactl reconcile "+s.ID+" --as "+string(done)+"` or `--as failed`")
	case errors.Is(err, ErrNoEffect):
		o, detail = Outcome{State: Failed, Verified: true, Code: CodeNoEffect, Message: err.Error()}, string(CodeNoEffect)
	case err != nil:
		return View{}, s.staysUnknown(err, "look for yourself, and close it with `aactl abandon "+s.ID+"`")
	}
	if o, err = settle(s.kind, payload, o); err != nil {
		return View{}, err
	}
	return r.decide(s, o.step(EventReconciled, r.actor, detail))
}

// CodeOwnersWord marks an outcome that the owner stated and the gate could not check.
const CodeOwnersWord Code = "owners_word"

func (s subject) staysUnknown(cause error, advice string) error {
	return &Error{Code: CodeConflict, Message: fmt.Sprintf("%s stays unknown: %v; %s", s.ID, cause, advice), Logged: s.ID + " stays unknown"}
}

// Abandon closes an unknown outcome for good.
func (r *Reviewer) Abandon(_ context.Context, t Target) (View, error) {
	s, err := r.subject(t)
	if err != nil {
		return View{}, err
	}
	return r.decide(s, step{event: EventAbandoned, to: Abandoned})
}
