package inbox

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

const (
	// maxEntries bounds each of the two lists that are held. More are read as these are decided.
	maxEntries = 10_000
	// maxLookups is the most arrivals that are fetched one by one, rather than by listing afresh.
	maxLookups = 50

	patience  = 20 * time.Second
	eventWait = 15 * time.Second
	// gather lets a flood of events come as a few batches.
	gather    = 50 * time.Millisecond
	reconnect = 500 * time.Millisecond
)

// news is all that waits for the owner: unknown outcomes first, and then by arrival.
type news struct {
	status  api.Status
	entries []api.Proposal
	// touched holds the proposals that have changed. It is nil if any may have.
	touched map[string]bool
}

// outage is why there is no news.
type outage struct{ err error }

// feed follows the daemon's log.
type feed struct {
	client *apiclient.Reviewer
	news
	after int64
	// cut is whether the last listing stopped at maxEntries.
	cut bool
}

func follow(ctx context.Context, client *apiclient.Reviewer, send func(tea.Msg)) {
	f := feed{client: client}
	for step := f.list; ctx.Err() == nil; {
		bounded, cancel := context.WithTimeout(ctx, eventWait+patience)
		err := step(bounded)
		cancel()
		if err != nil {
			send(outage{err})
			step = f.list
			time.Sleep(reconnect)
			continue
		}
		n := f.news
		n.entries = slices.Concat(only(f.entries, gate.Unknown), only(f.entries, gate.Pending))
		send(n)
		step = f.advance
		time.Sleep(gather)
	}
}

func only(all []api.Proposal, state gate.State) []api.Proposal {
	return slices.DeleteFunc(slices.Clone(all), func(p api.Proposal) bool { return p.State != state })
}

// entry keeps only what a row shows.
func entry(p api.Proposal) api.Proposal {
	const maxTitle = 1000
	title := []rune(p.Title)
	return api.Proposal{ID: p.ID, Kind: p.Kind, State: p.State, Agent: p.Agent, ExpiresAt: p.ExpiresAt, Title: string(title[:min(len(title), maxTitle)])}
}

// list reads the log's head first, so whatever happens during the listing is met again as an event.
func (f *feed) list(ctx context.Context) (err error) {
	f.news, f.cut = news{}, false
	if f.status, err = f.client.Status(ctx); err != nil {
		return err
	}
	f.after = f.status.Head.Seq
	for _, state := range []gate.State{gate.Pending, gate.Unknown} {
		for n, cursor := 0, ""; n < maxEntries; n += gate.MaxPage {
			page, err := f.client.List(ctx, state, cursor, gate.MaxPage)
			if err != nil {
				return err
			}
			for _, p := range page.Proposals {
				f.entries = append(f.entries, entry(p))
			}
			if cursor = page.NextCursor; cursor == "" {
				break
			}
			f.cut = f.cut || n+gate.MaxPage >= maxEntries
		}
	}
	slices.Reverse(f.entries)
	return nil
}

// advance waits for events, and applies them.
func (f *feed) advance(ctx context.Context) error {
	events, err := f.client.Events(ctx, gate.EventQuery{After: f.after}, eventWait)
	if err != nil {
		return err
	}
	if f.status, err = f.client.Status(ctx); err != nil {
		return err
	}
	f.touched = map[string]bool{}
	var arrivals []string
	for _, e := range events {
		f.after, f.touched[e.ProposalID] = e.Seq, true
		if waits(e.State) && !slices.Contains(arrivals, e.ProposalID) {
			arrivals = append(arrivals, e.ProposalID)
		}
	}
	f.entries = slices.DeleteFunc(f.entries, func(p api.Proposal) bool { return f.touched[p.ID] })
	restored := f.status.Head.Seq < f.after
	runningLow := f.cut && len(f.entries) < maxEntries/2
	if restored || runningLow || len(arrivals) > maxLookups || len(f.entries) > 3*maxEntries {
		return f.list(ctx)
	}
	for _, id := range arrivals {
		r, err := f.client.Review(ctx, id)
		if err != nil {
			return err
		}
		if waits(r.State) {
			f.entries = append(f.entries, entry(r.Proposal))
		}
	}
	return nil
}

func waits(state gate.State) bool { return state == gate.Pending || state == gate.Unknown }
