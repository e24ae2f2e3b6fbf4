package gate

import (
	"cmp"
	"sync"
	"time"
)

const (
	// sweepBatch bounds a transaction, so that a backlog of expiries never holds up a decision.
	sweepBatch = 64
	// longestSleep bounds the sweeper's delay after a suspend, during which timers stand still.
	longestSleep = 15 * time.Second
	retryDelay   = time.Second
)

// alarm wakes the sweeper when a deadline is set that comes before the one it sleeps for.
type alarm struct {
	mu sync.Mutex
	// at is zero while the sweeper is awake, when it may have missed any new deadline.
	at   time.Time
	ring chan struct{}
}

func (a *alarm) set(at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.at = at
}

func (a *alarm) bringForward(deadline time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.at.IsZero() || deadline.Before(a.at) {
		select {
		case a.ring <- struct{}{}:
		default:
		}
	}
}

// sweep records expiries as they fall due. Safety does not rest on it: every read and every
// step tests the deadline for itself.
func (g *Gate) sweep() {
	for failing := false; ; {
		g.alarm.set(time.Time{})
		sleep, err := g.expireDue()
		untilGrant, errGrants := g.expireGrants()
		sleep, err = min(sleep, untilGrant), cmp.Or(err, errGrants)
		if err != nil && !failing {
			g.log.Error("cannot record an expiry, and will keep trying", "error", err)
		}
		if failing = err != nil; failing {
			sleep = retryDelay
		}
		g.alarm.set(now().Add(sleep))
		select {
		case <-time.After(sleep):
		case <-g.alarm.ring:
		case <-g.open.Done():
			return
		}
	}
}

// expireDue expires one batch, and returns the time until the next is due.
func (g *Gate) expireDue() (time.Duration, error) {
	first, err := g.store.Expirable(1)
	if err != nil || len(first) == 0 {
		return longestSleep, err
	}
	if left := first[0].Expires.Sub(now()); left > 0 {
		return min(left, longestSleep), nil
	}
	return 0, g.update((*change).expireBatch)
}

func (c *change) expireBatch() error {
	batch, err := c.Expirable(sweepBatch)
	for i := 0; err == nil && i < len(batch) && batch[i].overdue(c.now); i++ {
		err = c.expire(&batch[i])
	}
	return err
}

func (c *change) expire(p *Proposal) error {
	return c.step(p, step{event: EventExpired, by: c.gate.daemon(), to: Expired, set: clearCause})
}
