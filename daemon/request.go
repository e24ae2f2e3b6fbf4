package daemon

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/strict"
)

// defaultPage is the size of a page unless the caller names one.
const defaultPage = 50

// request reads a call's input. The first problem stays in err, so a handler tests once.
type request struct {
	*http.Request
	w     http.ResponseWriter
	query url.Values
	body  []byte
	err   error
}

// newRequest refuses a parameter that the route does not list, and reads the body.
func newRequest(w http.ResponseWriter, r *http.Request, parameters []string) (*request, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, gate.Errorf(gate.CodeInvalid, "bad query: %v", err)
	}
	for name, values := range query {
		if !slices.Contains(parameters, name) || len(values) > 1 {
			return nil, gate.Errorf(gate.CodeInvalid, "unknown or repeated parameter %.64q", name)
		}
	}
	body, err := readBody(w, r)
	return &request{Request: r, w: w, query: query, body: body}, err
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := func() error {
		return gate.Errorf(gate.CodeLimit, "the request is larger than the limit of %d bytes", api.MaxBodyBytes)
	}
	switch {
	case r.ContentLength == 0 || r.Pattern == uploadRoute || r.Pattern == streamRoute:
		return nil, nil
	case r.ContentLength > api.MaxBodyBytes:
		return nil, tooLarge()
	}
	// The server lifts the deadline when the body has been read to its end.
	if err := http.NewResponseController(w).SetReadDeadline(time.Now().Add(ioTimeout)); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, api.MaxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	} else if err != nil {
		return nil, gate.Errorf(gate.CodeInvalid, "cannot read the request: %v", err)
	}
	return body, nil
}

func (r *request) fail(format string, args ...any) {
	if r.err == nil {
		r.err = gate.Errorf(gate.CodeInvalid, format, args...)
	}
}

func (r *request) id() string { return r.PathValue("id") }

func (r *request) origin() gate.Origin {
	return gate.Origin{Project: r.query.Get("project"), Branch: r.query.Get("branch"), Host: r.query.Get("host")}
}

// decode reads the body into v. An empty body is an empty object.
func (r *request) decode(v any) {
	if len(r.body) > 0 && r.err == nil {
		r.err = strict.Decode(r.body, v)
	}
}

func (r *request) require(present bool, name string) {
	if !present {
		r.fail("%q is required", name)
	}
}

func (r *request) number(name string, fallback int64) int64 {
	if !r.query.Has(name) {
		return fallback
	}
	n, err := strconv.ParseInt(r.query.Get(name), 10, 64)
	if err != nil || n < 0 {
		r.fail("%q is not a valid %s", r.query.Get(name), name)
	}
	return n
}

// offset may be negative, to count from the end.
func (r *request) offset() int64 {
	n, err := strconv.ParseInt(cmp.Or(r.query.Get("offset"), "0"), 10, 64)
	if err != nil {
		r.fail("%q is not a valid offset", r.query.Get("offset"))
	}
	return n
}

func (r *request) page() (before int64, limit int) {
	return r.number("cursor", 0), int(r.number("limit", defaultPage))
}

func (r *request) instant(name string) (t time.Time) {
	if r.query.Has(name) && t.UnmarshalText([]byte(r.query.Get(name))) != nil {
		r.fail("%s must be a time like 2027-01-31T09:00:00Z", name)
	}
	return t
}

func (r *request) wait() time.Duration {
	if !r.query.Has("wait") {
		return 0
	}
	seconds, err := strconv.ParseFloat(r.query.Get("wait"), 64)
	if err != nil || seconds < 0 || math.IsNaN(seconds) {
		r.fail("wait must be a number of seconds, zero or more")
		return 0
	}
	return time.Duration(min(seconds, api.MaxWait.Seconds()) * float64(time.Second))
}

// within returns a context that ends after d, or when the caller hangs up.
func (r *request) within(d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(r.Context(), d)
}
