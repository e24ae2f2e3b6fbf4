package loopback

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"agentapprovals/cmd/agentapprovals-mcp/internal/adapter"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate/escape"
)

// ParseOrigin returns an origin as a browser writes it in the Origin header.
func ParseOrigin(text string) (string, error) {
	origin := strings.ToLower(strings.TrimSuffix(text, "/"))
	u, err := url.Parse(origin)
	if err != nil || u.Hostname() == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
		return "", errors.New("it must be one exact origin with no path or wildcard, such as http://localhost:6274")
	}
	if u.Scheme == "http" && u.Port() == "80" || u.Scheme == "https" && u.Port() == "443" {
		origin = strings.TrimSuffix(origin, ":"+u.Port())
	}
	return origin, nil
}

// guard lets through the requests that carry the token and come from an allowed account, unless a
// foreign page sent them. The token is not enough: another account can take the port while the server is down, and so obtain it.
type guard struct {
	Config
	next http.Handler
}

func (g guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Vary", "Origin")
	origin := r.Header.Get("Origin")
	listed := slices.Contains(g.Origins, origin)
	if listed {
		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Expose-Headers", sessionHeader+", WWW-Authenticate")
	}
	uid, err := callerUID(r)
	own := err == nil && int(uid) == os.Getuid()
	r.Header.Set(adapter.OwnAccountHeader, strconv.FormatBool(own && origin == ""))
	switch {
	case !own && (err != nil || !slices.Contains(g.Users, uid)):
		http.Error(w, "this account is not allowed; call from the server's account, or start agentapprovals-mcp with --allow-user USER", http.StatusForbidden)
	case !isLocalHost(r.Host):
		http.Error(w, "the Host header must be localhost or a loopback address", http.StatusForbidden)
	case origin != "" && !listed && origin != "http://"+r.Host:
		http.Error(w, "this origin is not allowed; start agentapprovals-mcp with --allow-origin ORIGIN", http.StatusForbidden)
	case listed && r.Method == http.MethodOptions:
		preflight(w, r)
	case !g.authorized(r):
		w.Header().Set("WWW-Authenticate", `Bearer realm="agentapprovals"`)
		http.Error(w, "send the agent's current token in the header `Authorization: Bearer TOKEN`", http.StatusUnauthorized)
	case r.URL.Path != path:
		http.Error(w, "the endpoint is "+path, http.StatusNotFound)
	default:
		g.next.ServeHTTP(w, r)
	}
}

func callerUID(r *http.Request) (uint32, error) {
	client, _ := netip.ParseAddrPort(r.RemoteAddr) // The server has written it.
	return peerUID(client, r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort())
}

// isLocalHost prevents DNS rebinding. Any port will do, because a tunnel changes it.
func isLocalHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && address.IsLoopback()
}

// preflight needs no token, because a browser sends none with it.
func preflight(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	// No fixed list would do: a tool's schema can name headers of its own.
	w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.Header().Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}

// authorized reads the file each time, so that a new token takes effect at once.
func (g guard) authorized(r *http.Request) bool {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return false
	}
	token, err := apiclient.ReadToken(g.TokenFile)
	if err != nil {
		// The caller may be anyone, so only the log gets the cause.
		fmt.Fprintln(os.Stderr, "agentapprovals-mcp:", escape.Line(err.Error()))
		return false
	}
	return subtle.ConstantTimeCompare([]byte(strings.TrimSpace(bearer)), []byte(token)) == 1
}
