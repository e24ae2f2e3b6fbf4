package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const (
	initializeBody = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`
	pingBody       = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
)

type headers map[string]string

// endpoint is an adapter that serves HTTP, with the headers that each request to it starts from.
type endpoint struct {
	t       *testing.T
	url     string
	headers headers
	// stop sends SIGTERM, and fails the test unless the adapter then exits cleanly.
	stop func()
}

func listen(t *testing.T, a *dt.Agent, args ...string) endpoint {
	t.Helper()
	cmd := a.Adapter(append([]string{"--http", "127.0.0.1:0"}, args...)...)
	var log strings.Builder
	cmd.Stderr = &log
	out, err := cmd.StdoutPipe()
	dt.Must(t, err)
	dt.Must(t, cmd.Start())
	stop := sync.OnceFunc(func() {
		if err := cmp.Or(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil || strings.Contains(log.String(), a.Token) {
			t.Errorf("the adapter ended with %v, and logged:\n%s", err, &log)
		}
	})
	t.Cleanup(stop)
	url, err := bufio.NewReader(out).ReadString('\n')
	dt.Must(t, err)
	return endpoint{t, strings.TrimSpace(url), headers{
		"Authorization": "Bearer " + a.Token, "Content-Type": "application/json", "Accept": "application/json, text/event-stream",
	}, stop}
}

// with returns e with one header changed. An empty value leaves it out.
func (e endpoint) with(name, value string) endpoint {
	e.headers = maps.Clone(e.headers)
	e.headers[name] = value
	return e
}

// exchange is a response that has begun, and that ends with the test at the latest.
type exchange struct {
	status int
	header http.Header
	body   *bufio.Reader
}

func (e endpoint) begin(method, body string) exchange {
	e.t.Helper()
	request, err := http.NewRequestWithContext(e.t.Context(), method, e.url, strings.NewReader(body))
	dt.Must(e.t, err)
	for name, value := range e.headers {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	request.Host = e.headers["Host"]
	response, err := http.DefaultClient.Do(request)
	dt.Must(e.t, err)
	e.t.Cleanup(func() { response.Body.Close() })
	return exchange{response.StatusCode, response.Header, bufio.NewReader(response.Body)}
}

// want makes a request that must end with that status, and returns its headers and body.
func (e endpoint) want(status int, method, body string) (http.Header, string) {
	e.t.Helper()
	x := e.begin(method, body)
	text, err := io.ReadAll(x.body)
	dt.Must(e.t, err)
	if x.status != status {
		e.t.Errorf("%s %.80q with %v: got %d %.300s, want %d", method, body, e.headers, x.status, text, status)
	}
	return x.header, string(text)
}

// session returns e inside a new session of an older protocol.
func (e endpoint) session() endpoint {
	e.t.Helper()
	header, _ := e.want(http.StatusOK, "POST", initializeBody)
	e = e.with("Mcp-Session-Id", header.Get("Mcp-Session-Id")).with("Mcp-Protocol-Version", "2025-06-18")
	e.want(http.StatusAccepted, "POST", `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return e
}

// call begins a tool call: in e's session, or else in the newest protocol.
func (e endpoint) call(tool, args string) exchange {
	e.t.Helper()
	meta := ""
	if e.headers["Mcp-Session-Id"] == "" {
		meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
		e = e.with("Mcp-Protocol-Version", "2026-07-28").with("Mcp-Method", "tools/call").with("Mcp-Name", tool)
	}
	return e.begin("POST", `{"method":"tools/call","params":{"name":"`+tool+`","arguments":`+args+meta+`},"jsonrpc":"2.0","id":"x"}`)
}

// reply returns the first message of a response, whether that is JSON or a stream.
func (x exchange) reply(t *testing.T) (r reply) {
	t.Helper()
	for !strings.HasPrefix(r.line, "{") {
		line, err := x.body.ReadString('\n')
		if r.line = strings.TrimPrefix(line, "data: "); err != nil {
			t.Fatalf("got %d %q and no message: %v", x.status, line, err)
		}
	}
	dt.Must(t, json.Unmarshal([]byte(r.line), &r))
	return r
}

func TestHTTPWaitIsNeverSilent(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	a := d.Agent("a")
	e := listen(t, a)
	for name, e := range map[string]endpoint{"newest": e, "older": e.session()} {
		p := a.Submit(dt.Document(name))
		x := e.call("approval_status", `{"proposalId":"`+p.ID+`","waitSeconds":50}`)
		if line, err := x.body.ReadString('\n'); !strings.HasPrefix(line, ":") {
			t.Fatalf("%s: the wait began with %q, %v; want a comment", name, line, err)
		}
		d.Decide(api.Approve, p)
		if r := x.reply(t); r.Result.StructuredContent.State != gate.Approved {
			t.Errorf("%s: got %s, want it approved", name, r.line)
		}
	}
}

func TestHTTPStopCutsWaitsAndLosesNothing(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	a := d.Agent("a")
	e := listen(t, a, "checkpoints")
	stream := e.session().begin("GET", "")
	wait := e.call("request_approval", `{"action":"Deploy","waitSeconds":240}`)
	e.stop()
	for _, x := range []exchange{stream, wait} {
		if text, _ := io.ReadAll(x.body); x.status != http.StatusOK || strings.Contains(string(text), "approved") {
			t.Errorf("got %d %s, want a stream that was cut", x.status, text)
		}
	}
	wantText(t, listen(t, a, "checkpoints").call("list_approvals", `{}`).reply(t).line, "Deploy", `"pending"`)
}

func TestHTTPStart(t *testing.T) {
	t.Parallel()
	a := dt.Start(t, "").Agent("a")
	fails := func(exit int, want string, args ...string) {
		t.Helper()
		cmd := a.Adapter(args...)
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != exit {
			t.Errorf("%q ended with %v, want status %d", args, err, exit)
		}
		wantText(t, string(out), want)
	}
	for _, address := range []string{"", ":0", "0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0", "gate.invalid:0", "localhost.invalid:0", "127.0.0.1", "127.0.0.1:65536"} {
		fails(2, "a loopback address", "--http", address)
	}
	for _, origin := range []string{"", "*", "null", "https://*.example.com", "example.com", "https://example.com/app", "https://u@example.com"} {
		fails(2, "one exact origin", "--http", "127.0.0.1:0", "--allow-origin", origin)
	}
	fails(2, "needs --http", "--allow-origin", "https://example.com")
	taken := strings.TrimSuffix(strings.TrimPrefix(listen(t, a, "--http", "localhost:0").url, "http://"), "/mcp")
	fails(1, "choose another port", "--http", taken)
	dt.Must(t, os.Remove(a.TokenFile))
	fails(1, api.EnvTokenFile, "--http", "127.0.0.1:0")
}
