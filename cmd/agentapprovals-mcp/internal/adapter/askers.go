package adapter

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// maxAskers bounds the askers that are remembered. The oldest is forgotten first.
const maxAskers = 1024

// asker is one call that asked for a checkpoint. The daemon joins identical pending checkpoints, so
// several askers can wait for one, and its yes goes to the first that claims it.
type asker struct {
	// name is the call's requestKey, or a random text if it had none.
	name, session string
	request       api.CheckpointRequest
	origin        gate.Origin

	// The other fields are guarded by askers.mu.

	// ids are the checkpoints that it has waited for. Each but the last was claimed by another asker.
	ids []string
	// calls counts the calls that are in progress for it.
	calls int
	// retried says that a later call looked like a retry of this one.
	retried bool
	// released says that it has claimed a yes.
	released bool
}

// askers remembers who asked for which checkpoint, because a status call names only the checkpoint.
type askers struct {
	mu  sync.Mutex
	all []*asker
}

// anySession stands for all HTTP calls in the protocol versions that have no sessions. They may come from
// different clients, so one is never taken for a retry of another.
const anySession = "any"

// sessionOf returns the session of a call, which is empty on stdio.
func sessionOf(request mcp.Request) string {
	if header := httpHeader(request); header != nil {
		return cmp.Or(header.Get("Mcp-Session-Id"), anySession)
	}
	return ""
}

// add records a call that asked for the checkpoint id. The caller must call done.
func (s *askers) add(session, id string, request api.CheckpointRequest, origin gate.Origin) *asker {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.all {
		if a.session != session || a.request.RequestKey != request.RequestKey || !slices.Contains(a.ids, id) {
			continue
		}
		if request.RequestKey != "" {
			a.calls++
			return a
		}
		a.retried = a.retried || a.calls == 0 && session != anySession
	}
	a := &asker{name: cmp.Or(request.RequestKey, rand.Text()), session: session, request: request, origin: origin, ids: []string{id}, calls: 1}
	s.all = append(slices.Delete(s.all, 0, max(0, len(s.all)+1-maxAskers)), a)
	return a
}

// acquire returns the asker that a status call speaks for, or nil if the session never asked for id.
// Calls that overlap get different askers if there are several. The caller must call done.
func (s *askers) acquire(session, id string) *asker {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.choose(session, id, true)
	if a != nil {
		a.calls++
	}
	return a
}

// find is acquire for a card or a task, which follows a checkpoint alongside the model's own calls.
func (s *askers) find(session, id string) *asker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.choose(session, id, false)
}

// choose prefers, in this order, an asker that lost the yes to id, one with no call in progress, one
// that no retry replaced, and one that has had no yes. So a session that cannot say which of its askers
// is calling is asked again rather than told yes twice.
func (s *askers) choose(session, id string, preferIdle bool) (best *asker) {
	bestScore := -1
	for _, a := range s.all {
		if !slices.Contains(a.ids, id) || a.session != session {
			continue
		}
		score := 0
		for _, preferred := range []bool{a.ids[len(a.ids)-1] != id, preferIdle && a.calls == 0, !a.retried, !a.released} {
			if score *= 2; preferred {
				score++
			}
		}
		if score >= bestScore {
			best, bestScore = a, score
		}
	}
	return best
}

// update changes a, which may be nil, under the lock.
func (s *askers) update(a *asker, change func()) {
	if a != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		change()
	}
}

func (s *askers) done(a *asker) { s.update(a, func() { a.calls-- }) }

// current returns the checkpoint that a session waits for in place of id, which is usually id itself.
func (s *askers) current(session, id string) string {
	a := s.find(session, id)
	s.update(a, func() { id = a.ids[len(a.ids)-1] })
	return id
}

// claim must see every checkpoint before an asker does. If p is approved, it takes the yes for a. If
// another asker took it first, it asks the owner again and returns the new checkpoint. a may be nil.
func (c *Client) claim(ctx context.Context, a *asker, p api.Proposal) (api.Proposal, error) {
	if a == nil {
		return p, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for p.State == gate.Approved {
		_, err := c.Claim(ctx, p.ID, a.name)
		if err == nil {
			c.askers.update(a, func() { a.released = true })
			break
		}
		if gate.Refusal(err).Code != gate.CodeConflict {
			return api.Proposal{}, err
		}
		if p, err = c.askAgain(ctx, a, p.ID); err != nil {
			return api.Proposal{}, err
		}
	}
	c.askers.update(a, func() {
		if i := slices.Index(a.ids, p.ID); i > 0 {
			p.Message = strings.TrimSpace(fmt.Sprintf("The owner's yes to %s went to another asker, so your request was made again as %s. "+
				"Only the answer to %[2]s counts for you. %s", a.ids[i-1], p.ID, p.Message))
		}
	})
	return p, nil
}

// askAgain derives its request key from the checkpoint that was lost, so that however often an asker
// comes back to that one, it is led to the same new checkpoint.
func (c *Client) askAgain(ctx context.Context, a *asker, lost string) (api.Proposal, error) {
	request := a.request
	request.RequestKey = gate.Digest([]byte(lost + " " + a.name))
	p, err := c.From(a.origin).ProposeCheckpoint(ctx, request)
	if err == nil && p.ID == lost {
		err = gate.Errorf(gate.CodeConflict, "the daemon does not take the same request again yet")
	}
	if err != nil {
		return p, gate.Errorf(gate.Refusal(err).Code, "the owner's yes to %s went to another asker, so do not take the step. Asking again failed: %s", lost, c.endpoint.Describe(err))
	}
	c.askers.update(a, func() {
		if !slices.Contains(a.ids, p.ID) {
			a.ids = append(a.ids, p.ID)
		}
	})
	return p, nil
}
