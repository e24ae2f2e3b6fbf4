package faults

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
)

// floodTarget is what a flood needs to know of the daemon that the test started.
type floodTarget struct{ Dir, Token, Pending string }

// flood is one way in which an agent can misbehave.
type flood struct {
	name        string
	connections int
	// holds is set if each connection sends once and stays. Otherwise it asks again and again.
	holds bool
	// deaf is set if it gets an answer, and leaves that unread.
	deaf     bool
	reviewer bool
	// requests are sent in turn, with each {{n}} replaced by a serial number.
	requests []string
}

func floods(to floodTarget) []flood {
	request := func(line, body string) string {
		return fmt.Sprintf("%s HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", line, to.Token, len(body), body)
	}
	document := func(markdown string) string {
		body, _ := json.Marshal(api.DocumentRequest{Markdown: &markdown, RequestKey: "{{n}}"})
		return request("POST /v1/documents", string(body))
	}
	fill := func(size int, head, unit, tail string) string {
		return head + strings.Repeat(unit, (size-len(head)-len(tail))/len(unit)) + tail
	}
	var documents []string
	for _, unit := range []string{"- a\n", "[a]:b\n", "[a](b)[", "*a _b ", "a\n", "<a>", strings.Repeat(">", 30) + "a\n\n"} {
		documents = append(documents, document(fill(64<<10, dt.Document("Worst"), unit, "\n<")), document(fill(6<<10, dt.Document("Worst"), unit, "\n<")))
	}
	const call = "POST /v1/upstreams/shop/tools/propose_send"
	rules, large := request("GET /v1/rules", ""), request("POST /v1/documents", fill(api.MaxBodyBytes, `{"markdown":"`, "a", `"}`))
	return []flood{
		{name: "valid", connections: 64, requests: []string{document(dt.Document("Flood {{n}}")), request("GET /v1/proposals?kind=document&limit=200", "")}},
		{name: "refused", connections: 64, requests: []string{document("no title"), request("POST /v1/approve", "")}},
		{name: "unauthorized", connections: 64, requests: []string{strings.Replace(rules, to.Token, "wrong", 1)}},
		{name: "not HTTP", connections: 64, requests: []string{"nonsense\r\n\r\n"}},
		{name: "reviewer socket", connections: 64, reviewer: true, requests: []string{request("GET /v1/status", "")}},
		{name: "worst documents", connections: 32, requests: documents},
		{name: "worst JSON", connections: 32, requests: []string{
			request("POST /v1/checkpoints", fill(api.MaxBodyBytes, `{"title":"a","fields":[`, "{},", "{}]}")),
			request("POST /v1/checkpoints", fill(512<<10, `{"title":"a","fields":[`, "{},", "{}]}")),
			request("POST /v1/checkpoints", fill(512<<10, `{"title":`, "[", "")), large,
		}},
		{name: "worst arguments", connections: 48, requests: []string{
			request(call, fill(190_000, `{"n":"{{n}}","a":[`, `{"a":{}},`, "0]}")),
			request(call, fill(512<<10, `{"n":"{{n}}","a":"`, "\u200b", `"}`)),
			request(call, fill(340_000, `{"n":"{{n}}","a":[`, "9e1000,", "0]}")),
		}},
		{name: "idle", connections: 10_000, holds: true, requests: []string{""}},
		{name: "idle at the reviewer socket", connections: 10_000, holds: true, reviewer: true, requests: []string{""}},
		{name: "slow headers", connections: 10_000, holds: true, requests: []string{"GET /v1/rules HTTP/1.1\r\n" + fill(7<<10, "", "a:\r\n", "")}},
		{name: "slow bodies", connections: 10_000, holds: true, requests: []string{large[:len(large)-1]}},
		{name: "unread answers", connections: 500, holds: true, deaf: true, requests: []string{request("POST /v1/upstreams/shop/tools/get", "{}")}},
		{name: "waiters", connections: 10_000, holds: true, requests: []string{request("GET /v1/proposals/"+to.Pending+"?wait=300", "")}},
	}
}

// flooding is a flood under way.
type flooding struct {
	flood
	dial apiclient.Dialer
	// refused counts the refusals and hang-ups, and sent the requests.
	refused, sent atomic.Int64
	running       sync.WaitGroup
}

// start returns when every connection has been made. The flood lasts until ctx ends.
func (f flood) start(ctx context.Context, to floodTarget) (*flooding, error) {
	socket := api.NewLayout(to.Dir).AgentSocket
	if f.reviewer {
		socket = api.NewLayout(to.Dir).ReviewerSocket
	}
	run := &flooding{flood: f, dial: dt.DialAs(socket, dt.AgentUID)}
	for range f.connections {
		conn, err := run.connect(ctx)
		if err != nil {
			return run, err
		}
		if f.holds {
			run.running.Go(func() { run.hold(ctx, conn) })
			if f.deaf {
				time.Sleep(3 * time.Millisecond) // At a pace that gets many of them answered.
			}
			continue
		}
		run.running.Go(func() {
			for err := error(nil); err == nil; conn, err = run.connect(ctx) {
				run.repeat(ctx, conn)
			}
		})
	}
	return run, nil
}

// connect tries again while the socket's backlog is full.
func (f *flooding) connect(ctx context.Context) (net.Conn, error) {
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		if conn, err := f.dial(ctx); err == nil {
			return conn, nil
		}
	}
	return nil, ctx.Err()
}

func (f *flooding) next() string {
	n := f.sent.Add(1)
	return strings.ReplaceAll(f.requests[n%int64(len(f.requests))], "{{n}}", fmt.Sprintf("%05d", n%100_000))
}

func (f *flooding) hold(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	f.sent.Add(1)
	// In pieces, so that the flooder holds no copy of a large request for each connection.
	for rest, err := f.requests[0], error(nil); rest != "" && err == nil; rest = rest[min(len(rest), 8<<10):] {
		_, err = io.WriteString(conn, rest[:min(len(rest), 8<<10)])
	}
	if f.deaf {
		// The status line is all that it reads.
		status := make([]byte, len("HTTP/1.1 200"))
		if _, err := io.ReadFull(conn, status); err == nil && string(status) == "HTTP/1.1 200" {
			<-ctx.Done()
		}
	} else {
		_, _ = conn.Read(make([]byte, 1)) // Only a refusal or a hang-up can come.
	}
	if ctx.Err() == nil {
		f.refused.Add(1)
	}
}

func (f *flooding) repeat(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for answers := bufio.NewReader(conn); ; {
		_, _ = io.WriteString(conn, f.next()) // A refusal may come before the request has left.
		answer, err := http.ReadResponse(answers, nil)
		if err == nil {
			_, err = io.Copy(io.Discard, answer.Body)
			answer.Body.Close()
		}
		if ctx.Err() == nil && (err != nil || answer.StatusCode != http.StatusOK) {
			f.refused.Add(1)
		}
		if err != nil || answer.Close {
			return
		}
	}
}
