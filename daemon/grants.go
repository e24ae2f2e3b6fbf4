package daemon

import (
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

func (o owner) grants(r *request) (any, error) {
	state := r.query.Get("state")
	if state != "" && state != "ended" {
		return nil, gate.Errorf(gate.CodeInvalid, `state is either absent or "ended"`)
	}
	grants, err := o.reviewer.Grants(state != "")
	return api.Grants{Grants: mapped(grants, publicGrant)}, err
}

func (o owner) grant(r *request) (any, error) {
	grant, err := o.reviewer.Grant(r.id())
	return publicGrant(grant), err
}

func (o owner) previewGrant(r *request) (any, error) {
	var in gate.Terms
	if r.decode(&in); r.err != nil {
		return nil, r.err
	}
	terms, trials, err := o.reviewer.PreviewGrant(r.Context(), in)
	return api.GrantPreview{Terms: terms, Plans: mapped(trials, func(t gate.Trial) api.Trial {
		return api.Trial{Proposal: api.NewProposal(t.View), Mismatch: t.Mismatch}
	})}, err
}

func (o owner) addGrant(r *request) (any, error) {
	var in api.NewGrant
	if r.decode(&in); r.err != nil {
		return nil, r.err
	}
	grant, err := o.reviewer.AddGrant(r.Context(), in.Terms, in.Approve)
	return publicGrant(grant), err
}

// revokeGrants serves one grant, and on the route with no ID all of them.
func (o owner) revokeGrants(r *request) (any, error) {
	if r.decode(&struct{}{}); r.err != nil {
		return nil, r.err
	}
	grants, plans, err := o.reviewer.RevokeGrants(r.id())
	return api.Revoked{Grants: mapped(grants, publicGrant), Plans: mapped(plans, api.NewProposal)}, err
}

func publicGrant(s gate.GrantStatus) api.Grant {
	grant := api.Grant{Grant: s.Grant, Used: s.Used, Ended: s.Ended, Plans: mapped(s.Plans, api.NewProposal)}
	if s.Ended == "" {
		grant.UsesLeft = s.Uses - s.Used
	}
	return grant
}

func mapped[From, To any](items []From, convert func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}
