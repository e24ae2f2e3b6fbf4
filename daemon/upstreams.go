package daemon

import (
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/config"
	"agentapprovals/export/upstream"
	"agentapprovals/export/upstream/command"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
	"agentapprovals/gate/plan"
)

// upstreams keeps each upstream's sessions across reloads, for as long as its address stays.
type upstreams struct {
	layout api.Layout
	gate   *gate.Gate

	mu      sync.Mutex
	pools   map[string]*upstream.Pool
	closing sync.WaitGroup
}

// configure returns the plan kind for these upstreams and their pools, and ends the pools that are no longer among them.
func (us *upstreams) configure(configured map[string]*config.Upstream, owner *uint32) (plan.Kind, map[string]*upstream.Pool) {
	us.mu.Lock()
	defer us.mu.Unlock()
	kind, pools := plan.Kind{}, map[string]*upstream.Pool{}
	for name, c := range configured {
		pool, shared := us.pools[name], c.Shared || !c.IsMCP()
		if pool == nil || pool.Address.Digest() != c.Digest() || pool.Shared != shared {
			pool = us.newPool(name, c.Address, shared)
		}
		pool.Configure(wire.Settings{Timeout: wire.Nanoseconds(c.Timeout.Get()), StartTimeout: wire.Nanoseconds(c.StartTimeout), Owner: owner})
		u := &plan.Upstream{
			Recipe: c.Recipe, Name: name, Address: c.Digest(), Remote: c.Remote(), ServerFor: func(agent int64) plan.Server { return pool.For(agent) },
			CallTimeout: c.CallTimeout.Get(), TTL: c.TTL.Get(), Wait: c.Wait.Get(),
		}
		if c.Git != "" {
			u.Preparer, u.MaxInput = pool.For(plan.NoAgent), int64(*c.MaxPack)
		} else if len(c.Actions) > 0 {
			u.Resolver, u.Actions = pool.For(plan.NoAgent), map[string]plan.Action{}
			for tool, action := range c.Actions {
				u.Actions[tool] = plan.Action{Digest: c.ActionDigest(tool), Files: action.Names(command.File)}
			}
		}
		kind[name], pools[name] = u, pool
	}
	for name, pool := range us.pools {
		if pools[name] != pool {
			us.closing.Go(pool.Close)
		}
	}
	us.pools = pools
	return kind, pools
}

func (us *upstreams) newPool(name string, address upstream.Address, shared bool) *upstream.Pool {
	// A server that keeps changing its mind must not fill the log. The status has the warning in any case.
	logged := rate.NewLimiter(rate.Every(time.Minute), 10)
	pool := &upstream.Pool{
		Address: address, Dial: us.dialer(name), Shared: shared,
		Pin: func(seen []gate.Pin) (map[string]string, error) { return us.gate.Pin(name, seen) },
		Warn: func() {
			if us.gate.CheckGrants(); logged.Allow() {
				_ = us.gate.NoteWaiting(name)
			}
		},
	}
	if address.IsMCP() {
		pool.File = filepath.Join(us.layout.State, "tools", name+".json")
	}
	return pool
}

func (us *upstreams) dialer(name string) upstream.Dialer {
	if us.layout.System {
		return upstream.Unit(api.UpstreamSocket(name))
	}
	return upstream.Child(name, filepath.Join(us.layout.State, "upstreams", name))
}

func (us *upstreams) close() {
	us.configure(nil, nil)
	us.closing.Wait()
}
