package loopback

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// MaxSessions is how many sessions are kept.
const MaxSessions = 128

// sessions bounds the SDK's sessions by number, not by age: many clients never end theirs, and one
// that is quiet over a weekend should still work on Monday.
type sessions struct {
	server *mcp.Server
	next   http.Handler

	mu   sync.Mutex
	byID map[string]*usage
}

type usage struct {
	requests int
	ended    time.Time
}

// open holds the lock while it answers, so that the client's next request finds its session.
func (s *sessions) open(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.byID) >= MaxSessions && !s.evict() {
		http.Error(w, fmt.Sprintf("all %d sessions are in use; close a client and try again", MaxSessions), http.StatusServiceUnavailable)
		return
	}
	s.next.ServeHTTP(w, r)
	if id := w.Header().Get(sessionHeader); id != "" {
		s.byID[id] = &usage{ended: time.Now()}
	}
}

// evict ends the session that has been idle longest, and reports whether any was idle.
func (s *sessions) evict() bool {
	oldest := ""
	for id, u := range s.byID {
		if u.requests == 0 && (oldest == "" || u.ended.Before(s.byID[oldest].ended)) {
			oldest = id
		}
	}
	if oldest == "" {
		return false
	}
	delete(s.byID, oldest)
	for session := range s.server.Sessions() {
		if session.ID() == oldest {
			go session.Close() // It lets a wait run out first, even one whose client has gone.
		}
	}
	return true
}

func (s *sessions) resume(w http.ResponseWriter, r *http.Request) {
	id := r.Header.Get(sessionHeader)
	u := s.enter(id)
	if u == nil {
		http.Error(w, "the session has ended; initialize a new one", http.StatusNotFound)
		return
	}
	defer s.leave(u)
	s.next.ServeHTTP(w, r)
	if r.Method == http.MethodDelete {
		s.forgetIfClosed(id)
	}
}

func (s *sessions) enter(id string) *usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.byID[id]
	if u != nil {
		u.requests++
	}
	return u
}

func (s *sessions) leave(u *usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u.requests--
	u.ended = time.Now()
}

// forgetIfClosed asks the SDK, which may have refused the DELETE.
func (s *sessions) forgetIfClosed(id string) {
	for session := range s.server.Sessions() {
		if session.ID() == id {
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, id)
}
