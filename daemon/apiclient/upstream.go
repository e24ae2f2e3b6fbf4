package apiclient

import (
	"context"
	"crypto/rand"
	"net/http"

	"agentapprovals/daemon/api"
)

func upstreamPath(name string) string { return "/v1/upstreams/" + segment(name) }

// Tools asks an upstream for its tools, and returns those that are offered.
func (c *Agent) Tools(ctx context.Context, upstream string) ([]api.Tool, error) {
	list, err := get[api.Tools](ctx, c.client, upstreamPath(upstream)+"/tools", nil)
	return list.Tools, err
}

// Call calls an offered tool, with its arguments exactly as given. Each call has a request key of
// its own, so that one whose answer is lost is still one plan when it is sent again.
func (c *Agent) Call(ctx context.Context, upstream, tool string, arguments []byte) (api.Called, error) {
	r := c.proposing(upstreamPath(upstream)+"/tools/"+segment(tool), "requestKey", rand.Text())
	r.method, r.body = http.MethodPost, arguments
	return call[api.Called](ctx, c.client, r)
}

// Undo proposes to undo an applied plan.
func (c *Agent) Undo(ctx context.Context, upstream string, undo api.UndoRequest) (api.Called, error) {
	return post[api.Called](ctx, c.client, c.proposing(upstreamPath(upstream)+"/undo", "requestKey", rand.Text()), undo)
}

// Upstreams asks every upstream for its tools.
func (c *Reviewer) Upstreams(ctx context.Context) ([]api.Upstream, error) {
	list, err := get[api.Upstreams](ctx, c.client, "/v1/upstreams", nil)
	return list.Upstreams, err
}

// Upstream asks one upstream for its tools.
func (c *Reviewer) Upstream(ctx context.Context, name string) (api.Upstream, error) {
	return get[api.Upstream](ctx, c.client, upstreamPath(name), nil)
}

// Accept takes in the changed definitions that digest names.
func (c *Reviewer) Accept(ctx context.Context, name, digest string) (api.Upstream, error) {
	return post[api.Upstream](ctx, c.client, once(upstreamPath(name)+"/accept"), api.Decision{Digest: digest})
}
