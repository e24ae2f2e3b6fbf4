package gate

import (
	"context"
	"errors"
)

const maxEarlier = 10

// Drifter is implemented by a kind whose payload was drawn up against a value that can move.
type Drifter interface {
	// Drift returns nil if that value still stands, and a refusal with CodeDrift if it has moved. It changes nothing.
	Drift(ctx context.Context, payload []byte) error
}

// CodeDrift marks a proposal whose target is no longer as it was proposed against.
const CodeDrift Code = "drift"

// History is what came before a proposal. It informs a decision, and is no part of one.
type History struct {
	// Earlier holds the agent's last proposals of the very same request, newest first.
	Earlier Page
	// Previous is the agent's last document with the same title, and PreviousSource its payload.
	Previous       *View
	PreviousSource []byte
}

// History returns what the same agent proposed before.
func (r *Reviewer) History(prefix string) (h History, err error) {
	p, err := r.find(prefix)
	if err != nil {
		return h, err
	}
	if p.Kind != "document" {
		h.Earlier, err = r.gate.page(Query{AgentID: p.AgentID, Request: p.Request, Before: p.Seq(), Limit: maxEarlier})
		return h, err
	}
	previous, err := r.gate.store.Namesake(p)
	if errors.Is(err, ErrAbsent) {
		return h, nil
	} else if err != nil {
		return h, err
	}
	v, err := r.gate.present(previous.At(now()), nil)
	if err == nil {
		h.Previous = &v
		h.PreviousSource, err = r.gate.attachment(previous.Payload)
	}
	return h, err
}

// Drift asks a pending proposal's destination whether it has moved. If so, or if it cannot tell, it returns why.
func (r *Reviewer) Drift(ctx context.Context, prefix string) (why *Error, err error) {
	p, err := r.find(prefix)
	drifter, ok := r.gate.policy.Load().Kinds[p.Kind].(Drifter)
	if err != nil || !ok || p.State != Pending {
		return nil, err
	}
	payload, err := r.gate.attachment(p.Payload)
	if err != nil {
		return nil, err
	}
	if moved := drifter.Drift(ctx, payload); moved != nil {
		why = Refusal(moved)
	}
	return why, nil
}
