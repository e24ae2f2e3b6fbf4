//go:build hosts

package hosttest

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
)

// The suite's other scenarios need tools, resources or prompts with names of its own, or a
// capability that the adapter does not declare.
var conformanceScenarios = []string{
	"server-initialize", "ping", "tools-list", "resources-list", "server-sse-multiple-streams", "dns-rebinding-protection",
}

var conformancePassed = regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed, 0 warnings`)

func TestConformance(t *testing.T) {
	t.Parallel()
	node, suite := installed(t, "../../../.cache/node/bin/node"), installed(t, "node_modules/.bin/conformance")
	a := dt.Start(t, "").Agent("a")
	// Of the three sets, this one has resources as well as tools.
	adapter, err := url.Parse(serveHTTP(t, a, "checkpoints"))
	dt.Must(t, err)
	// The suite cannot send a bearer. The proxy adds one, and leaves Host and Origin as they came.
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = adapter.Scheme, adapter.Host
		r.Out.Header.Set("Authorization", "Bearer "+a.Token)
	}})
	t.Cleanup(proxy.Close)
	for _, scenario := range conformanceScenarios {
		t.Run(scenario, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), node, suite, "server", "--url", proxy.URL+adapter.Path, "--scenario", scenario)
			cmd.Dir = t.TempDir()
			if out, err := cmd.CombinedOutput(); err != nil || !conformancePassed.Match(out) {
				t.Errorf("ended with %v:\n%s", err, out)
			}
		})
	}
}
