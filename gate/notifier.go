package gate

import (
	"context"
	"sync"
)

// topicLog is notified of every event. A proposal's ID is the topic for its steps.
const topicLog = "/log"

// progressTopic is notified when a proposal has more output, or its queue has moved.
func progressTopic(id string) string { return "/progress/" + id }

// notifier wakes waiters when something changes, so that nobody polls.
type notifier struct {
	mu     sync.Mutex
	topics map[string]*topic
}

type topic struct {
	changed     chan struct{}
	subscribers int
}

func (n *notifier) notify(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if t := n.topics[name]; t != nil {
		delete(n.topics, name)
		close(t.changed)
	}
}

// subscribe returns a channel that the next notify closes. Subscribe before reading, or a change could fall between the two.
func (n *notifier) subscribe(name string) (changed <-chan struct{}, unsubscribe func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	t := n.topics[name]
	if t == nil {
		if n.topics == nil {
			n.topics = map[string]*topic{}
		}
		t = &topic{changed: make(chan struct{})}
		n.topics[name] = t
	}
	t.subscribers++
	return t.changed, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if t.subscribers--; t.subscribers == 0 && n.topics[name] == t {
			delete(n.topics, name)
		}
	}
}

// poll calls done again after each change of either topic, until it returns true, ctx ends or the
// gate closes. In the last two cases it calls done one last time.
func (g *Gate) poll(ctx context.Context, first, second string, done func() bool) {
	for finished := false; !finished; {
		changed, unsubscribe := g.notifier.subscribe(first)
		changedToo, unsubscribeToo := g.notifier.subscribe(second)
		over := ctx.Err() != nil || g.open.Err() != nil
		if finished = done() || over; !finished {
			select {
			case <-changed:
			case <-changedToo:
			case <-ctx.Done():
			case <-g.open.Done():
			}
		}
		unsubscribe()
		unsubscribeToo()
	}
}

// await returns a proposal once no answer or outcome is to come, or as it stands when ctx ends or the gate closes.
func (g *Gate) await(ctx context.Context, id string, read func(id string) (Proposal, error)) (p Proposal, err error) {
	g.poll(ctx, id, id, func() bool {
		p, err = read(id)
		return err != nil || !g.waiting(p)
	})
	return p, err
}
