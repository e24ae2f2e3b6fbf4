package daemon

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/plan"
)

// approvedWait is how long the adapter waits for the outcome of a plan that is approved already, as under a grant.
const approvedWait = 20 * time.Second

// onUpstream serves a request that waits for an upstream. It trades the agent's general slot for one
// of that upstream's.
func (a *agent) onUpstream(r *request, serve func(*plan.Upstream) (any, error)) (any, error) {
	if r.err != nil {
		return nil, r.err
	}
	u, err := a.settings.plans.Find(r.PathValue("name"), a.proposer.Agent().ID)
	if err != nil {
		return nil, err
	}
	slots := a.quota.calls(u.Name)
	if !slots.admitted.TryAcquire(1) {
		return nil, errTooMany
	}
	defer slots.admitted.Release(1)
	a.release()
	release, err := acquire(r.Context(), slots.calling)
	if err != nil {
		return nil, err
	}
	size := len(r.body)
	a.release = func() { delayedRelease(release, size) }
	answer, err := serve(u)
	called, _ := answer.(api.Called)
	if size += len(called.Result); called.Exit != nil {
		size += len(called.Exit.Stdout)
	}
	return answer, err
}

func (a *agent) tools(r *request) (any, error) {
	return a.onUpstream(r, func(u *plan.Upstream) (any, error) {
		catalog, err := u.Catalog(r.Context(), r.query.Has("atOnce"))
		out := api.Tools{Features: u.Features(catalog), Undo: u.CanUndo()}
		for _, o := range u.Offers(catalog) {
			if o.Withheld != nil {
				out.Withheld = append(out.Withheld, api.Withheld{Name: o.Name, Reason: o.Withheld.Error()})
			} else if o.Name != "" {
				out.Tools = append(out.Tools, api.Tool{
					Name: o.Name, Original: o.Original, Read: o.Mode == plan.ModeRead, Stream: u.Preparer != nil,
					Action: u.Resolver != nil, Files: u.Actions[o.Original].Files,
					Definition: jsontext.Value(o.Definition), Rules: u.RuleMessages(o.Original),
				})
			}
		}
		return out, err
	})
}

// callTool takes the tool's arguments as its body.
func (a *agent) callTool(r *request) (any, error) {
	// The arguments are parsed only once the call has a slot, so that a refused one costs little.
	r.err = plan.CheckSize(r.body)
	if u := a.settings.plans[r.PathValue("name")]; r.err != nil && u != nil && u.Resolver != nil {
		r.err = gate.Errorf(gate.CodeInvalid, "%v; a string takes up to %d bytes, and a text %d", r.err, api.MaxStringBytes, api.MaxTextBytes)
	}
	return a.onUpstream(r, func(u *plan.Upstream) (any, error) {
		tool, err := u.Lookup(r.Context(), r.PathValue("tool"))
		if err != nil {
			return nil, err
		} else if u.Mode(tool) == plan.ModeRead {
			return a.read(r, u, tool)
		}
		if len(r.body) >= largeBytes {
			release, err := acquire(r.Context(), a.quota.calls(u.Name).drafting)
			if err != nil {
				return nil, err
			}
			defer delayedRelease(release, len(r.body))
		}
		s, err := u.Call(r.Context(), tool, r.body)
		if err != nil {
			return nil, err
		}
		return a.proposePlan(r, u, s)
	})
}

// read passes a read through, once the log has it.
func (a *agent) read(r *request, u *plan.Upstream, tool string) (any, error) {
	if err := a.admitRead(u, tool, r.body); err != nil {
		return nil, err
	}
	reply, err := u.Forward(r.Context(), tool, r.body, a.proposer.OpenUpload)
	return api.Called{Result: reply.JSON, Exit: reply.Exit}, err
}

// query passes a request for prompts or resources through, once the log has it.
func (a *agent) query(r *request) (any, error) {
	var q api.Query
	r.decode(&q)
	return a.onUpstream(r, func(u *plan.Upstream) (_ any, err error) {
		var out api.Called
		if err = u.AdmitQuery(r.Context(), q); err == nil {
			err = a.admitRead(u, string(q.Method), r.body)
		}
		if err == nil {
			out.Result, err = u.Query(r.Context(), q)
		}
		return out, err
	})
}

func (a *agent) admitRead(u *plan.Upstream, tool string, arguments []byte) error {
	if err := plan.CheckJSON(arguments); err != nil {
		return err
	}
	if err := a.quota.read(1); err != nil {
		return err
	}
	return a.proposer.NoteRead(u.Name, tool, arguments)
}

// batch charges a read for each call, and drafts one batch at a time, since a batch costs what its calls would.
func (a *agent) batch(r *request) (any, error) {
	r.err = plan.CheckSize(r.body)
	return a.onUpstream(r, func(u *plan.Upstream) (any, error) {
		release, err := acquire(r.Context(), a.quota.calls(u.Name).drafting)
		if err != nil {
			return nil, err
		}
		defer delayedRelease(release, len(r.body))
		var in api.Batch
		r.err = plan.CheckJSON(r.body)
		r.decode(&in)
		if err := cmp.Or(r.err, in.Check()); err != nil {
			return nil, err
		} else if err := a.quota.read(len(in.Calls)); err != nil {
			return nil, err
		}
		s, err := u.Batch(r.Context(), in)
		if err != nil {
			return nil, err
		}
		return a.proposePlan(r, u, s)
	})
}

func (a *agent) undo(r *request) (any, error) {
	var in api.UndoRequest
	r.decode(&in)
	r.require(in.PlanID != "", "plan_id")
	return a.onUpstream(r, func(u *plan.Upstream) (any, error) {
		s, err := u.Undo(in.PlanID)
		if err != nil {
			return nil, err
		}
		s.Note, s.Spend = in.Note, a.quota.read
		return a.proposePlan(r, u, s)
	})
}

func (a *agent) proposePlan(r *request, u *plan.Upstream, s gate.Submission) (any, error) {
	// An action's preview is logged as a read.
	if u.Resolver != nil {
		if err := a.quota.read(1); err != nil {
			return nil, err
		}
	}
	s.Key, s.Origin = r.query.Get("requestKey"), r.origin()
	v, err := a.proposer.Propose(r.Context(), s)
	wait := u.Wait
	if v.Queued {
		wait = max(wait, approvedWait)
	}
	return api.Called{Plan: new(api.NewProposal(v)), WaitSeconds: wait.Seconds()}, err
}
