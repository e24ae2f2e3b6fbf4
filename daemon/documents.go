package daemon

import (
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

func (a *agent) checkDocument(r *request) (any, error) {
	var in api.CheckRequest
	r.decode(&in)
	if r.require(in.Markdown != nil, "markdown"); r.err != nil {
		return nil, r.err
	}
	markdown := []byte(*in.Markdown)
	checks := a.settings.document.Check(gate.Payload{Bytes: markdown})
	return api.CheckResult{OK: checks.OK(), Digest: gate.Digest(markdown), Checks: checks}, nil
}

func (a *agent) proposeDocument(r *request) (any, error) {
	var in api.DocumentRequest
	r.decode(&in)
	r.require(in.Markdown != nil, "markdown")
	if r.require(in.RequestKey != "", "requestKey"); r.err != nil {
		return nil, r.err
	}
	return proposal(a.proposer.Propose(r.Context(), gate.Submission{Kind: api.KindDocument, Request: []byte(*in.Markdown), Key: in.RequestKey, Origin: r.origin()}))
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
