package apiclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Agent speaks to the agent socket.
type Agent struct {
	client
	origin gate.Origin
}

// NewAgent returns a client that calls token before each request, so that a rotation needs no restart.
func NewAgent(dial Dialer, token func() (string, error)) *Agent {
	c := newClient(dial)
	c.token = token
	return &Agent{client: c}
}

// From returns a client that shares c's connections, and says that its proposals come from origin.
func (c *Agent) From(origin gate.Origin) *Agent { return &Agent{client: c.client, origin: origin} }

// proposing returns a request that carries the origin. Its request key makes it safe to send again.
func (c *Agent) proposing(path string, pairs ...string) request {
	return idempotent(path, query(append(pairs, "project", c.origin.Project, "branch", c.origin.Branch, "host", c.origin.Host)...))
}

// Rules returns the rules in force.
func (c *Agent) Rules(ctx context.Context) (api.Rules, error) {
	return get[api.Rules](ctx, c.client, "/v1/rules", nil)
}

// Check checks a draft and stores nothing.
func (c *Agent) Check(ctx context.Context, markdown string) (api.CheckResult, error) {
	return post[api.CheckResult](ctx, c.client, idempotent("/v1/documents/check", nil), api.CheckRequest{Markdown: &markdown})
}

// ProposeDocument submits a document.
func (c *Agent) ProposeDocument(ctx context.Context, markdown, requestKey string) (api.Proposal, error) {
	return post[api.Proposal](ctx, c.client, c.proposing("/v1/documents"), api.DocumentRequest{Markdown: &markdown, RequestKey: requestKey})
}

// Status returns a proposal, after waiting up to wait while it is Waiting.
// A daemon that stops answers early.
func (c *Agent) Status(ctx context.Context, id string, wait time.Duration) (api.Proposal, error) {
	return get[api.Proposal](ctx, c.client, proposalPath(id), query("wait", seconds(wait)))
}

// List returns a page of the agent's proposals of one kind. A zero limit is the daemon's default.
func (c *Agent) List(ctx context.Context, kind gate.KindName, cursor string, limit int) (api.Page, error) {
	return get[api.Page](ctx, c.client, "/v1/proposals", query("kind", string(kind), "cursor", cursor, "limit", number(limit)))
}

// Export writes an approved document out, once.
func (c *Agent) Export(ctx context.Context, id string) (api.Proposal, error) {
	return post[api.Proposal](ctx, c.client, idempotent(proposalPath(id)+"/export", nil), struct{}{})
}

// Verify reads an exported document back.
func (c *Agent) Verify(ctx context.Context, id string) (api.Proposal, error) {
	return get[api.Proposal](ctx, c.client, proposalPath(id)+"/verify", nil)
}

// ProposeCheckpoint submits an action or a question.
func (c *Agent) ProposeCheckpoint(ctx context.Context, r api.CheckpointRequest) (api.Proposal, error) {
	r.RequestKey = cmp.Or(r.RequestKey, rand.Text())
	return post[api.Proposal](ctx, c.client, c.proposing("/v1/checkpoints"), r)
}

// Withdraw takes back a pending plan or checkpoint.
func (c *Agent) Withdraw(ctx context.Context, id string) (api.Proposal, error) {
	return post[api.Proposal](ctx, c.client, idempotent(proposalPath(id)+"/withdraw", nil), struct{}{})
}

// Claim takes the yes to a checkpoint for one asker. For any other asker it is then a conflict.
func (c *Agent) Claim(ctx context.Context, id, asker string) (api.Proposal, error) {
	return post[api.Proposal](ctx, c.client, idempotent(proposalPath(id)+"/claim", nil), api.Claim{Asker: asker})
}

// Upload streams an attachment, which the agent's next proposal can then name by its digest.
func (c *Agent) Upload(ctx context.Context, content io.Reader, size int64) (out api.Attachment, err error) {
	if size == 0 {
		content = http.NoBody // With any other body, net/http takes a length of 0 for an unknown one.
	}
	err = c.exchange(ctx, request{method: http.MethodPost, path: "/v1/attachments"}, content, size, decodeInto(&out))
	return out, err
}
