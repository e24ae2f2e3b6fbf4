package daemon_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestMain(m *testing.M) { os.Exit(dt.Main(m)) }

var ctx = context.Background()

// unlimited lifts the limits for a test that is about something else.
const unlimited = "[limits]\npending = 1000000\nrequests_per_second = 1000000\n"

// raw sends one request as curl would, and returns the refusal's code, or "" on success.
func raw(t testing.TB, dial apiclient.Dialer, token, method, path, body string) (gate.Code, string) {
	t.Helper()
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequest(method, "http://gate"+path, strings.NewReader(body))
	dt.Must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := transport.RoundTrip(request)
	dt.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	dt.Must(t, err)
	if response.StatusCode == http.StatusOK {
		return "", string(text)
	}
	var refusal gate.Error
	if err := json.Unmarshal(text, &refusal); err != nil || refusal.Code == "" {
		t.Fatalf("%s %s: %s with body %q", method, path, response.Status, text)
	}
	return refusal.Code, string(text)
}

func quote(s string) string {
	text, _ := json.Marshal(s)
	return string(text)
}

// steps returns the types of a proposal's events, in order.
func steps(d *dt.Daemon, id string) string {
	var types []string
	for _, e := range d.Events(id) {
		types = append(types, string(e.Type))
	}
	return strings.Join(types, " ")
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func wantIn(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("want %q in %q", part, text)
	}
}

func exports(t testing.TB, d *dt.Daemon) int {
	t.Helper()
	entries, err := os.ReadDir(d.Exports())
	dt.Must(t, err)
	return len(entries)
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	dt.Must(t, err)
	return string(text)
}
