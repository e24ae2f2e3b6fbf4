package serve

import (
	"context"
	"io"
	"strings"
	"unicode/utf8"

	"agentapprovals/daemon/api"
	"agentapprovals/export/upstream/wire"
)

// Runner is a Backend whose tools are actions. It masks their output itself, since that must come before any cut.
// The command lines are not masked: they go only to the owner, who approves them exactly.
type Runner interface {
	Resolve(r wire.Request) (api.Commands, error)
	// Read returns a command's output, and Write streams it. Both stop the command when ctx ends.
	Read(ctx context.Context, r wire.Request) (*api.Exit, error)
	Write(ctx context.Context, r wire.Request, output io.Writer) (*api.Exit, error)
	CheckAccess(r wire.Request) error
}

func handleRunner(ctx context.Context, r wire.Request, backend Runner, out *responder) (err error) {
	response := wire.Response{ID: r.ID}
	switch r.Op {
	case wire.Resolve:
		response.Commands, err = backend.Resolve(r)
	case wire.Read:
		response.Exit, err = backend.Read(ctx, r)
	case wire.Write:
		response.Exit, err = backend.Write(ctx, r, outputWriter{out, r.ID})
	case wire.CheckAccess:
		err = backend.CheckAccess(r)
	default:
		err = errVersions
	}
	if err == nil {
		out.send(response)
	}
	return err
}

// outputWriter sends a call's output as it is.
type outputWriter struct {
	out *responder
	id  int64
}

func (w outputWriter) Write(p []byte) (int, error) {
	const most = 64 << 10
	for text := strings.ToValidUTF8(string(p), "\uFFFD"); text != ""; {
		n := min(len(text), most)
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n--
		}
		w.out.send(wire.Response{ID: w.id, Output: text[:n]})
		text = text[n:]
	}
	return len(p), nil
}
