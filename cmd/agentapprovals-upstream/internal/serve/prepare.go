package serve

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/export/upstream/wire"
)

// Preparer is a Backend that draws up its plans itself. Its errors are masked. Its results and streams are
// not: they hold only what the agent sent or may fetch, and a mask would make a review false.
type Preparer interface {
	// Open returns the function that serves a read on the request's stream.
	Open(ctx context.Context, r wire.Request) (serve func() error, err error)
	// Prepare reads the input from the request's stream.
	Prepare(ctx context.Context, r wire.Request) (made api.Preparation, preview []byte, err error)
	Drift(ctx context.Context, r wire.Request) error
	ReadBack(ctx context.Context, r wire.Request) (jsontext.Value, error)
	Release(closed []string) (held []string, err error)
	CheckAccess(ctx context.Context, denied []string) error
}

func handlePreparer(ctx context.Context, r wire.Request, backend Preparer, out *responder) (err error) {
	response := wire.Response{ID: r.ID}
	after := func() error { return nil }
	switch r.Op {
	case wire.Open:
		after, err = backend.Open(ctx, r)
	case wire.Prepare:
		var preview []byte
		response.Preparation, preview, err = backend.Prepare(ctx, r)
		after = func() error { _, err := r.Stream.Write(preview); return err }
	case wire.Drift:
		err = backend.Drift(ctx, r)
	case wire.ReadBack:
		response.Result, err = backend.ReadBack(ctx, r)
	case wire.Release:
		response.Held, err = backend.Release(r.Closed)
	case wire.CheckAccess:
		err = backend.CheckAccess(ctx, r.Denied)
	default:
		err = errVersions
	}
	if err == nil {
		out.send(response)
		_ = after() // Whoever reads the stream finds it cut short.
	}
	return err
}
