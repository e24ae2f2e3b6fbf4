package daemon_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestHTTPUpstreamBehindTheDaemon(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "remote"}, nil)
	server.AddTool(&mcp.Tool{Name: "whoami", InputSchema: map[string]string{"type": "object"}},
		func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			token := strings.TrimPrefix(call.Extra.Header.Get("Authorization"), "Bearer ")
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "you are " + token}}}, nil
		})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)

	d := dt.New(t, dt.Self(), dt.Self(), fmt.Sprintf("[upstream.u]\nurl = '%s'\nheader_env = { Authorization = 'KEY' }\n", web.URL))
	d.Wrap = []string{"env", "KEY=wrong"}
	d.Start()
	r := rig{Daemon: d, t: t, a: d.Agent("a")}
	wantIn(t, dt.WantCode(t, r.try("propose_whoami", "{}"), gate.CodeUnavailable).Message, "Unauthorized")
	d.Stop()
	d.Wrap = []string{"env", "KEY=Bearer hunter2"}
	d.Start()
	p := r.Decide(api.Approve, r.plan("whoami", "{}"))
	want(t, "the outcome", outcome(p), "applied")
	wantIn(t, string(p.Result), "you are [masked-secret]")
	want(t, "the key being logged", strings.Contains(fmt.Sprint(d.Events(""), d.Log()), "hunter2"), false)
}
