package apiclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
)

func upstreamPath(name string) string { return "/v1/upstreams/" + segment(name) }

// Tools asks an upstream for its tools, and returns those that are offered.
func (c *Agent) Tools(ctx context.Context, upstream string) ([]api.Tool, error) {
	list, err := c.Catalog(ctx, upstream, false)
	return list.Tools, err
}

// Catalog is Tools, with what else the upstream offers. With atOnce, a server that has yet to start is not waited for, if its tools are known.
func (c *Agent) Catalog(ctx context.Context, upstream string, atOnce bool) (api.Tools, error) {
	query := url.Values{}
	if atOnce {
		query.Set("atOnce", "true")
	}
	return get[api.Tools](ctx, c.client, upstreamPath(upstream)+"/tools", query)
}

// Query asks an MCP server for prompts or resources, and returns the MCP result.
func (c *Agent) Query(ctx context.Context, upstream string, q api.Query) ([]byte, error) {
	called, err := post[api.Called](ctx, c.client, once(upstreamPath(upstream)+"/query"), q)
	return called.Result, err
}

// Call calls an offered tool, with its arguments exactly as given. Each call has a request key of
// its own, so that one whose answer is lost is still one plan when it is sent again.
func (c *Agent) Call(ctx context.Context, upstream, tool string, arguments []byte) (api.Called, error) {
	r := c.proposing(upstreamPath(upstream)+"/tools/"+segment(tool), "requestKey", rand.Text())
	r.method, r.body = http.MethodPost, arguments
	return call[api.Called](ctx, c.client, r)
}

// Remotes returns the git upstreams.
func (c *Agent) Remotes(ctx context.Context) ([]api.Remote, error) {
	list, err := get[api.Remotes](ctx, c.client, "/v1/upstreams", nil)
	return list.Remotes, err
}

// Stream calls a read by the upstream's own name for it, and connects it to input and output, which flow at
// the same time. input may be nil. connected, unless nil, is called before any output, once the read is not refused.
func (c *Agent) Stream(ctx context.Context, upstream, tool string, arguments []byte, input io.Reader, output io.Writer, connected func()) error {
	return c.stream(ctx, request{}, upstream, tool, arguments, input, func(body io.Reader) error {
		if connected != nil {
			connected()
		}
		_, err := io.Copy(output, body)
		return err
	})
}

// CallWithInput proposes a plan by the upstream's own name for its tool. The daemon may answer before it has
// read all of input, as it does for a repeat. The request is sent only once, since input cannot be read again.
func (c *Agent) CallWithInput(ctx context.Context, upstream, tool string, arguments []byte, input io.Reader) (out api.Called, err error) {
	err = c.stream(ctx, c.proposing(""), upstream, tool, arguments, input, decodeInto(&out))
	return out, err
}

// stream sends the arguments as the first line of the body, so they must be compact JSON.
func (c *Agent) stream(ctx context.Context, r request, upstream, tool string, arguments []byte, input io.Reader, read func(io.Reader) error) error {
	r.method, r.path = http.MethodPost, upstreamPath(upstream)+"/streams/"+segment(tool)
	body := io.MultiReader(bytes.NewReader(arguments), strings.NewReader("\n"), cmp.Or[io.Reader](input, http.NoBody))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return c.exchange(ctx, r, body, -1, read)
}

// Batch proposes several calls as one plan, with their arguments exactly as given.
func (c *Agent) Batch(ctx context.Context, upstream string, batch api.Batch) (_ api.Called, err error) {
	r := c.proposing(upstreamPath(upstream)+"/batch", "requestKey", rand.Text())
	r.method = http.MethodPost
	if r.body, err = json.Marshal(batch, jsontext.PreserveRawStrings(true)); err != nil {
		return api.Called{}, err
	}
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

// CheckAccess has a git upstream try to read from its remote and to write to it, which changes nothing.
// The refusal says what is missing. Its text is untrusted.
func (c *Reviewer) CheckAccess(ctx context.Context, name string) error {
	_, err := get[struct{}](ctx, c.client, upstreamPath(name)+"/access", nil)
	return err
}

// Accept takes in the changed definitions that digest names.
func (c *Reviewer) Accept(ctx context.Context, name, digest string) (api.Upstream, error) {
	return post[api.Upstream](ctx, c.client, once(upstreamPath(name)+"/accept"), api.Decision{Digest: digest})
}
