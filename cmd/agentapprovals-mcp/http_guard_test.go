package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"agentapprovals/cmd/agentapprovals-mcp/internal/loopback"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
)

func TestHTTPBearer(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	a := d.Agent("a")
	e := listen(t, a).session()
	for _, wrong := range []string{"", "Bearer", a.Token, "Basic " + a.Token, "Bearer " + a.Token[1:], "Bearer " + a.Token + "x", "Bearer " + d.Agent("b").Token} {
		for _, method := range []string{"POST", "GET", "DELETE", "OPTIONS"} {
			header, _ := e.with("Authorization", wrong).want(http.StatusUnauthorized, method, pingBody)
			wantText(t, header.Get("WWW-Authenticate"), "Bearer")
		}
	}
	e.with("Authorization", "bearer "+a.Token).want(http.StatusOK, "POST", pingBody)

	token, hash := apiclient.NewToken()
	_, err := d.Reviewer.RotateAgent(t.Context(), a.Name, hash)
	dt.Must(t, err)
	dt.Must(t, os.WriteFile(a.TokenFile, []byte(token+"\r\n"), 0o600))
	e.want(http.StatusUnauthorized, "POST", pingBody)
	e = e.with("Authorization", "Bearer "+token)
	wantText(t, e.call("check_markdown", encoded(t, dt.Args{Markdown: dt.Document("One")})).reply(t).line, `"ok":true`)

	dt.Must(t, os.WriteFile(a.TokenFile, nil, 0o600))
	e.want(http.StatusUnauthorized, "POST", pingBody)
	e.with("Authorization", "Bearer ").want(http.StatusUnauthorized, "POST", pingBody)
}

// A token that was collected from the port is worth nothing in another account.
func TestHTTPAdmitsOnlyAllowedAccounts(t *testing.T) {
	t.Parallel()
	a := dt.StartIsolated(t, "").AgentAs("a", dt.AgentUID)
	for _, address := range []string{"127.0.0.1:0", "127.0.0.2:0", "[::1]:0"} {
		e := listen(t, a, "--http", address, "--allow-user", fmt.Sprint(dt.OwnerUID))
		for uid, want := range map[uint32]string{dt.AgentUID: "200", dt.OwnerUID: "200", dt.OtherUID: "403", 0: "403"} {
			args := []string{"-s", "-o", "/dev/null", "-w", "%{http_code}", "-d", initializeBody, e.url}
			for name, value := range e.headers {
				args = append(args, "-H", name+": "+value)
			}
			if got, err := dt.Command(uid, dt.NeedProgram(t, "curl"), args...).Output(); string(got) != want {
				t.Errorf("UID %d got %s, %v from %s; want %s", uid, got, err, e.url, want)
			}
		}
	}
}

func TestHTTPHostAndOrigin(t *testing.T) {
	t.Parallel()
	e := listen(t, dt.Start(t, "").Agent("a"), "--allow-origin", "http://localhost:6274", "--allow-origin", "https://App.example:443/")
	for _, host := range []string{"localhost", "localhost:9", "[::1]:9"} {
		e.with("Host", host).want(http.StatusOK, "POST", pingBody)
	}
	for _, host := range []string{"rebound.example", "localhost.example:80", "127.0.0.1.example", "0.0.0.0"} {
		e.with("Host", host).with("Origin", "http://"+host).want(http.StatusForbidden, "POST", pingBody)
		e.with("Host", host).want(http.StatusForbidden, "POST", pingBody)
	}
	for _, origin := range []string{"null", "http://localhost", "http://localhost:6275", "http://app.example", "https://app.example.net"} {
		for _, method := range []string{"POST", "GET", "OPTIONS"} {
			if header, _ := e.with("Origin", origin).want(http.StatusForbidden, method, pingBody); header.Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s may read the answer to %s", origin, method)
			}
		}
	}
	for _, origin := range []string{"http://localhost:6274", "https://app.example"} {
		page := e.with("Origin", origin)
		anonymous := page.with("Authorization", "")
		preflight, _ := anonymous.with("Access-Control-Request-Headers", "authorization,mcp-name").want(http.StatusNoContent, "OPTIONS", "")
		wantText(t, preflight.Get("Access-Control-Allow-Headers"), "authorization", "mcp-name")
		wantText(t, preflight.Get("Access-Control-Allow-Methods"), "POST", "DELETE")
		refused, _ := anonymous.want(http.StatusUnauthorized, "POST", initializeBody)
		served, _ := page.want(http.StatusOK, "POST", initializeBody)
		wantText(t, served.Get("Access-Control-Expose-Headers"), "Mcp-Session-Id")
		for _, header := range []http.Header{preflight, refused, served} {
			if got := header.Get("Access-Control-Allow-Origin"); got != origin {
				t.Errorf("allowed %q, want %q", got, origin)
			}
		}
	}
	e.url = strings.TrimSuffix(e.url, "mcp")
	e.want(http.StatusNotFound, "POST", pingBody)
}

func TestHTTPSessionsAreBounded(t *testing.T) {
	t.Parallel()
	e := listen(t, dt.Start(t, "").Agent("a"))
	idle, recent := e.session(), e.session()
	var busy endpoint
	for range loopback.MaxSessions - 2 {
		busy = e.session()
		busy.begin("GET", "")
	}
	recent.want(http.StatusOK, "POST", pingBody)
	e.session().begin("GET", "")
	idle.want(http.StatusNotFound, "POST", pingBody)
	recent.want(http.StatusOK, "POST", pingBody)

	recent.begin("GET", "")
	e.want(http.StatusServiceUnavailable, "POST", initializeBody)
	wantText(t, e.call("check_markdown", `{"markdown":"a"}`).reply(t).line, `"digest"`)
	busy.want(http.StatusNoContent, "DELETE", "")
	busy.want(http.StatusNotFound, "POST", pingBody)
	e.session()
}
