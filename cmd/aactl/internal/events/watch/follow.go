// Package watch follows the audit log as it grows.
//
// A position in the log is an event's hash as well as its number, so a log that was restored or
// replaced is not mistaken for one with no new events. The daemon keeps no state for a follower,
// so a slow one falls behind and loses nothing.
package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

const (
	// pollWait also bounds how long a log that was cut short can go unnoticed.
	pollWait       = 10 * time.Second
	requestTimeout = 30 * time.Second
	firstRetry     = 100 * time.Millisecond
	lastRetry      = 2 * time.Second
)

// Position is the last event that was dealt with. The zero Position comes before the first event.
type Position struct {
	Seq  int64     `json:"seq"`
	Hash string    `json:"hash"`
	Time time.Time `json:"time"`
}

// PositionOf returns the position just after e.
func PositionOf(e gate.Event) Position { return Position{e.Seq, e.Hash, e.Time} }

func (p Position) leadsTo(e gate.Event) bool { return e.Seq == p.Seq+1 && e.Hash == e.Sum(p.Hash) }

// Follower reads the log, and waits for a daemon that does not answer.
type Follower struct {
	Client *apiclient.Reviewer
	// Outage, if set, is called with the error when the daemon stops answering, and with nil when it answers again.
	Outage func(error)
	// Note, if set, is told of breaks in the log.
	Note func(format string, args ...any)

	outages int
}

func (f *Follower) outage(err error) {
	if f.Outage != nil {
		f.Outage(err)
	}
}

func (f *Follower) note(format string, args ...any) {
	if f.Note != nil {
		f.Note(format, args...)
	}
}

// Retry repeats a request until it succeeds, is refused for good, or ctx ends.
func Retry[T any](ctx context.Context, f *Follower, request func(context.Context) (T, error)) (T, error) {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		attempt, cancel := context.WithTimeout(ctx, pollWait+requestTimeout)
		v, err := request(attempt)
		cancel()
		switch {
		case err == nil && pause > firstRetry:
			f.outage(nil)
			return v, nil
		case err == nil || ctx.Err() != nil || permanent(err):
			return v, err
		case pause == firstRetry:
			f.outages++
			f.outage(err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return v, ctx.Err()
		}
	}
}

func permanent(err error) bool {
	code := gate.Refusal(err).Code
	return code == gate.CodeUnauthorized || code == gate.CodeInvalid || errors.Is(err, fs.ErrPermission)
}

// events stops waiting after an outage, so that the caller looks at once at what came back.
func (f *Follower) events(ctx context.Context, q gate.EventQuery, wait time.Duration) ([]gate.Event, error) {
	return Retry(ctx, f, func(ctx context.Context) ([]gate.Event, error) {
		defer func() { wait = 0 }()
		return f.Client.Events(ctx, q, wait)
	})
}

// at returns the position after event seq, or one with another number if there is no such event.
func (f *Follower) at(ctx context.Context, seq int64) (Position, error) {
	if seq == 0 {
		return Position{}, nil
	}
	events, err := f.events(ctx, gate.EventQuery{After: seq - 1, Limit: 1}, 0)
	if len(events) == 0 {
		return Position{}, err
	}
	return PositionOf(events[0]), nil
}

// After returns the position after event seq.
func (f *Follower) After(ctx context.Context, seq int64) (Position, error) {
	position, err := f.at(ctx, seq)
	if err == nil && position.Seq != seq {
		err = fmt.Errorf("cannot start after event %d: the log has no such event; `aactl status` shows its head", seq)
	}
	return position, err
}

// Now returns the end of the log as it is at the call, even if the daemon only answers later.
func (f *Follower) Now(ctx context.Context) (Position, error) {
	called, outages := time.Now(), f.outages
	status, err := Retry(ctx, f, f.Client.Status)
	switch {
	case err != nil:
		return Position{}, err
	case f.outages > outages:
		return f.before(ctx, called)
	}
	return f.at(ctx, status.Head.Seq)
}

// before returns the position ahead of everything that was logged from t on.
func (f *Follower) before(ctx context.Context, t time.Time) (Position, error) {
	status, err := Retry(ctx, f, f.Client.Status)
	if err != nil {
		return Position{}, err
	}
	newer, err := f.events(ctx, gate.EventQuery{Since: t.Truncate(time.Millisecond), Limit: 1}, 0)
	switch {
	case err != nil:
		return Position{}, err
	case len(newer) > 0:
		return f.at(ctx, newer[0].Seq-1)
	}
	return f.at(ctx, status.Head.Seq)
}

// Follow calls page with the events after from, until ctx ends or a call fails. A page is empty after
// a quiet spell or an outage. It calls start with its first position, and again if the log is replaced.
func (f *Follower) Follow(ctx context.Context, from Position, start func(Position) error, page func([]gate.Event) error) error {
	position, err := from, start(from)
	for wait := time.Duration(0); err == nil; wait = pollWait {
		var events []gate.Event
		if events, err = f.events(ctx, gate.EventQuery{After: position.Seq, Limit: gate.MaxEvents}, wait); err != nil {
			break
		}
		if len(events) == 0 || !position.leadsTo(events[0]) {
			found, err := f.confirm(ctx, position)
			if err != nil {
				return err
			}
			if found.Hash != position.Hash {
				return f.Follow(ctx, found, start, page)
			}
		}
		for _, e := range events {
			if !position.leadsTo(e) {
				f.note("event %d does not follow from the one before it; run `aactl log --verify`", e.Seq)
			}
			position = PositionOf(e)
		}
		err = page(events)
	}
	return err
}

// confirm returns position if the log still holds it. Otherwise it returns the position before the first newer event.
func (f *Follower) confirm(ctx context.Context, position Position) (Position, error) {
	found, err := f.at(ctx, position.Seq)
	if err != nil || found.Hash == position.Hash {
		return position, err
	}
	if found, err = f.before(ctx, position.Time.Add(time.Millisecond)); err == nil {
		f.note("the log was restored or replaced: it no longer holds event %d as it was. Going on after its event %d. "+
			"If you did not expect this, run `aactl doctor`", position.Seq, found.Seq)
	}
	return found, err
}
