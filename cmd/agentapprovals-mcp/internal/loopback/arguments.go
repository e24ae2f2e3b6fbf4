package loopback

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type argumentsKey struct{}

// stashArguments moves a call's arguments from the body to the context if they hold a number beyond
// a float64. The SDK decodes them to check the Mcp-Name header, and would refuse a call that stdio accepts.
func stashArguments(r *http.Request, call jsonrpc.Request) *http.Request {
	var params map[string]json.RawMessage
	if json.Unmarshal(call.Params, &params) != nil {
		return r
	}
	arguments := params["arguments"]
	if arguments == nil || json.Unmarshal(arguments, new(any)) == nil {
		return r
	}
	delete(params, "arguments")
	// Neither can fail: all of it has just been decoded.
	call.Params, _ = json.Marshal(params)
	body, _ := jsonrpc.EncodeMessage(&call)
	r = r.WithContext(context.WithValue(r.Context(), argumentsKey{}, arguments))
	r.Body = io.NopCloser(bytes.NewReader(body))
	return r
}

// restoreArguments undoes stashArguments. Without a session, a call has the values of its request's context.
func restoreArguments(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if call, ok := request.(*mcp.CallToolRequest); ok {
			if arguments, stashed := ctx.Value(argumentsKey{}).(json.RawMessage); stashed {
				call.Params.Arguments = arguments
			}
		}
		return next(ctx, method, request)
	}
}
