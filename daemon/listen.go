package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"agentapprovals/peercred"
)

// Listen binds a socket in the state folder. Call it after Open, whose lock proves that a socket
// already there is a dead daemon's.
func Listen(path string) (*net.UnixListener, error) {
	if limit := len(unix.RawSockaddrUnix{}.Path) - 1; len(path) > limit {
		return nil, fmt.Errorf("cannot listen on %s: a socket's path has at most %d bytes; choose a shorter folder", path, limit)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	// Anyone may connect: the peer's credentials decide, and a refusal can then say why.
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// peer is a connection, and the UID that the kernel gave for it before anything was read.
type peer struct {
	*net.UnixConn
	uid uint32
	// onClose, if set, is called when the connection closes.
	onClose func()
	// active is whether a request is being served. Until then, lines counts those that have arrived.
	active atomic.Bool
	lines  atomic.Int64
}

func (p *peer) Close() error {
	if p.onClose != nil {
		p.onClose()
	}
	return p.UnixConn.Close()
}

// listener hands the HTTP server only the peers that admit accepts. admit disposes of the others.
type listener struct {
	*net.UnixListener
	admit func(*peer) bool
}

func (l listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		uid, err := peercred.UID(conn)
		if err != nil {
			conn.Close()
			continue
		}
		if p := (&peer{UnixConn: conn, uid: uid}); l.admit(p) {
			return p, nil
		}
	}
}

type peerKey struct{}

func withPeer(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, peerKey{}, conn)
}

// peerUID panics on a request that came through no listener of ours, so no default can stand in for a caller.
func peerUID(ctx context.Context) uint32 { return ctx.Value(peerKey{}).(*peer).uid }
