package loopback

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"agentapprovals/cmd/agentapprovals-mcp/internal/stdio"
)

// readMessage returns the message in a POST and leaves the body to be read again, or refuses it and
// returns nil. It parses with the stdio transport, so that both refuse the same messages.
func readMessage(w http.ResponseWriter, r *http.Request) jsonrpc.Message {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, stdio.MaxLineBytes))
	if _, long := errors.AsType[*http.MaxBytesError](err); long {
		http.Error(w, fmt.Sprintf("the message is longer than the limit of %d bytes, so it was not read; send less", stdio.MaxLineBytes), http.StatusRequestEntityTooLarge)
		return nil
	}
	if err != nil {
		http.Error(w, "cannot read the message: it did not arrive whole and in time", http.StatusBadRequest)
		return nil
	}
	// JSON allows a tab exactly where it allows a newline, so this makes one line of the same meaning.
	body = bytes.ReplaceAll(body, []byte("\n"), []byte("\t"))
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	r.Body = io.NopCloser(bytes.NewReader(body))

	var answer refusal
	line, err := stdio.Transport(bytes.NewReader(body), &answer, nil).Connect(r.Context())
	if err != nil {
		http.Error(w, "cannot read the message: "+err.Error(), http.StatusInternalServerError)
		return nil
	}
	defer line.Close()
	message, err := line.Read(context.WithoutCancel(r.Context()))
	if err != nil {
		answer.send(w)
		return nil
	}
	return message
}

// refusal holds the stdio transport's reply to a line that it refuses.
type refusal struct{ bytes.Buffer }

func (*refusal) Close() error { return nil }

func (r *refusal) send(w http.ResponseWriter) {
	if r.Len() == 0 {
		http.Error(w, "cannot read the message: the body must hold one JSON-RPC object", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	// The refusal of a tool call is a result, which a client passes to the model only with status 200.
	message, _ := jsonrpc.DecodeMessage(r.Bytes())
	if response, ok := message.(*jsonrpc.Response); !ok || response.Error != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	_, _ = r.WriteTo(w) // A client that has gone needs no answer.
}
