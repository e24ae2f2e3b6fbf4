package daemon_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/config"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export/upstream"
	"agentapprovals/gate"
	"agentapprovals/gate/plan"
)

// remote is an MCP server on loopback whose one tool returns its arguments. It wants a header and a query.
type remote struct {
	handler  atomic.Pointer[mcp.StreamableHTTPHandler]
	fault    atomic.Pointer[http.HandlerFunc]
	received atomic.Int64
	config   string
}

func newRemote(t *testing.T, stateless bool) *remote {
	r := new(remote)
	r.restart(stateless)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch fault := r.fault.Load(); {
		case req.Header.Get("X-Key") != "hunter2" || req.URL.RequestURI() != "/mcp?key=hunter2":
			w.WriteHeader(http.StatusUnauthorized)
		case fault != nil && req.ContentLength > 1000:
			r.received.Add(1)
			(*fault)(w, req)
		default:
			r.handler.Load().ServeHTTP(w, req)
		}
	}))
	t.Cleanup(web.Close)
	r.config = fmt.Sprintf("[upstream.u]\nurl = '%s/mcp?key=hunter2'\nheader_env = { X-Key = 'KEY' }\n", web.URL)
	return r
}

func (r *remote) restart(stateless bool) {
	server := mcp.NewServer(&mcp.Implementation{Name: "remote"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: map[string]string{"type": "object"}},
		func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(call.Params.Arguments)}}, StructuredContent: call.Params.Arguments}, nil
		})
	r.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless}))
}

// reach connects to r from this process, or as under systemd: through a socket, with a bridge for each connection.
func (r *remote) reach(t *testing.T, bridged bool) *upstream.Server {
	d := dt.New(t, dt.Self(), dt.Self(), r.config)
	c, err := config.Load(d.Config)
	dt.Must(t, err)
	way := c.Upstreams["u"].Direct("")
	t.Setenv("KEY", "hunter2")
	if bridged {
		path, program := filepath.Join(d.State, "u.sock"), dt.Program(t, "agentapprovals-upstream")
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		dt.Must(t, err)
		t.Cleanup(func() { l.Close() })
		go func() {
			for conn, err := l.AcceptUnix(); err == nil; conn, err = l.AcceptUnix() {
				socket, _ := conn.File()
				cmd := dt.Command(dt.Self(), program, "u", "--config", d.Config)
				cmd.Stdin, cmd.Stdout, cmd.Env = socket, socket, append(cmd.Env, "KEY=hunter2")
				go func() { _ = cmd.Run(); socket.Close(); conn.Close() }()
			}
		}()
		way = c.Upstreams["u"].Socket(path)
	}
	s := upstream.New(way, func([]gate.Pin) (map[string]string, error) { return map[string]string{}, nil })
	s.SetTimeout(20 * time.Second)
	t.Cleanup(s.Close)
	return s
}

func TestHTTPUpstream(t *testing.T) {
	arguments := `{"n":12345678901234567890123,"a":1.10,"s":"<>&` + strings.Repeat("x", 1000) + `"}`
	faults := map[string]http.HandlerFunc{
		"Unauthorized": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"Bad Gateway":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"redirects": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, r.URL.RequestURI(), http.StatusTemporaryRedirect)
		},
		"hung up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	}
	for _, c := range []struct{ stateless, bridged bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			r := newRemote(t, c.stateless)
			s := r.reach(t, c.bridged)
			call := func() (plan.Reply, error) {
				tools, err := s.Tools(ctx, true)
				dt.Must(t, err)
				want(t, "the tools", len(tools), 1)
				return s.Read(ctx, "echo", []byte(arguments))
			}
			for range 2 {
				reply, err := call()
				dt.Must(t, err)
				want(t, "the arguments", reply.Text, arguments)
				wantIn(t, string(reply.Structured), "12345678901234567890123")
				r.restart(c.stateless)
			}
			for says, fault := range faults {
				r.fault.Store(&fault)
				_, err := call()
				wantIn(t, fmt.Sprint(err), says)
				want(t, "the key being in "+err.Error(), strings.Contains(err.Error(), "hunter2"), false)
				want(t, "the calls", r.received.Swap(0), 1)
			}
		})
	}
}

func TestHTTPUpstreamBehindTheDaemon(t *testing.T) {
	d := dt.New(t, dt.Self(), dt.Self(), newRemote(t, true).config)
	d.Wrap = []string{"env", "KEY=wrong"}
	d.Start()
	r := rig{Daemon: d, t: t, a: d.Agent("a")}
	wantIn(t, dt.WantCode(t, r.try("propose_echo", "{}"), gate.CodeUnavailable).Message, "Unauthorized")
	d.Stop()
	d.Wrap = []string{"env", "KEY=hunter2"}
	d.Start()
	want(t, "the outcome", <-r.approving(ctx, r.plan("echo", "{}")), "applied")
	want(t, "the key being logged", strings.Contains(fmt.Sprint(d.Events(""), d.Log()), "hunter2"), false)
}
