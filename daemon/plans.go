package daemon

import (
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/plan"
)

// onUpstream serves a request that waits for an upstream. It moves from the agent's few places to
// places for that upstream alone, so that one that hangs holds up nothing else.
func (a *agent) onUpstream(r *request, serve func(*plan.Upstream) (any, error)) (any, error) {
	if r.err != nil {
		return nil, r.err
	}
	u, err := a.settings.plans.Find(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	done, err := a.quota.call(r.Context(), u.Name, a.rest)
	if err != nil {
		return nil, err
	}
	var called api.Called
	defer func() { linger(done, len(r.body)+len(called.Result)) }()
	answer, err := serve(u)
	called, _ = answer.(api.Called)
	return answer, err
}

func (a *agent) tools(r *request) (any, error) {
	return a.onUpstream(r, func(u *plan.Upstream) (any, error) {
		offers, err := u.Offers(r.Context())
		var out api.Tools
		for _, o := range offers {
			if o.Name != "" && o.Withheld == nil {
				out.Tools = append(out.Tools, api.Tool{
					Name: o.Name, Read: o.Mode == plan.ModeRead, Definition: jsontext.Value(o.Definition), Rules: u.RuleMessages(o.Original),
				})
			}
		}
		return out, err
	})
}

// callTool takes the tool's arguments as its body.
func (a *agent) callTool(r *request) (any, error) {
	// The arguments are parsed only once the call has a place, so that one refused for want of it costs little.
	r.err = plan.CheckSize(r.body)
	return a.onUpstream(r, func(u *plan.Upstream) (any, error) {
		tool, ok := u.Resolve(r.PathValue("tool"))
		switch {
		case !ok:
			return nil, gate.Errorf(gate.CodeNotFound, "upstream %s offers no tool %.130q", u.Name, r.PathValue("tool"))
		case u.Mode(tool) == plan.ModeRead:
			return a.read(r, u, tool)
		}
		drafted, err := a.quota.draft(r.Context(), u.Name, len(r.body))
		if err != nil {
			return nil, err
		}
		defer linger(drafted, len(r.body))
		if err := plan.CheckJSON(r.body, nil); err != nil {
			return nil, err
		}
		request, err := u.CallRequest(tool, r.body)
		return a.proposePlan(r, u, request, err)
	})
}

// read logs while the upstream works, and gives the reply only once the log has it.
func (a *agent) read(r *request, u *plan.Upstream, tool string) (any, error) {
	if err := plan.CheckJSON(r.body, nil); err != nil {
		return nil, err
	}
	if err := a.quota.read(); err != nil {
		return nil, err
	}
	logged := make(chan error, 1)
	go func() { logged <- a.proposer.NoteRead(u.Name, tool, r.body) }()
	reply, err := u.Forward(r.Context(), tool, r.body)
	if err := <-logged; err != nil {
		return nil, err
	}
	return api.Called{Result: reply.JSON}, err
}

func (a *agent) undo(r *request) (any, error) {
	var in api.UndoRequest
	r.decode(&in)
	r.require(in.PlanID != "", "plan_id")
	return a.onUpstream(r, func(u *plan.Upstream) (any, error) {
		request, err := u.UndoRequest(in.PlanID)
		return a.proposePlan(r, u, request, err)
	})
}

func (a *agent) proposePlan(r *request, u *plan.Upstream, request []byte, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	v, err := a.proposer.Propose(r.Context(), api.KindPlan, request, r.query.Get("requestKey"))
	return api.Called{Plan: new(api.NewProposal(v)), WaitSeconds: u.Wait.Seconds()}, err
}
