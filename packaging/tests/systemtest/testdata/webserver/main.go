// Command webserver is an MCP server on a test machine's loopback, which wants a secret header.
package main

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type note struct {
	Text string `json:"text"`
}

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "webserver", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "post"}, func(_ context.Context, _ *mcp.CallToolRequest, in note) (*mcp.CallToolResult, note, error) {
		return nil, note{"posted " + in.Text}, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != os.Getenv("WANT") {
			http.Error(w, "wrong key", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})))
}
