package mcpclient

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// transport carries messages to a server. Unlike the SDK's own transports, it lets one call fail
// without the others, so that a bad reply to a read cannot cost a plan its answer.
type transport interface {
	// Call sends a request once and returns its response. If none comes, the error is ctx's or holds a *wire.Failure.
	Call(ctx context.Context, request *jsonrpc.Request) (*jsonrpc.Response, error)
	// Notify sends a message that gets no response, as well as it can.
	Notify(ctx context.Context, message jsonrpc.Message)
	// CancelGrace is how long it is worth waiting for the answer to a cancelled call.
	CancelGrace() time.Duration
	// Kill ends the server and reports true, if the server is ours to end.
	Kill() bool
	Done() <-chan struct{}
	Close()
}

// handler takes a request or notification from the server, and returns the response if one is due.
// w is the plan's call in flight, if any. exclusive says that the message cannot be about a read.
type handler func(message *jsonrpc.Request, w *write, exclusive bool) *jsonrpc.Response

// connection offers a transport to the SDK, which gets only the responses to its own requests.
type connection struct {
	transport transport
	responses chan *jsonrpc.Response
	closed    chan struct{}
	close     func()
}

func newConnection(t transport) *connection {
	c := &connection{transport: t, responses: make(chan *jsonrpc.Response), closed: make(chan struct{})}
	c.close = sync.OnceFunc(func() { close(c.closed) })
	return c
}

func (c *connection) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (c *connection) SessionID() string { return "" }

func (c *connection) Close() error {
	c.close()
	return nil
}

func (c *connection) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case response := <-c.responses:
		return response, nil
	case <-c.closed:
		return nil, io.EOF
	}
}

// Write hands a failed call back as its response, since the SDK ends the session on an error from Write.
func (c *connection) Write(ctx context.Context, message jsonrpc.Message) error {
	request, ok := message.(*jsonrpc.Request)
	if !ok || !request.IsCall() {
		c.transport.Notify(ctx, message)
		return nil
	}
	response, err := c.transport.Call(ctx, request)
	if err != nil {
		response = &jsonrpc.Response{ID: request.ID, Error: err}
	} else if refusal, ok := errors.AsType[*jsonrpc.Error](response.Error); ok && refusal.Code == mcp.CodeHeaderMismatch {
		refusal.Code = jsonrpc.CodeInvalidRequest // The SDK would send the call again.
	}
	select {
	case c.responses <- response:
	case <-c.closed:
	}
	return nil
}
