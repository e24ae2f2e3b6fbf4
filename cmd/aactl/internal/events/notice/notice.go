// Package notice keeps one desktop notification that says what needs the owner.
//
// The notification shows a state, not a stream: events change a board, and the board is sent at
// a pace that slows while the owner does nothing. So an agent cannot raise pop-ups at will, and a
// desktop that was away needs no queue. It has no buttons, since it never shows a whole payload.
package notice

import (
	"context"
	"time"

	"agentapprovals/cmd/aactl/internal/events/watch"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

const (
	// gather is how long the first event of a burst waits for the rest.
	gather     = 500 * time.Millisecond
	firstRetry = time.Second
	lastRetry  = 30 * time.Second
)

// Run keeps the notification true until ctx ends or the daemon refuses us, and then withdraws it.
// It follows the log by itself, so that nothing slow elsewhere can hold a notice up.
func Run(ctx context.Context, client *apiclient.Reviewer, note func(format string, args ...any)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	boards, pages := make(chan board), make(chan []gate.Event)
	go func() { stop(follow(ctx, client, boards, pages)) }()

	n := notifier{board: board{}, note: note}
	defer n.desktop.leave()
	var due <-chan time.Time
	for {
		select {
		case n.board = <-boards:
		case events := <-pages:
			for _, e := range events {
				if n.board.apply(e) && e.Role == gate.RoleOwner {
					n.pace.relax()
					due = nil
				}
			}
		case signal := <-n.desktop.signals:
			if lost := n.desktop.hear(signal); lost {
				n.board.markSeen(false)
			}
		case <-due:
			due = nil
			// Cut short, a call could leave a notification whose number we never learn.
			n.attempt(context.WithoutCancel(ctx))
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if n.stale() && (due == nil || len(n.board) == 0) {
			due = time.After(n.delay())
		}
	}
}

// follow sends a new board whenever it takes a place in a log, and then the events that change it.
func follow(ctx context.Context, client *apiclient.Reviewer, boards chan<- board, pages chan<- []gate.Event) error {
	// The watch itself reports what happens to the daemon.
	f := &watch.Follower{Client: client, Note: func(string, ...any) {}, Advice: func(error) string { return "" }}
	place, err := f.Now(ctx)
	if err != nil {
		return err
	}
	return f.Follow(ctx, place, func(watch.Place) error {
		b, err := watch.Ask(ctx, f, func(ctx context.Context) (board, error) { return load(ctx, client) })
		if err != nil {
			return err
		}
		return send(ctx, boards, b)
	}, func(events []gate.Event) error { return send(ctx, pages, events) })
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
	board   board
	desktop desktop
	pace    pace
	note    func(format string, args ...any)
	// shown is how many items the notification was last sent with.
	shown int
	// retry is the pause after a failure, and zero while the desktop answers.
	retry time.Duration
}

// stale reports whether there is something to send. Only news brings back a notification that has gone.
func (n *notifier) stale() bool {
	return n.board.hasNews() || n.desktop.open() && len(n.board) != n.shown
}

func (n *notifier) delay() time.Duration {
	if len(n.board) == 0 {
		return 0
	}
	return max(gather, n.retry, time.Until(n.pace.next()))
}

func (n *notifier) attempt(ctx context.Context) {
	if len(n.board) == 0 {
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
	news := n.board.hasNews()
	if news {
		n.board.dropSeenFailures()
	}
	if err := n.desktop.show(ctx, n.board.message(), news); err != nil {
		return err
	}
	n.board.markSeen(true)
	n.pace.sent(time.Now())
	n.shown = len(n.board)
	return nil
}
