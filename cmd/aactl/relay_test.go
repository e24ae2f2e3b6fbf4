package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"

	"agentapprovals/daemon/apiclient"
	"agentapprovals/daemon/tests/daemontest"
)

// relay takes the reviewer socket's place. For each request, filter says whether the daemon gets
// it, and whether the client gets the answer. If not, the relay hangs up.
func (d fixture) relay(filter func(*http.Request) (deliver, answer bool)) {
	daemonSocket := d.ReviewerSocket + ".real"
	daemontest.Must(d.t, os.Rename(d.ReviewerSocket, daemonSocket))
	listener, err := net.Listen("unix", d.ReviewerSocket)
	daemontest.Must(d.t, err)
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return apiclient.Socket(daemonSocket)(ctx) }}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		deliver, answer := filter(r)
		if !deliver {
			panic(http.ErrAbortHandler)
		}
		r.URL.Scheme, r.URL.Host = "http", r.Host
		response, err := transport.RoundTrip(r)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer response.Body.Close()
		if !answer {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(response.StatusCode)
		_, _ = io.Copy(w, response.Body) // aactl reports an answer that is cut short.
	})}
	go func() { _ = server.Serve(listener) }()
	d.t.Cleanup(func() { server.Close() })
}
