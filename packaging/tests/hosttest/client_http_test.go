//go:build hosts

package hosttest

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestHostOverHTTP(t *testing.T) {
	// These are the commands that the manual gives.
	add := map[string]string{
		"claude": `claude mcp add --transport http web "$URL" --header 'Authorization: Bearer ${AA_TOKEN}'`,
		"codex":  `codex mcp add web --url "$URL" --bearer-token-env-var AA_TOKEN`,
	}
	eachHost(t, dt.AgentUID, func(t *testing.T, h *agentHost) {
		h.gateEnv = []string{"URL=" + serveHTTP(t, h.agent, "checkpoints"), "AA_TOKEN=" + h.agent.Token}
		h.sh(add[h.name])
		h.start(true)
		h.send("web", "request_approval", `{"action":"Deploy","waitSeconds":240}`)
		p := h.newest(1)
		h.decide("approve", p)
		h.hear(p.ID, `"state":"approved"`)
		if want := (gate.Origin{Host: h.clientName()}); p.Origin != want {
			t.Errorf("the origin is %+v, want %+v", p.Origin, want)
		}
		h.finish()
	})
}

// browserClient opens a session from a page, pings inside it, and prints what came of it.
const browserClient = `
import { chromium } from "playwright-core";
const [executablePath, url, token, ...origins] = process.argv.slice(1);
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage();
for (const origin of origins) {
  await page.goto(origin);
  console.log(await page.evaluate(async ([url, token]) => {
    const headers = { Authorization: "Bearer " + token, "Content-Type": "application/json", Accept: "application/json, text/event-stream" };
    const post = (method, params) => fetch(url, { method: "POST", headers, body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }) });
    try {
      const opened = await post("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "page", version: "1" } });
      headers["Mcp-Session-Id"] = opened.headers.get("Mcp-Session-Id");
      return (await post("ping")).status;
    } catch (error) {
      return error.name;
    }
  }, [url, token]) + "");
}
await browser.close();`

func TestBrowserOrigins(t *testing.T) {
	t.Parallel()
	installed(t, "node_modules/playwright-core")
	site := func() string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", "text/html") }))
		t.Cleanup(server.Close)
		return server.URL
	}
	a, listed, other := dt.Start(t, "").Agent("a"), site(), site()
	cmd := exec.CommandContext(t.Context(), dt.NeedProgram(t, "node"), "--input-type=module", "-e", browserClient, "--",
		dt.NeedProgram(t, "chromium"), serveHTTP(t, a, "--allow-origin", listed), a.Token, listed, other)
	cmd.Stderr = t.Output()
	if out, err := cmd.Output(); err != nil || strings.TrimSpace(string(out)) != "200\nTypeError" {
		t.Errorf("got %q, %v; want the listed origin served and the other blocked", out, err)
	}
}
