// Package loopback serves an MCP server as Streamable HTTP, to this machine alone.
//
// Unlike a pipe, a port is open to every local account and to every page in a browser, and the SDK
// authenticates nobody. So each request passes a guard first, then the same filter as a line on
// stdio, and only then reaches the SDK.
package loopback

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
)

const (
	path = "/mcp"
	// Nothing limits the time of an answer: a wait has its own limit, and a stream has none.
	headerTimeout  = 10 * time.Second
	requestTimeout = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// stopGrace lets short calls finish. Waits are cut, which loses nothing: the daemon has the proposal.
	stopGrace = time.Second
)

// Config says where to listen and whom to let in.
type Config struct {
	// Address comes from ParseAddress, and each of Origins from ParseOrigin.
	Address   netip.AddrPort
	Origins   []string
	TokenFile string
	// Users may call, besides the server's own UID.
	Users []uint32
}

// ParseAddress returns a loopback address with its port. It resolves no names, since DNS could return any address.
func ParseAddress(text string) (netip.AddrPort, error) {
	if port, ok := strings.CutPrefix(text, "localhost:"); ok {
		text = "127.0.0.1:" + port
	}
	address, err := netip.ParseAddrPort(text)
	if err != nil || !address.Addr().IsLoopback() {
		return netip.AddrPort{}, errors.New("it must be a loopback address and a port, such as 127.0.0.1:8765")
	}
	return address, nil
}

// Serve writes the endpoint's URL to out once it listens, and serves until ctx ends.
func Serve(ctx context.Context, server *mcp.Server, config Config, out io.Writer) error {
	if _, err := apiclient.ReadToken(config.TokenFile); err != nil {
		return fmt.Errorf("%w; set %s to the file that `aactl agent add` wrote", err, api.EnvTokenFile)
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(config.Address))
	if err != nil {
		return fmt.Errorf("%w; choose another port, or 0 for a free one", err)
	}
	web := &http.Server{
		Handler:           guard{config, newRouter(server)},
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout,
		MaxHeaderBytes: maxHeaderBytes, DisableGeneralOptionsHandler: true,
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	fmt.Fprintf(out, "http://%s%s\n", listener.Addr(), path)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	if web.Shutdown(grace) != nil {
		return web.Close()
	}
	return nil
}
