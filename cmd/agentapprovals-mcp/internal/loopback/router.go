package loopback

import (
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/cmd/agentapprovals-mcp/internal/stdio"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// keepAlive is the longest silence in an answer. Claude Code abandons a call after 60 s of it.
	keepAlive = 5 * time.Second
)

// router serves both kinds of protocol, which the SDK does not: since 2026-07-28 there are no
// sessions, and an older client can be sent a form only inside one.
type router struct {
	stateless http.Handler
	sessions  *sessions
}

func newRouter(server *mcp.Server) router {
	server.AddReceivingMiddleware(restoreArguments)
	handler := func(stateless bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
			Stateless: stateless, StreamKeepAlive: keepAlive, MaxRequestBodyBytes: stdio.MaxLineBytes, PropagateRequestCancellation: true,
		})
	}
	return router{handler(true), &sessions{server: server, next: handler(false), byID: map[string]*usage{}}}
}

func (rt router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message jsonrpc.Message
	if r.Method == http.MethodPost {
		if message = readMessage(w, r); message == nil {
			return
		}
	}
	switch request, _ := message.(*jsonrpc.Request); {
	case r.Header.Get(sessionHeader) != "":
		rt.sessions.resume(w, r)
	case request != nil && request.Method == "initialize":
		rt.sessions.open(w, r)
	case request != nil && request.Method == "tools/call":
		rt.stateless.ServeHTTP(w, stashArguments(r, *request))
	default:
		rt.stateless.ServeHTTP(w, r)
	}
}
