package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"path/filepath"
	"sync/atomic"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// throughProxy starts an adapter whose agent socket is a proxy. Once the daemon has answered a POST,
// the proxy calls drop, and closes the connection in place of the reply if that returns true.
func throughProxy(t *testing.T, d *dt.Daemon, a *dt.Agent, drop func() bool) *dt.Host {
	t.Helper()
	socket := filepath.Join(dt.TempDir(t, dt.Self()), "proxy.sock")
	listener, err := net.Listen("unix", socket)
	dt.Must(t, err)
	server := &http.Server{Handler: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", r.In.Host },
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dt.DialAs(d.AgentSocket, a.UID)(ctx)
		}},
		ModifyResponse: func(r *http.Response) error {
			if r.Request.Method == http.MethodPost && drop() {
				return errors.New("dropped")
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	adapter := a.Adapter("plans", "fake")
	adapter.Env = append(adapter.Env, api.EnvAgentSocket+"="+socket)
	return dt.Connect(t, adapter, nil)
}

func plansOf(t *testing.T, a *dt.Agent) []api.Proposal {
	t.Helper()
	page, err := a.List(t.Context(), api.KindPlan, "", 0)
	dt.Must(t, err)
	return page.Proposals
}

func TestADroppedReplyMakesOnePlanAndOneCall(t *testing.T) {
	t.Parallel()
	d, a, u := startUpstream(t)
	var dropped atomic.Bool
	h := throughProxy(t, d, a, func() bool {
		if dropped.Swap(true) {
			return false
		}
		p := d.Decide(api.Approve, plansOf(t, a)[0])
		if p, err := a.Status(t.Context(), p.ID, api.MaxWait); p.State != gate.Applied {
			t.Errorf("before the resend the plan is %s (%v), want applied", p.State, err)
		}
		return true
	})
	p := h.Proposal("propose_send", members(`"count":1`))
	if plans, calls := plansOf(t, a), u.Calls("send"); p.State != gate.Applied || len(plans) != 1 || len(calls) != 1 {
		t.Errorf("got %s, with %d plans and the calls %q", encoded(t, p), len(plans), calls)
	}
}

func TestAProposalWithNoReplyIsNotCalledSafeToRepeat(t *testing.T) {
	t.Parallel()
	d, a, _ := startUpstream(t)
	h := throughProxy(t, d, a, func() bool { return true })
	wantText(t, h.Refused("propose_send", members(), gate.CodeUnavailable).Message, "look at list_plans before you repeat")
	plans := plansOf(t, a)
	if len(plans) != 1 {
		t.Fatalf("the resends made %d plans", len(plans))
	}
	wantText(t, h.Refused("withdraw_plan", dt.PlanArgs{PlanID: plans[0].ID}, gate.CodeUnavailable).Message, "Repeating the same call is safe")
}
