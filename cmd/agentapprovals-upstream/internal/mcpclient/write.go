package mcpclient

import (
	"context"
	"crypto/rand"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/export/upstream/wire"
)

// notifyTimeout bounds the sending of a cancellation to a server that does not read.
const notifyTimeout = time.Second

// write is a plan's call. It travels through the SDK to the transport in the call's context.
type write struct {
	progressToken string
	output        func(line string)
	// id is set once: by the transport when it sends the call, or to no ID by a cancellation that comes first.
	id atomic.Pointer[jsonrpc.ID]
}

type writeKey struct{}

// writeOf returns the plan's call that ctx belongs to, or nil.
func writeOf(ctx context.Context) *write {
	w, _ := ctx.Value(writeKey{}).(*write)
	return w
}

// claim reports whether a request may be sent. For a plan's call that is true at most once.
func (w *write) claim(id jsonrpc.ID) bool { return w == nil || w.id.CompareAndSwap(nil, &id) }

var errNeverSent = &wire.Failure{Message: "the server had not received it", NotSent: true}

type answer struct {
	result *mcp.CallToolResult
	err    error
}

// Write implements serve.Backend.
func (c *client) Write(ctx context.Context, r wire.Request, output func(string)) (result jsontext.Value, err error) {
	w := &write{progressToken: rand.Text(), output: output}
	params := &mcp.CallToolParams{Name: r.Tool, Arguments: stdjson.RawMessage(r.Arguments), Meta: mcp.Meta{"progressToken": w.progressToken}}
	if c.perRequestLogLevel() {
		params.Meta[mcp.MetaKeyLogLevel] = logLevel //nolint:staticcheck // See askForLogs.
	}
	// The SDK stops listening when a call's context ends, and we want the answer even after a cancellation.
	listening, stop := context.WithCancel(context.WithValue(context.WithoutCancel(ctx), writeKey{}, w))
	defer stop()
	answered := make(chan answer, 1)
	go func() {
		result, err := c.session.CallTool(listening, params)
		answered <- answer{result, err}
	}()
	select {
	case a := <-answered:
		result, err = encodeResult(a.result, a.err)
	case <-ctx.Done():
		result, err = c.cancel(listening, w, answered)
	}
	// No other plan may start while this call could still have an effect.
	failure, failed := errors.AsType[*wire.Failure](err)
	if failed && (failure.MayBeRunning || failure == errStopped) && c.Kill() {
		message := failure.Message + ", so its process was ended"
		return nil, &wire.Failure{Message: message, SessionEnded: true}
	}
	return result, err
}

var errStopped = &wire.Failure{Message: "the server broke the call off"}

// cancel asks the server to stop a call, and returns its result if it succeeds all the same.
func (c *client) cancel(ctx context.Context, w *write, answered <-chan answer) (jsontext.Value, error) {
	if w.claim(jsonrpc.ID{}) {
		return nil, errNeverSent
	}
	limited, stop := context.WithTimeout(ctx, notifyTimeout)
	defer stop()
	c.Notify(limited, &jsonrpc.Request{Method: "notifications/cancelled", Params: fmt.Appendf(nil, `{"requestId":%d}`, w.id.Load().Raw())})
	select {
	case a := <-answered:
		if failure, failed := errors.AsType[*wire.Failure](a.err); failed {
			return nil, failure
		} else if a.err == nil && a.result.IsError {
			return nil, errStopped
		} else if a.err == nil {
			return encodeResult(a.result, nil)
		}
		// Some SDKs answer a cancellation with a JSON-RPC error at once, while the tool runs on.
	case <-time.After(c.CancelGrace()):
	}
	return nil, &wire.Failure{Message: "the server did not confirm that it stopped", MayBeRunning: true}
}
