package daemon

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// refusalPause slows a caller that ignores refusals, so that it cannot keep a processor busy with them.
const refusalPause = 25 * time.Millisecond

// route is one row of a socket's table. C is what the caller has proved itself to be.
type route[C any] struct {
	pattern    string
	parameters []string
	handle     func(C, *request) (any, error)
}

// table serves routes through serve, which identifies the caller. Whatever has no row is refused.
func table[C any](routes []route[C], serve func(http.ResponseWriter, *http.Request, route[C])) http.Handler {
	mux := http.NewServeMux()
	unknown := route[C]{pattern: "/", handle: func(_ C, r *request) (any, error) {
		return nil, gate.Errorf(gate.CodeNotFound, "this socket has no route %s %.100q", r.Method, r.URL.Path)
	}}
	for _, row := range append(routes, unknown) {
		mux.HandleFunc(row.pattern, func(w http.ResponseWriter, r *http.Request) { serve(w, r, row) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The mux would answer an odd path itself: in HTML, to anybody, and past every limit.
		if odd := r.URL.Path; !path.IsAbs(odd) || path.Clean(odd) != odd {
			serve(w, r, unknown)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

var statuses = map[gate.Code]int{
	gate.CodeInvalid:      http.StatusBadRequest,
	gate.CodeUnauthorized: http.StatusUnauthorized,
	gate.CodeNotFound:     http.StatusNotFound,
	gate.CodeConflict:     http.StatusConflict,
	gate.CodeWrongState:   http.StatusConflict,
	gate.CodeChecksFailed: http.StatusUnprocessableEntity,
	gate.CodeLimit:        http.StatusTooManyRequests,
	gate.CodeUnavailable:  http.StatusServiceUnavailable,
}

// respond sends a handler's answer, or logs and sends its refusal.
func (d *Daemon) respond(w http.ResponseWriter, r *http.Request, who caller, answer any, err error) {
	if stream, ok := answer.(interface{ send(http.ResponseWriter) }); ok && err == nil {
		stream.send(w)
		return
	}
	status := http.StatusOK
	if err != nil {
		refusal := gate.Refusal(err)
		if !errors.Is(err, context.Canceled) {
			d.refusals.record(who, r.Method+" "+r.URL.Path, refusal)
		}
		status, answer = cmp.Or(statuses[refusal.Code], http.StatusConflict), refusal
	}
	body := encode(answer)
	if who.role != gate.RoleOwner && (status == http.StatusTooManyRequests || status == http.StatusUnauthorized) {
		time.Sleep(refusalPause)
	}
	if err != nil && r.ContentLength != 0 {
		// The server would wait for an unread body, and with no limit.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(refusalTimeout))
		w.Header().Set("Connection", "close")
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	// If either call fails the peer has gone, and what was committed is there when it asks again.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(ioTimeout))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// encode returns JSON that is safe to print, since curl is a client too.
func encode(v any) []byte {
	text, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	if err != nil {
		return encode(gate.Refusal(err))
	}
	return append(escape.JSON(text), '\n')
}

func proposal(v gate.View, err error) (any, error) { return api.NewProposal(v), err }

func page(p gate.Page, err error) (any, error) {
	out := api.Page{Proposals: make([]api.Proposal, len(p.Views))}
	for i, v := range p.Views {
		out.Proposals[i] = api.NewProposal(v)
	}
	if p.Next != 0 {
		out.NextCursor = strconv.FormatInt(p.Next, 10)
	}
	return out, err
}
