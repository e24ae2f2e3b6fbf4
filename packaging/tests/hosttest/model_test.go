//go:build hosts

package hosttest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// toolCall is what the model asks a host to run. An empty server means one of the host's own tools.
type toolCall struct{ id, server, tool, arguments string }

// dialect is the model API that a host speaks.
type dialect interface {
	// events are the data of the server-sent events that make a call, or with nil end the turn.
	events(call *toolCall) []string
	// heard returns the text that a request adds after the model's last words.
	heard(request []byte) string
}

// model stands in for a language model: it hands each request to the test, which says what comes next.
type model struct {
	dialect
	requests chan []byte
	replies  chan *toolCall
}

func (m model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Path != "/v1/messages" && r.URL.Path != "/v1/responses" {
		http.NotFound(w, r)
		return
	}
	var request struct{ Tools []json.RawMessage }
	var call *toolCall
	// A request with no tools is one that the host makes for itself, such as for a title.
	if json.Unmarshal(body, &request) == nil && len(request.Tools) > 0 {
		select {
		case m.requests <- body:
		case <-r.Context().Done():
			return
		}
		select {
		case call = <-m.replies:
		case <-r.Context().Done():
			return
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, data := range m.events(call) {
		var event struct{ Type string }
		_ = json.Unmarshal([]byte(data), &event) // The host refuses an event that is not JSON.
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event.Type, data)
	}
}

func quoted(text string) string {
	out, _ := json.Marshal(text) // A string always encodes.
	return string(out)
}

// textOf flattens content, which both APIs give as a string or as nested blocks.
func textOf(content json.RawMessage) string {
	var text string
	if json.Unmarshal(content, &text) == nil {
		return text
	}
	var blocks []struct {
		Text    string
		Content json.RawMessage
	}
	_ = json.Unmarshal(content, &blocks) // Anything else holds no text.
	var all strings.Builder
	for _, b := range blocks {
		all.WriteString(b.Text + textOf(b.Content) + "\n")
	}
	return all.String()
}
