package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// CodeCancelled marks a call that the owner stopped.
const CodeCancelled Code = "cancelled"

// ErrCancelled is the cause with which an effect's context ends when the owner cancels it.
var ErrCancelled = errors.New("the owner cancelled it")

var errStopping = Errorf(CodeUnavailable, "the daemon is stopping; try again when it is back")

// run is a proposal from just before its claim until its outcome is stored.
type run struct {
	Proposal
	effect  Effect
	payload Payload
	ctx     context.Context
	cancel  context.CancelCauseFunc
}

// runs holds the effects under way.
type runs struct {
	mu       sync.Mutex
	byID     map[string]*run
	draining bool
	active   sync.WaitGroup
}

// begin counts a run unless the gate is draining.
func (rs *runs) begin() error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.draining {
		return errStopping
	}
	rs.active.Add(1)
	return nil
}

func (rs *runs) isDraining() bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.draining
}

// drain refuses new runs, and returns when those under way have ended.
func (rs *runs) drain() {
	rs.mu.Lock()
	rs.draining = true
	rs.mu.Unlock()
	rs.active.Wait()
}

func (rs *runs) add(r *run) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.byID[r.ID] = r
}

func (rs *runs) end(r *run) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.byID, r.ID)
	rs.active.Done()
}

func (rs *runs) cancel(id string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.byID[id]; r != nil {
		r.cancel(ErrCancelled)
	}
}

// claim moves exactly this version of an approved proposal to running, durably, if admit allows it.
// The caller must then execute the run, once.
func (g *Gate) claim(approved Proposal, payload Payload, by Actor, admit func() error) (*run, error) {
	if err := g.runs.begin(); err != nil {
		return nil, err
	}
	r := &run{payload: payload}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	err := g.update(func(c *change) (err error) {
		r.Proposal, err = c.current(approved)
		if err := cmp.Or(err, admit()); err != nil {
			return err
		}
		// The payload was read and checked outside the transaction, so it must be of this version.
		if r.LastEvent != approved.LastEvent {
			return Errorf(CodeWrongState, "%s %s changed meanwhile", r.Kind, r.ID)
		}
		// The config in force now decides, however long the proposal has waited.
		r.effect = g.policy.Load().Kinds[r.Kind].(Effect)
		c.AfterCommit(func() { g.runs.add(r) })
		return c.step(&r.Proposal, step{event: EventClaimed, by: by, to: Running})
	})
	if err != nil {
		g.runs.active.Done()
		return nil, err
	}
	return r, nil
}

// execute carries a claimed proposal out and stores the outcome. It reports the first attempt to store
// that, and while the store fails it keeps trying. If the daemon stops first, the next start says unknown.
func (g *Gate) execute(r *run, report func(error)) {
	defer g.runs.end(r)
	r.payload.Record = func(detail string, evidence []byte, attachments []NewAttachment) (Stored, error) {
		var p Proposal
		err := g.update(func(c *change) (err error) {
			if p, err = c.Proposal(r.ID); err != nil {
				return err
			}
			return c.step(&p, step{
				event: EventProgressed, by: g.daemon(), to: Running, detail: detail, store: evidence, attachments: attachments,
				set: func(next *Proposal, evidence Stored) { next.Evidence = evidence },
			})
		})
		return p.Evidence, err
	}
	outcome := r.effect.Execute(r.ctx, r.ID, r.payload, &output{gate: g, id: r.ID})
	err := g.conclude(r.Proposal, outcome)
	if err != nil {
		err = fmt.Errorf("%s %s was attempted, but its outcome is not recorded yet: %w", r.Kind, r.ID, err)
		g.log.Error("cannot record an outcome", "error", err)
	}
	report(err)
	for err != nil && !g.runs.isDraining() {
		time.Sleep(retryDelay)
		err = g.conclude(r.Proposal, outcome)
	}
}

// conclude stores the outcome of a running proposal, with the output that it has written.
func (g *Gate) conclude(running Proposal, o Outcome) error {
	staged, err := g.stageOutput(running.ID)
	if err != nil {
		// The outcome matters more, and the output can still be read from its file.
		g.log.Error("cannot store the output of a call", "proposal", running.ID, "error", err)
	}
	defer g.store.Discard(staged)
	err = g.update(func(c *change) error {
		// A cancellation may have added an event since the claim.
		p, err := c.Proposal(running.ID)
		if err != nil {
			return err
		}
		if staged.Size > 0 {
			if err := cmp.Or(c.Keep(staged), c.attach(p, g.daemon(), NewAttachment{Name: outputName, Digest: staged.Digest})); err != nil {
				return err
			}
		}
		if o.StillRunning {
			c.AfterCommit(func() { g.block(p.ID, o.Stopped) })
		}
		// The event that ends a run is named after the state that it ends in.
		return c.step(&p, o.step(EventType(o.State), g.daemon(), string(o.Code)))
	})
	if err == nil && staged.Size > 0 {
		g.store.RemoveOutput(running.ID)
	}
	return err
}

// step returns the step that gives a proposal this outcome. Evidence that it has already stays, unless there is new.
func (o Outcome) step(event EventType, by Actor, detail string) step {
	return step{event: event, by: by, to: o.State, detail: detail, store: o.Evidence, set: func(next *Proposal, evidence Stored) {
		next.Code, next.Message, next.Verified, next.Evidence = o.Code, o.Message, o.Verified, cmp.Or(evidence, next.Evidence)
	}}
}
