package daemon

import (
	"net/http"
	"strings"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// proposing are the parameters of a route that proposes, and calling those of one that proposes a plan.
var (
	proposing = []string{"project", "branch", "host"}
	calling   = append([]string{"requestKey"}, proposing...)
	following = []string{"wait", "seen", "offset"}
)

// agentRoutes is everything that the agent socket serves.
var agentRoutes = []route[*agent]{
	{"GET /v1/rules", nil, (*agent).rules},
	{"POST /v1/documents/check", nil, (*agent).checkDocument},
	{"POST /v1/documents", proposing, (*agent).proposeDocument},
	{"POST /v1/checkpoints", proposing, (*agent).proposeCheckpoint},
	{uploadRoute, nil, (*agent).upload},
	{"GET /v1/proposals", []string{"kind", "cursor", "limit"}, (*agent).list},
	{"GET /v1/proposals/{id}", []string{"wait"}, (*agent).status},
	{"GET /v1/proposals/{id}/progress", following, (*agent).progress},
	{"POST /v1/proposals/{id}/withdraw", nil, (*agent).withdraw},
	{"POST /v1/proposals/{id}/claim", nil, (*agent).claim},
	{"POST /v1/proposals/{id}/export", nil, (*agent).export},
	{"GET /v1/proposals/{id}/verify", nil, (*agent).verify},
	{"GET /v1/upstreams", nil, (*agent).remotes},
	{"GET /v1/upstreams/{name}/tools", []string{"atOnce"}, (*agent).tools},
	{"POST /v1/upstreams/{name}/query", nil, (*agent).query},
	{"POST /v1/upstreams/{name}/tools/{tool}", calling, (*agent).callTool},
	{streamRoute, calling, (*agent).callStream},
	{"POST /v1/upstreams/{name}/batch", calling, (*agent).batch},
	{"POST /v1/upstreams/{name}/undo", calling, (*agent).undo},
}

// agent is all that a handler on the agent socket is given. Nothing in it can decide.
type agent struct {
	proposer *gate.Proposer
	settings *settings
	quota    *quota
	// release frees the slots that the request holds. It is called once the answer is sent. A handler
	// calls it earlier, and sets another, before it waits for something slow.
	release func()
}

func (d *Daemon) agentHandler() http.Handler {
	quotas := newQuotas()
	return table(agentRoutes, func(w http.ResponseWriter, r *http.Request, row route[*agent]) {
		who := caller{uid: peerUID(r.Context())}
		proposer, err := d.gate.Proposer(bearer(r), who.uid)
		// Headers can take much memory, and a request may now wait for minutes.
		if r.Header = nil; err != nil {
			d.respond(w, r, who, nil, err)
			return
		}
		who.role, who.agent = gate.RoleAgent, proposer.Agent().Name
		s := d.settings.Load()
		a := &agent{proposer: proposer, settings: s, quota: quotas.of(proposer.Agent().ID, s), release: func() {}}
		defer func() { a.release() }()
		answer, err := a.serve(w, r, row)
		if err != nil {
			a.release() // A refusal is small, and may be sent only after a pause.
		}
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
	served, err := a.quota.admit(r.Context())
	if err != nil {
		return nil, err
	}
	a.release = served
	req, err := newRequest(w, r, row.parameters)
	if err != nil {
		return nil, err
	}
	parsed := a.quota.parse(len(req.body))
	defer parsed()
	a.release = func() { parsed(); served() }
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

func (a *agent) list(r *request) (any, error) {
	before, limit := r.page()
	if r.require(r.query.Has("kind"), "kind"); r.err != nil {
		return nil, r.err
	}
	return page(a.proposer.List(gate.KindName(r.query.Get("kind")), before, limit))
}

func (a *agent) withdraw(r *request) (any, error) {
	if r.decode(&struct{}{}); r.err != nil {
		return nil, r.err
	}
	return proposal(a.proposer.Withdraw(r.id()))
}
