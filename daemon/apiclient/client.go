// Package apiclient has a client for each of the daemon's sockets.
//
// A refusal is returned as a *gate.Error, and silence as an *UnreachableError.
package apiclient

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// UnreachableError means that no answer came. Unless NotSent says otherwise, the request may have been served.
type UnreachableError struct {
	Err error
	// sentBefore is whether an earlier attempt may have arrived.
	sentBefore bool
}

func (e *UnreachableError) Error() string { return "cannot reach the daemon: " + e.Err.Error() }
func (e *UnreachableError) Unwrap() error { return e.Err }

const (
	// A daemon that restarts drops the connections that it has not read yet.
	resends     = 6
	resendDelay = 10 * time.Millisecond
	maxIdle     = 32
)

type client struct {
	dial      Dialer
	transport *http.Transport
	token     func() (string, error)
}

func newClient(dial Dialer) client {
	return client{dial: dial, transport: &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		MaxIdleConnsPerHost: maxIdle,
		DisableCompression:  true,
	}}
}

// Close drops idle connections.
func (c client) Close() { c.transport.CloseIdleConnections() }

// request is one call to the daemon.
type request struct {
	method, path string
	query        url.Values
	body         []byte
	// idempotent says that the daemon counts the request once however often it arrives, so that
	// it may be sent again when its answer is lost.
	idempotent bool
}

func get[Out any](ctx context.Context, c client, path string, query url.Values) (Out, error) {
	return call[Out](ctx, c, request{method: http.MethodGet, path: path, query: query, idempotent: true})
}

// post sends in as the body of r.
func post[Out any](ctx context.Context, c client, r request, in any) (out Out, err error) {
	if r.body, err = json.Marshal(in); err != nil {
		return out, gate.Errorf(gate.CodeInvalid, "cannot encode the request: %v", err)
	}
	r.method = http.MethodPost
	return call[Out](ctx, c, r)
}

// once is a request that is never sent again: a second copy would be refused, or would count twice.
func once(path string) request { return request{path: path} }

func idempotent(path string, query url.Values) request {
	return request{path: path, query: query, idempotent: true}
}

func call[Out any](ctx context.Context, c client, r request) (out Out, err error) {
	if len(r.body) > api.MaxBodyBytes {
		return out, gate.Errorf(gate.CodeLimit, "the request has %d bytes and the limit is %d", len(r.body), api.MaxBodyBytes)
	}
	for attempt, sent := 0, false; ; attempt++ {
		err = c.exchange(ctx, r, bytes.NewReader(r.body), int64(len(r.body)), decodeInto(&out))
		silence, ok := errors.AsType[*UnreachableError](err)
		if !ok {
			return out, err
		}
		again := silence.worthResending(r)
		if silence.sentBefore = sent; !again || attempt == resends || ctx.Err() != nil {
			return out, err
		}
		sent = !silence.NotSent()
		time.Sleep(resendDelay * (1<<attempt - 1))
	}
}

// NotSent reports whether the request is known never to have reached the daemon.
func (e *UnreachableError) NotSent() bool {
	op, ok := errors.AsType[*net.OpError](e.Err)
	return ok && op.Op == "dial" && !e.sentBefore
}

func (e *UnreachableError) worthResending(r request) bool {
	if e.NotSent() {
		return errors.Is(e.Err, syscall.EAGAIN) // The socket's backlog is full, which passes.
	}
	return r.idempotent
}

// exchange sends r once, and gives read the body of a successful answer.
func (c client) exchange(ctx context.Context, r request, body io.Reader, size int64, read func(io.Reader) error) error {
	target := "http://agentapprovals" + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	out, err := http.NewRequestWithContext(ctx, r.method, target, body)
	if err != nil {
		return err
	}
	out.ContentLength, out.Header = size, http.Header{"User-Agent": nil}
	if c.token != nil {
		token, err := c.token()
		if err != nil {
			return err
		}
		out.Header.Set("Authorization", "Bearer "+token)
	}
	send := c.transport.RoundTrip
	if size < 0 {
		send = c.sendDuplex
	}
	response, err := send(out)
	if err != nil {
		return &UnreachableError{Err: err}
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return read(response.Body)
	}
	refusal := new(gate.Error)
	return cmp.Or[error](decodeInto(refusal)(response.Body), refusal)
}

// sendDuplex sends a request on a connection of its own, which ends with the request's context. http.Transport
// would wait for a blocked body when the daemon hangs up, and can lose an answer that comes before the body's end.
func (c client) sendDuplex(r *http.Request) (*http.Response, error) {
	conn, err := c.dial(r.Context())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(r.Context(), func() { conn.Close() })
	go func() {
		if r.Write(conn) != nil {
			_ = conn.(*net.UnixConn).CloseWrite() // The daemon then refuses a body that has no end.
		}
	}()
	return http.ReadResponse(bufio.NewReader(conn), r)
}

func decodeInto(v any) func(io.Reader) error {
	return func(body io.Reader) error {
		text, err := io.ReadAll(body)
		if err != nil {
			return &UnreachableError{Err: err}
		}
		if err := json.Unmarshal(text, v); err != nil {
			return fmt.Errorf("cannot read the daemon's answer: %w", err)
		}
		return nil
	}
}

// download streams the answer to a GET into w.
func (c client) download(ctx context.Context, path string, w io.Writer) (size int64, err error) {
	err = c.exchange(ctx, request{method: http.MethodGet, path: path}, nil, 0, func(body io.Reader) (err error) {
		size, err = io.Copy(w, body)
		return err
	})
	return size, err
}

// segment keeps text from a caller inside one path segment, even "" and "..".
func segment(s string) string {
	if s == "" || s == "." || s == ".." {
		s += " "
	}
	return url.PathEscape(s)
}

func proposalPath(id string) string { return "/v1/proposals/" + segment(id) }

// number is empty for zero, which stands for the default.
func number[N int | int64](n N) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}

func seconds(d time.Duration) string {
	if d <= 0 {
		return ""
	}
	return strconv.FormatFloat(d.Seconds(), 'f', 3, 64)
}

// query takes names and values in turn, and drops the empty ones.
func query(pairs ...string) url.Values {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if v := pairs[i+1]; v != "" {
			values.Set(pairs[i], v)
		}
	}
	return values
}

// Progress returns a proposal with its output from offset on, which counts from the end if it is negative. If there is no such output yet, it
// waits up to wait for some, or for the proposal to move on from the state seen, which may be empty.
func (c client) Progress(ctx context.Context, id string, seen gate.State, offset int64, wait time.Duration) (api.Progress, error) {
	return get[api.Progress](ctx, c, proposalPath(id)+"/progress", query("seen", string(seen), "offset", number(offset), "wait", seconds(wait)))
}
