package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Undo implements gate.Undoer.
func (k Kind) Undo(ctx context.Context, id string, stored gate.Payload) (gate.Draft, error) {
	u, done, err := k.open(stored)
	if err != nil {
		return gate.Draft{}, err
	}
	return u.finish(u.reverse(ctx, payload{Undoes: id, ByOwner: true}, done, stored, gate.Own{Upload: stored.Open}))
}

// draftUndo is Undo for an agent, who can name only its own plans.
func (u *Upstream) draftUndo(ctx context.Context, p payload, own gate.Own) (gate.Draft, error) {
	earlier, stored, err := own.Proposal(p.Undoes)
	if err != nil {
		return gate.Draft{}, err
	}
	done, err := parse(stored)
	if err != nil || earlier.Kind != api.KindPlan || done.Upstream != u.Name {
		return gate.Draft{}, gate.Errorf(gate.CodeInvalid, "%s is not a plan of upstream %s", p.Undoes, u.Name)
	}
	if err := own.Spend(len(done.Calls)); err != nil {
		return gate.Draft{}, err
	}
	return u.finish(u.reverse(ctx, p, done, stored, own))
}

// CanUndo reports whether any tool has an undo.
func (r *Recipe) CanUndo() bool {
	for tool, w := range r.Write {
		if w.Undo != nil && r.Mode(tool) == ModePlan {
			return true
		}
	}
	return false
}

func (u *Upstream) hasUndo(p payload) bool {
	return u != nil && u.write(p.Tool).Undo != nil && p.After != nil
}

// undoable reports whether a plan has stopped, with an applied call that has an undo.
func (u *Upstream) undoable(p payload, state gate.State, outcomes []api.CallOutcome) bool {
	if p.Calls == nil {
		return state == gate.Applied && u.hasUndo(p)
	}
	return state != gate.Running && slices.ContainsFunc(outcomes, func(o api.CallOutcome) bool {
		return o.State == api.CallApplied && u.hasUndo(p.Calls[o.Call-1])
	})
}

// reverse completes p as the undo of done: for a batch, of the calls that applied, in reverse order.
func (u *Upstream) reverse(ctx context.Context, p, done payload, stored gate.Payload, own gate.Own) (drafted, error) {
	outcomes, err := done.outcomes(stored)
	applied := slices.ContainsFunc(outcomes, func(o api.CallOutcome) bool { return o.State == api.CallApplied })
	switch {
	case err != nil:
		return drafted{}, err
	case stored.State != gate.Applied && (!applied || stored.State == gate.Running):
		return drafted{}, gate.Errorf(gate.CodeWrongState, "plan %s is %s; only an applied plan can be undone, or a batch that stopped after some of its calls had applied", p.Undoes, stored.State)
	case done.Calls == nil:
		return u.reverseCall(ctx, p, done, own)
	}
	b, err := u.newBatch(ctx, p)
	for i := len(outcomes) - 1; i >= 0 && err == nil; i-- {
		why := "its outcome is unknown"
		switch outcomes[i].State {
		case api.CallApplied:
			call, refused := b.upstream.reverseCall(ctx, payload{number: len(b.Calls) + 1}, done.Calls[i], own)
			if refused == nil {
				err = b.add(call)
				continue
			}
			// What may pass in a moment must not leave a call out for good.
			if why = refused.Error(); slices.Contains([]gate.Code{gate.CodeUnavailable, gate.CodeLimit}, gate.Refusal(refused).Code) {
				err = done.Calls[i].named(refused)
			}
		case api.CallUnknown:
		default:
			continue
		}
		b.NotUndone = slices.Insert(b.NotUndone, 0, fmt.Sprintf("call %d (%.200s): %.1000s", i+1, done.Calls[i].label(), why))
	}
	if err == nil && b.Calls == nil {
		err = quoting(gate.CodeInvalid, "no call of plan "+p.Undoes+" can be undone", "%.1500s", strings.Join(b.NotUndone, "; "))
	}
	return b.finish(), err
}

// reverseCall completes p as the call that puts back what done changed, if its value still stands.
func (u *Upstream) reverseCall(ctx context.Context, p, done payload, own gate.Own) (drafted, error) {
	if !u.hasUndo(done) {
		return drafted{}, gate.Errorf(gate.CodeInvalid, "the owner has configured no undo for %s; the opposite change needs a plan of its own", done.Tool)
	}
	err := u.verifyAfter(ctx, done)
	if err != nil {
		return drafted{}, err
	}
	undo := u.write(done.Tool).Undo
	p.Tool = undo.Tool
	if p.Arguments, err = undo.args.json(done.scope()); err != nil {
		return drafted{}, unevaluated(err)
	}
	d, err := u.draftCall(ctx, p, own)
	if err != nil && done.Before.Kind() == 'n' && gate.Refusal(err).Code == gate.CodeInvalid {
		return d, gate.Errorf(gate.CodeInvalid, "there was no value before, and %s cannot put that back; the owner has to remove it", undo.Tool)
	} else if err != nil {
		return d, err
	}
	// Again, since the draft took its own value before a moment later.
	return d, u.verifyAfter(ctx, done)
}
