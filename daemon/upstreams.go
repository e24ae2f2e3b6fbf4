package daemon

import (
	"path/filepath"
	"sync"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/config"
	"agentapprovals/export/upstream"
	"agentapprovals/export/upstream/command"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
	"agentapprovals/gate/plan"
)

// upstreams keeps each server's connection across reloads, for as long as its address stays.
type upstreams struct {
	layout api.Layout
	pin    func(upstream string, seen []gate.Pin) (map[string]string, error)

	mu      sync.Mutex
	servers map[upstreamKey]*upstream.Server
	closing sync.WaitGroup
}

type upstreamKey struct{ name, address string }

// configure returns the plan kind for these upstreams, and ends the servers that are no longer among them.
func (us *upstreams) configure(configured map[string]*config.Upstream, owner *uint32) plan.Kind {
	us.mu.Lock()
	defer us.mu.Unlock()
	kind, servers := plan.Kind{}, map[upstreamKey]*upstream.Server{}
	for name, c := range configured {
		key := upstreamKey{name, c.Digest()}
		server := us.servers[key]
		if server == nil {
			server = upstream.New(c.Address, us.dialer(name), func(seen []gate.Pin) (map[string]string, error) { return us.pin(name, seen) })
		}
		server.Configure(wire.Settings{Timeout: wire.Nanoseconds(c.Timeout.Get()), Owner: owner})
		servers[key] = server
		kind[name] = &plan.Upstream{
			Recipe: c.Recipe, Name: name, Address: key.address, Remote: c.Remote(), Server: server,
			CallTimeout: c.CallTimeout.Get(), TTL: c.TTL.Get(), Wait: c.Wait.Get(),
		}
		if c.Git != "" {
			kind[name].Preparer, kind[name].MaxInput = server, int64(*c.MaxPack)
		} else if len(c.Actions) > 0 {
			kind[name].Resolver, kind[name].Actions = server, map[string]plan.Action{}
			for tool, action := range c.Actions {
				kind[name].Actions[tool] = plan.Action{Digest: c.ActionDigest(tool), Files: action.Names(command.File)}
			}
		}
	}
	for key, server := range us.servers {
		if servers[key] == nil {
			us.closing.Go(server.Close)
		}
	}
	us.servers = servers
	return kind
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
