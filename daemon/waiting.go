package daemon

import (
	"context"
	"sync"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// answer makes a handler's answer. It is apart from the wait, so that waiters keep small stacks and can take turns.
type answer func() (any, error)

func (a *agent) status(r *request) (any, error) {
	return a.longPoll(r, func(ctx context.Context) answer {
		view := a.proposer.Wait(ctx, r.id())
		return func() (any, error) { return proposal(view()) }
	})
}

func (a *agent) progress(r *request) (any, error) {
	seen, offset := gate.State(r.query.Get("seen")), r.offset()
	return a.longPoll(r, func(ctx context.Context) answer {
		now := a.proposer.Progress(ctx, r.id(), seen, offset)
		return func() (any, error) { return progress(now()) }
	})
}

// longPoll calls wait, which returns by the end of the request's wait, and then makes the answer.
// A request holds no slot while it waits, and one of a few while its answer is made and sent.
func (a *agent) longPoll(r *request, wait func(context.Context) answer) (any, error) {
	d := r.wait()
	if r.decode(&struct{}{}); r.err != nil {
		return nil, r.err
	}
	ctx, cancel := r.within(d)
	defer cancel()
	if d == 0 {
		return wait(ctx)()
	}
	defer a.quota.waiting.Add(-1)
	if limit := a.settings.Limits.Waiters; a.quota.waiting.Add(1) > int64(limit) {
		return nil, gate.Errorf(gate.CodeLimit, "this agent has %d calls waiting, which is the limit; ask without waiting", limit)
	}
	a.release()
	r.body = nil
	finish := wait(ctx)
	if err := a.quota.answering.Acquire(r.Context(), 1); err != nil {
		return nil, err
	}
	a.release = sync.OnceFunc(func() { a.quota.answering.Release(1) })
	return finish()
}

func (o owner) progress(r *request) (any, error) {
	offset := r.offset()
	ctx, cancel := r.within(r.wait())
	defer cancel()
	if r.err != nil {
		return nil, r.err
	}
	return progress(o.reviewer.Progress(ctx, r.id(), gate.State(r.query.Get("seen")), offset))
}

func progress(p gate.Progress, err error) (any, error) {
	return api.Progress{
		Proposal: api.NewProposal(p.View), WaitingFor: p.WaitingFor, Output: string(p.Output), Offset: p.Offset, Done: p.Done,
	}, err
}
