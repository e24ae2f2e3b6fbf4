package daemon

import (
	"context"
	"sync"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

func (a *agent) status(r *request) (any, error) {
	return proposal(longPoll(a, r, func(ctx context.Context) func() (gate.View, error) { return a.proposer.Wait(ctx, r.id()) }))
}

func (a *agent) progress(r *request) (any, error) {
	seen, offset := gate.State(r.query.Get("seen")), r.offset()
	p, err := longPoll(a, r, func(ctx context.Context) func() (gate.Progress, error) {
		return a.proposer.Progress(ctx, r.id(), seen, offset)
	})
	return progress(p), err
}

// longPoll calls wait, which returns by the end of the request's wait, and then makes the answer.
// A request holds no slot while it waits, and one of a few while its answer is made and sent.
func longPoll[Answer any](a *agent, r *request, wait func(context.Context) func() (Answer, error)) (none Answer, err error) {
	d := r.wait()
	if r.decode(&struct{}{}); r.err != nil {
		return none, r.err
	}
	ctx, cancel := r.within(d)
	defer cancel()
	if d == 0 {
		return wait(ctx)()
	}
	defer a.quota.waiting.Add(-1)
	if limit := a.settings.Limits.Waiters; a.quota.waiting.Add(1) > int64(limit) {
		return none, gate.Errorf(gate.CodeLimit, "this agent has %d calls waiting, which is the limit; ask without waiting", limit)
	}
	a.release()
	r.body = nil
	answer := wait(ctx)
	if err := a.quota.answering.Acquire(r.Context(), 1); err != nil {
		return none, err
	}
	a.release = sync.OnceFunc(func() { a.quota.answering.Release(1) })
	return answer()
}

func (o owner) progress(r *request) (any, error) {
	offset := r.offset()
	ctx, cancel := r.within(r.wait())
	defer cancel()
	if r.err != nil {
		return nil, r.err
	}
	p, err := o.reviewer.Progress(ctx, r.id(), gate.State(r.query.Get("seen")), offset)
	return progress(p), err
}

func progress(p gate.Progress) api.Progress {
	return api.Progress{
		Proposal: api.NewProposal(p.View), WaitingFor: p.WaitingFor, Output: string(p.Output), Offset: p.Offset, Done: p.Done,
	}
}
