package gate

import "context"

// Export carries out an approved proposal that waits for its agent. Repeated, it only verifies.
func (a *Proposer) Export(ctx context.Context, id string) (View, error) {
	return a.gate.export(ctx, id, a.own, a.actor(), a.admitted)
}

// Export carries out an approved proposal in place of its agent, which may have gone.
func (r *Reviewer) Export(ctx context.Context, t Target) (View, error) {
	read := func(string) (Proposal, error) {
		s, err := r.subject(t)
		return s.Proposal, err
	}
	p, err := read(t.ID)
	if err != nil {
		return View{}, err
	}
	return r.gate.export(ctx, p.ID, read, r.actor, func() error { return nil })
}

// export does the work of both. read returns the proposal if the caller may have it.
func (g *Gate) export(ctx context.Context, id string, read func(id string) (Proposal, error), by Actor, admit func() error) (View, error) {
	p, kind, payload, err := g.exportable(read(id))
	if err != nil {
		return View{}, err
	}
	if p.State == Approved {
		if err := kind.Check(payload).Err(); err != nil {
			return View{}, err
		}
		r, err := g.claim(p, payload, by, admit)
		if err == nil {
			// The effect outlives ctx: a caller that hangs up merely misses the result.
			recorded := make(chan error, 1)
			go g.execute(r, func(err error) { recorded <- err })
			if err := <-recorded; err != nil {
				return View{}, err
			}
			return g.view(g.standing(id))
		}
		// A wrong state means that something else moved it first: a revoke, the deadline or another export.
		if Refusal(err).Code != CodeWrongState {
			return View{}, err
		}
		if p, err = read(id); err != nil {
			return View{}, err
		}
	}
	if p.State == Running {
		if p, err := g.await(ctx, id, read); err != nil || p.State == Running {
			return g.view(p, err)
		}
	}
	return g.verify(ctx, id, read)
}

// Verify reads an export back. A mismatch is an answer, not an error, and nothing is stored.
func (a *Proposer) Verify(ctx context.Context, id string) (View, error) {
	return a.gate.verify(ctx, id, a.own)
}

func (g *Gate) verify(ctx context.Context, id string, read func(id string) (Proposal, error)) (View, error) {
	p, kind, payload, err := g.exportable(read(id))
	v, err := g.view(p, err)
	if err != nil {
		return View{}, err
	}
	if p.State != kind.Traits().Done {
		return View{}, Errorf(CodeWrongState, "%s %s is %s. %s", p.Kind, p.ID, p.State, v.Next)
	}
	if err := kind.Verify(ctx, p.ID, payload); err != nil {
		p.Verified, p.Message = false, err.Error()
		return g.view(p, nil)
	}
	return v, nil
}

type exporter interface {
	Kind
	Effect
}

func (g *Gate) exportable(p Proposal, err error) (Proposal, exporter, Payload, error) {
	if err != nil {
		return p, nil, Payload{}, err
	}
	kind, ok := g.policy.Load().Kinds[p.Kind].(exporter)
	if !ok || kind.Traits().Trigger != OnExport {
		return p, nil, Payload{}, Errorf(CodeInvalid, "%s is a %s, which is not exported", p.ID, p.Kind)
	}
	payload, err := g.payload(p)
	return p, kind, payload, err
}
