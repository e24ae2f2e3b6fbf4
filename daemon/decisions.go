package daemon

import (
	"context"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

type verb func(context.Context, gate.Target) (gate.View, error)

// decide serves a decision that takes a digest and nothing else.
func decide(r *request, apply verb) (any, error) {
	var in api.Decision
	if r.decode(&in); r.err != nil {
		return nil, r.err
	}
	return proposal(apply(r.Context(), gate.Target{ID: r.id(), Digest: in.Digest}))
}

func (o owner) revoke(r *request) (any, error)  { return decide(r, o.reviewer.Revoke) }
func (o owner) renew(r *request) (any, error)   { return decide(r, o.reviewer.Renew) }
func (o owner) export(r *request) (any, error)  { return decide(r, o.reviewer.Export) }
func (o owner) cancel(r *request) (any, error)  { return decide(r, o.reviewer.Cancel) }
func (o owner) abandon(r *request) (any, error) { return decide(r, o.reviewer.Abandon) }
func (o owner) undo(r *request) (any, error)    { return decide(r, o.reviewer.Undo) }
func (o owner) redact(r *request) (any, error)  { return decide(r, o.reviewer.Redact) }

func (o owner) approve(r *request) (any, error) { return decide(r, o.untilOver(r, o.reviewer.Approve)) }

// untilOver makes an approval of a plan answer once its call is over, or after the request's wait if it gives one.
func (o owner) untilOver(r *request, approve verb) verb {
	wait := r.wait()
	return func(ctx context.Context, t gate.Target) (gate.View, error) {
		v, err := approve(ctx, t)
		if err != nil || !v.Queued || r.query.Has("wait") && wait == 0 {
			return v, err
		}
		if wait > 0 {
			var cancel func()
			ctx, cancel = r.within(wait)
			defer cancel()
		}
		return o.reviewer.Wait(ctx, v.ID)
	}
}

func (o owner) reconcile(r *request) (any, error) {
	var in api.Reconciliation
	if r.decode(&in); r.err != nil {
		return nil, r.err
	}
	return proposal(o.reviewer.Reconcile(r.Context(), gate.Target{ID: r.id(), Digest: in.Digest}, in.As))
}

func (o owner) prune(r *request) (any, error) {
	var in api.Prune
	r.decode(&in)
	if r.require(!in.Before.IsZero(), "before"); r.err != nil {
		return nil, r.err
	}
	n, err := o.reviewer.Prune(r.Context(), in.Before)
	return api.Pruned{Proposals: n}, err
}

func (o owner) reject(r *request) (any, error) {
	var in api.Rejection
	if r.decode(&in); r.err != nil {
		return nil, r.err
	}
	return proposal(o.reviewer.Reject(gate.Target{ID: r.id(), Digest: in.Digest}, in.Reason))
}

func (o owner) preview(r *request) (any, error) {
	var in api.Edit
	if r.decode(&in); r.err != nil {
		return nil, r.err
	}
	return review(o.reviewer.Preview(r.Context(), gate.Target{ID: r.id(), Digest: in.Digest}, in.Content))
}

func (o owner) edit(r *request) (any, error) {
	var in api.Edit
	edit := o.untilOver(r, func(ctx context.Context, t gate.Target) (gate.View, error) {
		return o.reviewer.Edit(ctx, t, in.Content, in.Expect)
	})
	if r.decode(&in); r.err != nil {
		return nil, r.err
	}
	return proposal(edit(r.Context(), gate.Target{ID: r.id(), Digest: in.Digest}))
}
