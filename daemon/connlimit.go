package daemon

import (
	"bytes"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
)

// Limits on open connections to the agent socket.
const (
	// maxPerUID leaves room for one agent's waiters and its other requests.
	maxPerUID      = 1200
	maxOfStrangers = 64
	// maxHeaderLines is for a request that is still arriving. net/http holds 100 KB or more for one that
	// is all short headers, and has no limit on their number.
	maxHeaderLines = 64
)

// strangers stands for every UID that has no agent.
const strangers = -1

// connLimiter caps each UID's connections to the agent socket. At the cap it closes that UID's oldest
// connection with no request being served, so an agent that hoards them locks out no other on its UID.
type connLimiter struct {
	hasAgent func(uid uint32) bool

	mu    sync.Mutex
	byUID map[int64][]*peer
}

func (l *connLimiter) admit(p *peer) bool {
	key, limit := int64(p.uid), maxPerUID
	if !l.hasAgent(p.uid) {
		key, limit = strangers, maxOfStrangers
	}
	p.onClose = func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.byUID[key] = slices.DeleteFunc(l.byUID[key], func(other *peer) bool { return other == p })
	}
	l.mu.Lock()
	open := l.byUID[key]
	var evicted *peer
	if len(open) >= limit {
		evicted = open[max(0, slices.IndexFunc(open, func(p *peer) bool { return !p.active.Load() }))]
	}
	l.byUID[key] = append(open, p)
	l.mu.Unlock()
	if evicted != nil {
		evicted.Close()
	}
	return true
}

// trackState is the server's ConnState hook.
func trackState(conn net.Conn, state http.ConnState) {
	p := conn.(*peer)
	p.active.Store(state == http.StateActive)
	p.lines.Store(0)
}

func (p *peer) Read(into []byte) (int, error) {
	if p.active.Load() {
		return p.UnixConn.Read(into)
	}
	if p.lines.Load() > maxHeaderLines {
		return 0, errors.New("the request has too many headers")
	}
	n, err := p.UnixConn.Read(into)
	p.lines.Add(int64(bytes.Count(into[:n], []byte("\n"))))
	return n, err
}
