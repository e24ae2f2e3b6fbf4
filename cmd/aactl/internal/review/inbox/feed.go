package inbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"agentapprovals/cmd/aactl/internal/events/watch"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

const (
	// maxEntries bounds each of the lists that are held. More are read as these are decided.
	maxEntries = 10_000
	// maxLookups is the most changed proposals that are fetched one by one, rather than by listing afresh.
	maxLookups = 50

	requestTimeout = 20 * time.Second
	// batchDelay lets a flood of events come as a few batches.
	batchDelay = 50 * time.Millisecond
)

// snapshot is every open proposal, in the order of rank and then of arrival.
type snapshot struct {
	status api.Status
	open   []api.Proposal
	grants grantFeed
	// arrived holds the proposals that have begun to wait, other than by the owner's doing.
	arrived map[string]bool
	// touched holds the proposals that have changed. It is nil if any may have.
	touched map[string]bool
}

// outage is why the daemon does not answer.
type outage struct{ err error }

// rank orders the list, with what needs the owner most at the top. It is zero for what is not open.
func rank(p api.Proposal) int {
	switch {
	case p.State == gate.Unknown:
		return 1
	case p.State == gate.Pending:
		return 2
	case p.State == gate.Running:
		return 3
	case p.Queued:
		return 4
	case p.State == gate.Approved && p.Expirable:
		return 5
	default:
		return 0
	}
}

// entry keeps only what a row shows.
func entry(p api.Proposal) api.Proposal {
	const maxTitle = 1000
	title := []rune(p.Title)
	return api.Proposal{
		ID: p.ID, Kind: p.Kind, State: p.State, Agent: p.Agent, Title: string(title[:min(len(title), maxTitle)]),
		ExpiresAt: p.ExpiresAt, Expirable: p.Expirable, Queued: p.Queued, Code: p.Code, Origin: gate.Origin{Project: p.Project},
	}
}

// feed keeps the open proposals up to date with the log.
type feed struct {
	client *apiclient.Reviewer
	snapshot
	// truncated is whether the last listing stopped at maxEntries, and stale whether a new one is needed.
	truncated, stale bool
}

// follow sends a snapshot after each page of events, and an outage when the daemon stops answering.
func follow(ctx context.Context, client *apiclient.Reviewer, send func(tea.Msg)) {
	f := feed{client: client}
	log := &watch.Follower{Client: client, Outage: func(err error) {
		if err != nil {
			f.stale = true
			send(outage{err})
		}
	}}
	update := func(events []gate.Event) error {
		s, err := watch.Retry(ctx, log, func(ctx context.Context) (snapshot, error) { return f.update(ctx, events) })
		if err == nil {
			send(s)
			time.Sleep(batchDelay)
		}
		return err
	}
	// The position is taken before the listing, so whatever happens meanwhile comes again as an event.
	position, err := log.Now(ctx)
	if err == nil {
		err = log.Follow(ctx, position, func(watch.Position) error {
			f.stale = true
			return update(nil)
		}, update)
	}
	send(outage{err})
}

func (f *feed) update(ctx context.Context, events []gate.Event) (s snapshot, err error) {
	if f.status, err = f.client.Status(ctx); err != nil {
		return s, err
	}
	if err = f.grants.update(ctx, f.client, events, f.stale); err != nil {
		return s, err
	}
	f.touched, f.arrived = map[string]bool{}, map[string]bool{}
	var changed []string
	for _, e := range events {
		if e.State == "" || e.Type == gate.EventRefused {
			continue
		}
		f.touched[e.ProposalID] = true
		f.arrived[e.ProposalID] = e.State == gate.Pending && e.Role != gate.RoleOwner
		changed = slices.DeleteFunc(changed, func(id string) bool { return id == e.ProposalID })
		if slices.Contains([]gate.State{gate.Unknown, gate.Pending, gate.Running, gate.Approved}, e.State) {
			changed = append(changed, e.ProposalID)
		}
	}
	f.open = slices.DeleteFunc(f.open, func(p api.Proposal) bool { return f.touched[p.ID] })
	runningLow := f.truncated && len(f.open) < maxEntries/2
	if f.stale || runningLow || len(changed) > maxLookups || len(f.open) > 5*maxEntries {
		err = f.list(ctx)
	} else {
		err = f.lookUp(ctx, changed)
	}
	s = f.snapshot
	s.open = slices.SortedStableFunc(slices.Values(f.open), func(a, b api.Proposal) int { return cmp.Compare(rank(a), rank(b)) })
	return s, err
}

func (f *feed) lookUp(ctx context.Context, ids []string) error {
	for _, id := range ids {
		progress, err := f.client.Progress(ctx, id, "", 0, 0)
		if err != nil {
			return err
		}
		if rank(progress.Proposal) > 0 {
			f.open = append(f.open, entry(progress.Proposal))
		}
	}
	return nil
}

func (f *feed) list(ctx context.Context) error {
	f.open, f.touched, f.truncated = nil, nil, false
	listed := map[string]bool{} // A proposal that moves during the listing can be in two lists.
	for _, state := range []gate.State{gate.Pending, api.StateUnclaimed, gate.Running, gate.Unknown} {
		for n, cursor := 0, ""; n < maxEntries; n += gate.MaxPage {
			page, err := f.client.List(ctx, state, cursor, gate.MaxPage)
			if err != nil {
				return err
			}
			for _, p := range page.Proposals {
				if !listed[p.ID] && rank(p) > 0 {
					f.open, listed[p.ID] = append(f.open, entry(p)), true
				}
			}
			if cursor = page.NextCursor; cursor == "" {
				break
			}
			f.truncated = f.truncated || n+gate.MaxPage >= maxEntries
		}
	}
	slices.Reverse(f.open)
	f.stale = false
	return nil
}
