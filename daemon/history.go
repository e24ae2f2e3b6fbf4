package daemon

import (
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

func (o owner) history(r *request) (any, error) {
	h, err := o.reviewer.History(r.id())
	out := api.History{PreviousPayload: string(h.PreviousSource)}
	for _, v := range h.Earlier.Views {
		out.Earlier = append(out.Earlier, api.NewProposal(v))
	}
	if h.Previous != nil {
		out.Previous = new(api.NewProposal(*h.Previous))
	}
	return out, err
}

func (o owner) drift(r *request) (any, error) {
	why, err := o.reviewer.Drift(r.Context(), r.id())
	if why == nil {
		return api.Drift{Checked: true}, err
	}
	drifted := why.Code == gate.CodeDrift
	return api.Drift{Drifted: drifted, Checked: drifted, Message: why.Message}, err
}
