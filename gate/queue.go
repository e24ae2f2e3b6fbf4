package gate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// QueueStatus is the work on one destination.
type QueueStatus struct {
	Name string `json:"name"`
	// Running is the proposal that is being carried out, if there is one.
	Running string `json:"running,omitempty"`
	// Waiting are the approved proposals, in the order of their turns.
	Waiting []string `json:"waiting,omitempty"`
	// BlockedBy is an unknown outcome whose call may still be running. Nothing is claimed meanwhile.
	BlockedBy string `json:"blockedBy,omitempty"`
}

// queue gives approved proposals their turns on one destination. It is kept in memory only, so an
// approval never outlives the daemon that was given it: a start puts what was queued back to pending.
type queue struct {
	waiting []Proposal
	running string
	// blockers are the unknown outcomes whose calls may still be running.
	blockers []string
	// working is whether a goroutine is taking proposals from the queue.
	working bool
}

type queues struct {
	mu     sync.Mutex
	byName map[string]*queue
}

// named returns a queue, and makes it if need be. The caller holds the lock.
func (qs *queues) named(name string) *queue {
	if qs.byName[name] == nil {
		qs.byName[name] = new(queue)
	}
	return qs.byName[name]
}

// enqueue gives an approved proposal its place once the approval has committed.
func (c *change) enqueue(name string, p Proposal) error {
	g := c.gate
	if g.runs.isDraining() {
		return errStopping
	}
	c.AfterCommit(func() {
		g.queues.mu.Lock()
		defer g.queues.mu.Unlock()
		q := g.queues.named(name)
		q.waiting = append(q.waiting, p)
		g.advance(q)
	})
	return nil
}

// dequeue brings the queues up to date with a step of p that has committed.
func (g *Gate) dequeue(p Proposal) {
	g.queues.mu.Lock()
	defer g.queues.mu.Unlock()
	for _, q := range g.queues.byName {
		if i := slices.IndexFunc(q.waiting, func(w Proposal) bool { return w.ID == p.ID }); i >= 0 {
			if q.waiting = slices.Delete(q.waiting, i, i+1); p.State == Running {
				q.running = p.ID
			}
		}
		// Any step of an unknown outcome either settles it or says that its call has stopped.
		if i := slices.Index(q.blockers, p.ID); i >= 0 {
			q.blockers = slices.Delete(q.blockers, i, i+1)
			g.advance(q)
		}
	}
}

// advance starts work on q unless that is under way. The caller holds the lock.
func (g *Gate) advance(q *queue) {
	if !q.working {
		q.working = true
		go g.work(q)
	}
}

// work carries out q's proposals, one at a time, until it is empty or blocked.
func (g *Gate) work(q *queue) {
	for p, ok := g.nextTurn(q); ok; p, ok = g.nextTurn(q) {
		var r *run
		payload, err := g.payload(p)
		if err == nil {
			r, err = g.claim(p, payload, g.daemon(), func() error { return nil })
		}
		switch {
		case err == nil:
			g.execute(r, func(error) {})
		case errors.Is(err, errStopping):
		case Refusal(err).Code == CodeWrongState && !g.stillQueued(p):
		default:
			// It keeps its place until the store is mended, or it is revoked or expires.
			g.log.Error("cannot claim a proposal, and will keep trying", "proposal", p.ID, "error", err)
			time.Sleep(retryDelay)
		}
	}
}

// stillQueued records p's expiry if that is due, and reports whether p still has a place.
func (g *Gate) stillQueued(p Proposal) bool {
	err := g.update(func(c *change) error {
		_, err := c.current(p)
		return err
	})
	return err != nil || g.waitingFor(p.ID) != ""
}

func (g *Gate) nextTurn(q *queue) (p Proposal, ok bool) {
	g.queues.mu.Lock()
	defer g.queues.mu.Unlock()
	q.running = ""
	for _, w := range q.waiting {
		g.notifier.notify(progressTopic(w.ID))
	}
	if q.working = len(q.waiting) > 0 && len(q.blockers) == 0 && !g.runs.isDraining(); q.working {
		p = q.waiting[0]
	}
	return p, q.working
}

// block holds up the queue on which id has just run, until the owner settles it or stopped is closed.
func (g *Gate) block(id string, stopped <-chan struct{}) {
	g.queues.mu.Lock()
	defer g.queues.mu.Unlock()
	for _, q := range g.queues.byName {
		if q.running == id {
			q.blockers = append(q.blockers, id)
		}
	}
	if stopped != nil {
		g.background.Go(func() { g.recordStop(id, stopped) })
	}
}

func (g *Gate) recordStop(id string, stopped <-chan struct{}) {
	select {
	case <-g.open.Done():
		return
	case <-stopped:
	}
	err := g.update(func(c *change) error {
		p, err := c.Proposal(id)
		if err != nil || p.State != Unknown {
			return err
		}
		return c.step(&p, step{event: EventStopped, by: g.daemon(), to: Unknown, set: func(next *Proposal, _ Stored) {
			next.Message = "the call was not answered in time, and has ended since"
		}})
	})
	if err != nil {
		g.log.Error("cannot record that a call has ended", "proposal", id, "error", err)
	}
}

func (g *Gate) queueStatus() (all []QueueStatus) {
	g.queues.mu.Lock()
	defer g.queues.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(g.queues.byName)) {
		q := g.queues.byName[name]
		s := QueueStatus{Name: name, Running: q.running}
		for _, p := range q.waiting {
			s.Waiting = append(s.Waiting, p.ID)
		}
		if len(q.blockers) > 0 {
			s.BlockedBy = q.blockers[0]
		}
		if s.Running+s.BlockedBy != "" || s.Waiting != nil {
			all = append(all, s)
		}
	}
	return all
}

// waitingFor says what a queued proposal waits for, or nothing if it is not queued. An agent may read
// this, so it names no other proposal.
func (g *Gate) waitingFor(id string) string {
	for _, q := range g.queueStatus() {
		ahead := slices.Index(q.Waiting, id)
		if q.Running != "" && ahead >= 0 {
			ahead++
		}
		switch {
		case ahead < 0:
		case q.BlockedBy != "":
			return fmt.Sprintf("an earlier call to %s, which may still be running; the owner sees it in `aactl status`", q.Name)
		case ahead == 0:
			return "its turn on " + q.Name
		default:
			return fmt.Sprintf("its turn on %s, with %d ahead of it", q.Name, ahead)
		}
	}
	return ""
}
