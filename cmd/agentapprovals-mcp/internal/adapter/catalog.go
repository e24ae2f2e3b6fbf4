package adapter

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

const (
	// listTimeout lets a slow upstream start, and stays under the 10 s that hosts give a server.
	listTimeout = 7 * time.Second
	// The interval at which the tools are fetched again doubles from minPollInterval to maxPollInterval.
	minPollInterval = 500 * time.Millisecond
	maxPollInterval = 30 * time.Second
)

// catalog fetches an upstream's tools, and notices when a host's copy of them is out of date.
type catalog struct {
	fetch     func(context.Context) ([]api.Tool, error)
	flight    singleflight.Group
	watcher   sync.Once
	refreshes chan struct{}
	// published is the listing that hosts last received, or were last notified of.
	published atomic.Pointer[listing]
}

type listing struct {
	tools []api.Tool
	err   error
}

func newCatalog(fetch func(context.Context) ([]api.Tool, error)) *catalog {
	return &catalog{fetch: fetch, refreshes: make(chan struct{}, 1)}
}

// startFetch ignores the caller's context, so that a listing that times out does not interrupt an upstream's start.
func (c *catalog) startFetch() <-chan singleflight.Result {
	return c.flight.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), upstreamTimeout)
		defer cancel()
		tools, err := c.fetch(ctx)
		return &listing{tools, err}, nil
	})
}

// list returns the tools as they are now. From the first call on, changed is called when they differ.
func (c *catalog) list(ctx context.Context, changed func()) ([]api.Tool, error) {
	var now *listing
	select {
	case fetched := <-c.startFetch():
		now = fetched.Val.(*listing)
	case <-time.After(listTimeout):
		now = &listing{err: gate.Errorf(gate.CodeUnavailable, "they were not listed within %v; the upstream may still be starting, and `aactl upstream list` tells the owner more", listTimeout)}
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c.published.Store(now)
	c.watcher.Do(func() { go c.watch(changed) })
	if now.err != nil {
		c.refreshSoon()
	}
	return now.tools, now.err
}

// refreshSoon asks the watcher to fetch the tools again.
func (c *catalog) refreshSoon() {
	select {
	case c.refreshes <- struct{}{}:
	default:
	}
}

// callSucceeded refreshes a listing that failed, since the upstream is evidently back.
func (c *catalog) callSucceeded() {
	if last := c.published.Load(); last != nil && last.err != nil {
		c.refreshSoon()
	}
}

// watch runs until the process ends. It does not report an outage as a change, because a refused call
// explains the outage and a missing tool does not.
func (c *catalog) watch(changed func()) {
	for pause := minPollInterval; ; pause = min(2*pause, maxPollInterval) {
		select {
		case <-time.After(pause):
		case <-c.refreshes:
			pause = minPollInterval
			time.Sleep(pause)
		}
		now := (<-c.startFetch()).Val.(*listing)
		if now.err == nil && !reflect.DeepEqual(c.published.Swap(now), now) {
			changed()
		}
	}
}
