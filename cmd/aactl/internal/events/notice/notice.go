// Package notice keeps one desktop notification that says what needs the owner.
//
// Events change a set of pending items, and the notification shows that set. Updates come further
// apart while the owner does nothing, so an agent cannot raise pop-ups at will, and a desktop that
// was away needs no queue. The notification has no buttons, since it never shows a whole payload.
package notice

import (
	"context"
	"slices"
	"time"

	"agentapprovals/cmd/aactl/internal/events/watch"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

const (
	// batchDelay is how long the first event of a burst waits for the rest.
	batchDelay = 500 * time.Millisecond
	firstRetry = time.Second
	lastRetry  = 30 * time.Second
)

// Run keeps the notification up to date until ctx ends or the daemon refuses us, and then withdraws it.
// It follows the log by itself, so that nothing slow elsewhere can hold a notice up.
func Run(ctx context.Context, client *apiclient.Reviewer, note func(format string, args ...any)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	sets, pages := make(chan pendingSet), make(chan []gate.Event)
	go func() { stop(follow(ctx, client, sets, pages)) }()

	n := notifier{pending: pendingSet{}, note: note}
	defer n.desktop.close()
	var due <-chan time.Time
	for {
		select {
		case n.pending = <-sets:
		case events := <-pages:
			for _, e := range events {
				// A use of a grant is the agent's doing, so it must neither hasten a notice nor put one off.
				if n.pending.apply(e) && e.Role == gate.RoleOwner && e.Via != gate.ViaGrant {
					n.backoff.reset()
					due = nil
				}
			}
		case signal := <-n.desktop.signals:
			if lost := n.desktop.handleSignal(signal); lost {
				n.pending.markSeen(false)
			}
		case <-due:
			due = nil
			// A cancelled call could leave a notification whose ID we never learn.
			n.attempt(context.WithoutCancel(ctx))
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if n.stale() && (due == nil || len(n.pending) == 0) {
			due = time.After(n.delay())
		}
	}
}

// follow sends the pending set at the start and whenever the log is replaced, and then the events that change it.
func follow(ctx context.Context, client *apiclient.Reviewer, sets chan<- pendingSet, pages chan<- []gate.Event) error {
	// The watch itself reports what happens to the daemon.
	f := &watch.Follower{Client: client}
	position, err := f.Now(ctx)
	if err != nil {
		return err
	}
	return f.Follow(ctx, position, func(watch.Position) error {
		b, err := watch.Retry(ctx, f, func(ctx context.Context) (pendingSet, error) { return load(ctx, client) })
		if err != nil {
			return err
		}
		return send(ctx, sets, b)
	}, func(events []gate.Event) error {
		// A full page can end between a plan and its approval by a grant, which the next page then repeats.
		if len(events) == gate.MaxEvents {
			next, _ := client.Events(ctx, gate.EventQuery{After: events[len(events)-1].Seq, Limit: gate.MaxEvents}, 0)
			events = slices.Concat(events, slices.DeleteFunc(next, func(e gate.Event) bool { return e.Via != gate.ViaGrant }))
		}
		return send(ctx, pages, events)
	})
}

func send[T any](ctx context.Context, to chan<- T, v T) error {
	select {
	case to <- v:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type notifier struct {
	pending pendingSet
	desktop desktop
	backoff backoff
	note    func(format string, args ...any)
	// shown is how many items the notification was last sent with.
	shown int
	// retry is the pause after a failure, and zero while the desktop answers.
	retry time.Duration
}

// stale reports whether there is something to send. Only a new item brings back a notification that has gone.
func (n *notifier) stale() bool {
	return n.pending.hasUnseen() || n.desktop.open() && len(n.pending) != n.shown
}

func (n *notifier) delay() time.Duration {
	if len(n.pending) == 0 {
		return 0
	}
	return max(batchDelay, n.retry, time.Until(n.backoff.next()))
}

func (n *notifier) attempt(ctx context.Context) {
	if len(n.pending) == 0 {
		n.desktop.withdraw(ctx)
	}
	if !n.stale() {
		return
	}
	switch err := n.update(ctx); {
	case err != nil:
		if n.retry == 0 {
			n.note("cannot show a notice: %v; trying again until the desktop answers", err)
		}
		n.retry = min(max(2*n.retry, firstRetry), lastRetry)
	case n.retry != 0:
		n.note("the desktop answers")
		n.retry = 0
	}
}

func (n *notifier) update(ctx context.Context) error {
	unseen := n.pending.hasUnseen()
	if unseen {
		n.pending.dropSeenEndings()
	}
	if err := n.desktop.show(ctx, n.pending.message(), unseen); err != nil {
		return err
	}
	n.pending.markSeen(true)
	n.backoff.sent(time.Now())
	n.shown = len(n.pending)
	return nil
}
