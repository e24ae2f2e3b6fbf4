// Package watch follows the audit log as it grows.
//
// A place in the log is an event's hash as well as its number, so a log that was restored or
// replaced cannot pass for a quiet one. The daemon keeps nothing for a follower: a slow one falls
// behind and loses nothing.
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
	pollWait   = 10 * time.Second
	patience   = 30 * time.Second
	firstRetry = 100 * time.Millisecond
	lastRetry  = 2 * time.Second
)

// Place is the last event that was dealt with. The zero Place comes before the first event.
type Place struct {
	Seq  int64     `json:"seq"`
	Hash string    `json:"hash"`
	Time time.Time `json:"time"`
}

// PlaceOf returns the place just after e.
func PlaceOf(e gate.Event) Place { return Place{e.Seq, e.Hash, e.Time} }

func (p Place) leadsTo(e gate.Event) bool { return e.Seq == p.Seq+1 && e.Hash == e.Sum(p.Hash) }

// Follower reads the log, and waits for a daemon that does not answer.
type Follower struct {
	Client *apiclient.Reviewer
	// Note is told of outages and of breaks in the log.
	Note func(format string, args ...any)
	// Advice says what to do about a daemon that is not there.
	Advice func(error) string

	outages int
}

// Ask repeats a request until it succeeds, is refused for good, or ctx ends.
func Ask[T any](ctx context.Context, f *Follower, request func(context.Context) (T, error)) (T, error) {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		attempt, cancel := context.WithTimeout(ctx, pollWait+patience)
		v, err := request(attempt)
		cancel()
		switch {
		case err == nil && pause > firstRetry:
			f.Note("the daemon answers")
			return v, nil
		case err == nil || ctx.Err() != nil || final(err):
			return v, err
		case pause == firstRetry:
			f.outages++
			f.Note("waiting: %v%s", err, f.Advice(err))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return v, ctx.Err()
		}
	}
}

func final(err error) bool {
	code := gate.Refusal(err).Code
	return code == gate.CodeUnauthorized || code == gate.CodeInvalid || errors.Is(err, fs.ErrPermission)
}

// events stops waiting after an outage, so that the caller looks at once at what came back.
func (f *Follower) events(ctx context.Context, q gate.EventQuery, wait time.Duration) ([]gate.Event, error) {
	return Ask(ctx, f, func(ctx context.Context) ([]gate.Event, error) {
		defer func() { wait = 0 }()
		return f.Client.Events(ctx, q, wait)
	})
}

// at returns the place after event seq, or one with another number if there is no such event.
func (f *Follower) at(ctx context.Context, seq int64) (Place, error) {
	if seq == 0 {
		return Place{}, nil
	}
	events, err := f.events(ctx, gate.EventQuery{After: seq - 1, Limit: 1}, 0)
	if len(events) == 0 {
		return Place{}, err
	}
	return PlaceOf(events[0]), nil
}

// After returns the place after event seq.
func (f *Follower) After(ctx context.Context, seq int64) (Place, error) {
	place, err := f.at(ctx, seq)
	if err == nil && place.Seq != seq {
		err = fmt.Errorf("cannot start after event %d: the log has no such event; `aactl status` shows its head", seq)
	}
	return place, err
}

// Now returns the end of the log as it is at the call, even if the daemon only answers later.
func (f *Follower) Now(ctx context.Context) (Place, error) {
	called, outages := time.Now(), f.outages
	status, err := Ask(ctx, f, f.Client.Status)
	switch {
	case err != nil:
		return Place{}, err
	case f.outages > outages:
		return f.before(ctx, called)
	}
	return f.at(ctx, status.Head.Seq)
}

// before returns the place ahead of everything that was logged from t on.
func (f *Follower) before(ctx context.Context, t time.Time) (Place, error) {
	status, err := Ask(ctx, f, f.Client.Status)
	if err != nil {
		return Place{}, err
	}
	newer, err := f.events(ctx, gate.EventQuery{Since: t.Truncate(time.Millisecond), Limit: 1}, 0)
	switch {
	case err != nil:
		return Place{}, err
	case len(newer) > 0:
		return f.at(ctx, newer[0].Seq-1)
	}
	return f.at(ctx, status.Head.Seq)
}

// Follow hands over each page of events after place, until ctx ends or a call fails. It calls
// placed with where it starts, and again whenever it has had to find its place in another log.
func (f *Follower) Follow(ctx context.Context, place Place, placed func(Place) error, page func([]gate.Event) error) error {
	err := placed(place)
	for wait := time.Duration(0); err == nil; wait = pollWait {
		var events []gate.Event
		if events, err = f.events(ctx, gate.EventQuery{After: place.Seq, Limit: gate.MaxEvents}, wait); err != nil {
			break
		}
		if len(events) == 0 || !place.leadsTo(events[0]) {
			found, err := f.confirm(ctx, place)
			if err != nil {
				return err
			}
			if found.Hash != place.Hash {
				return f.Follow(ctx, found, placed, page)
			}
		}
		for _, e := range events {
			if !place.leadsTo(e) {
				f.Note("event %d does not follow from the one before it; run `aactl log --verify`", e.Seq)
			}
			place = PlaceOf(e)
		}
		if len(events) > 0 {
			err = page(events)
		}
	}
	return err
}

// confirm returns place if the log still holds it. In any other log, what is newer than place is news.
func (f *Follower) confirm(ctx context.Context, place Place) (Place, error) {
	found, err := f.at(ctx, place.Seq)
	if err != nil || found.Hash == place.Hash {
		return place, err
	}
	if found, err = f.before(ctx, place.Time.Add(time.Millisecond)); err == nil {
		f.Note("the log was restored or replaced: it no longer holds event %d as it was. Going on after its event %d. "+
			"If you did not expect this, run `aactl doctor`", place.Seq, found.Seq)
	}
	return found, err
}
