package daemon

import (
	"context"
	"net/http"
	"strings"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// agentRoutes is everything that the agent socket serves.
var agentRoutes = []route[*agent]{
	{"GET /v1/rules", nil, (*agent).rules},
	{"POST /v1/documents/check", nil, (*agent).checkDocument},
	{"POST /v1/documents", nil, (*agent).proposeDocument},
	{"POST /v1/checkpoints", nil, (*agent).proposeCheckpoint},
	{"GET /v1/proposals", []string{"kind", "cursor", "limit"}, (*agent).list},
	{"GET /v1/proposals/{id}", []string{"wait"}, (*agent).status},
	{"POST /v1/proposals/{id}/export", nil, (*agent).export},
	{"GET /v1/proposals/{id}/verify", nil, (*agent).verify},
	{"GET /v1/upstreams/{name}/tools", nil, (*agent).tools},
	{"POST /v1/upstreams/{name}/tools/{tool}", []string{"requestKey"}, (*agent).callTool},
	{"POST /v1/upstreams/{name}/undo", []string{"requestKey"}, (*agent).undo},
}

// agent is all that a handler on the agent socket is given. Nothing in it can decide.
type agent struct {
	proposer *gate.Proposer
	settings *settings
	quota    *quota
	// rest gives back the request's place and processor, before it waits for something slow.
	rest func()
}

func (d *Daemon) agentHandler() http.Handler {
	quotas := newQuotas()
	return table(agentRoutes, func(w http.ResponseWriter, r *http.Request, row route[*agent]) {
		who := caller{uid: peerUID(r.Context())}
		proposer, err := d.gate.Proposer(bearer(r), who.uid)
		if err != nil {
			d.respond(w, r, who, nil, err)
			return
		}
		who.role, who.agent = gate.RoleAgent, proposer.Agent().Name
		s := d.settings.Load()
		a := &agent{proposer: proposer, settings: s, quota: quotas.of(proposer.Agent().ID, s)}
		answer, err := a.serve(w, r, row)
		d.respond(w, r, who, answer, err)
	})
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return token
}

func (a *agent) serve(w http.ResponseWriter, r *http.Request, row route[*agent]) (any, error) {
	served, err := a.quota.serve(r.Context())
	if err != nil {
		return nil, err
	}
	defer served()
	req, err := newRequest(w, r, row.parameters)
	if err != nil {
		return nil, err
	}
	parsed := a.quota.parse(len(req.body))
	defer parsed()
	a.rest = func() { parsed(); served() }
	return row.handle(a, req)
}

func (a *agent) rules(*request) (any, error) {
	me := a.proposer.Agent()
	return api.Rules{
		Agent: me.Name, Cooperative: me.Cooperative, Chat: me.Cooperative && a.settings.policy.IsOwner(me.UID),
		TTLSeconds: a.settings.policy.TTL.Seconds(),
		MaxPending: a.settings.policy.MaxPending, Document: api.DocumentRules(a.settings.Document),
	}, nil
}

func (a *agent) checkDocument(r *request) (any, error) {
	var in api.CheckRequest
	r.decode(&in)
	if r.require(in.Markdown != nil, "markdown"); r.err != nil {
		return nil, r.err
	}
	markdown := []byte(*in.Markdown)
	checks := a.settings.document.Check(markdown)
	return api.CheckResult{OK: checks.OK(), Digest: gate.Digest(markdown), Checks: checks}, nil
}

func (a *agent) proposeDocument(r *request) (any, error) {
	var in api.DocumentRequest
	r.decode(&in)
	r.require(in.Markdown != nil, "markdown")
	if r.require(in.RequestKey != "", "requestKey"); r.err != nil {
		return nil, r.err
	}
	return proposal(a.proposer.Propose(r.Context(), api.KindDocument, []byte(*in.Markdown), in.RequestKey))
}

func (a *agent) list(r *request) (any, error) {
	before, limit := r.page()
	if r.require(r.query.Has("kind"), "kind"); r.err != nil {
		return nil, r.err
	}
	return page(a.proposer.List(gate.KindName(r.query.Get("kind")), before, limit))
}

func (a *agent) status(r *request) (any, error) {
	wait := r.wait()
	if r.decode(&struct{}{}); r.err != nil {
		return nil, r.err
	}
	if wait == 0 {
		return proposal(a.proposer.Status(r.id()))
	}
	done, err := a.quota.wait(a.settings.Limits.Waiters)
	if err != nil {
		return nil, err
	}
	id := r.id()
	return parked{turns: a.quota.answering, done: done, wait: func(ctx context.Context) func() (gate.View, error) {
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		return a.proposer.Wait(ctx, id)
	}}, nil
}

func (a *agent) export(r *request) (any, error) {
	// Content or a path is refused, not ignored: export takes an ID and nothing else.
	if r.decode(&struct{}{}); r.err != nil {
		return nil, r.err
	}
	return proposal(a.proposer.Export(r.Context(), r.id()))
}

func (a *agent) verify(r *request) (any, error) {
	return proposal(a.proposer.Verify(r.Context(), r.id()))
}
