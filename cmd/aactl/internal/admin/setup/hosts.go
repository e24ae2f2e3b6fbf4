package setup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"agentapprovals/cmd/aactl/internal/admin/host"
	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/cmd/aactl/internal/run/launch"
	"agentapprovals/cmd/aactl/internal/run/lend"
	"agentapprovals/export/git/repo"
)

const hostTimeout = 30 * time.Second

// RegisterUpstream tells the agent account's hosts of an upstream.
func RegisterUpstream(ctx context.Context, name string) []Host {
	return changeUpstream(ctx, "add", name)
}

// UnregisterUpstream asks the hosts to forget an upstream. Failures are ignored, since a leftover entry is harmless.
func UnregisterUpstream(ctx context.Context, name string) { changeUpstream(ctx, "remove", name) }

// HostState is the result of registering with a host.
type HostState string

// The states of a host.
const (
	Registered HostState = "registered"
	Absent     HostState = "absent"
	Failed     HostState = "failed"
)

// Host is an agent host, as the agent's account finds it.
type Host struct {
	Name    string    `json:"name"`
	Program string    `json:"program"`
	State   HostState `json:"state"`
	// Error quotes the host's output, which is untrusted.
	Error string `json:"error,omitempty"`
}

// connectHosts gives each host its sandbox settings, the plugin and every upstream. A host that is
// absent gets the settings too, for when it is installed.
func connectHosts(ctx context.Context) []Host {
	return eachHost(ctx, func(agent repo.Runner, program string) (HostState, error) {
		if err := runHost(ctx, agent, "sandbox", program); err != nil {
			return Failed, err
		}
		changes := [][]string{nil} // With no upstream named, the plugin is added.
		for _, u := range system.Upstreams() {
			changes = append(changes, []string{string(u)})
		}
		return changeHost(ctx, agent, "add", program, changes)
	})
}

// RepairHost connects the host that a launch is about to start, if set-up has not.
func RepairHost(ctx context.Context, agent repo.Runner, program string) error {
	return runHost(ctx, agent, "repair", program)
}

func changeUpstream(ctx context.Context, verb, name string) []Host {
	return eachHost(ctx, func(agent repo.Runner, program string) (HostState, error) {
		return changeHost(ctx, agent, verb, program, [][]string{{name}})
	})
}

func eachHost(ctx context.Context, change func(agent repo.Runner, program string) (HostState, error)) (all []Host) {
	session, noSession := dialAsOwner(ctx)
	if noSession == nil {
		defer session.Close()
	}
	for _, h := range host.All() {
		result, err := Host{Name: h.Name, Program: h.Program}, noSession
		if err == nil {
			result.State, err = change(session.Exec, h.Program)
		}
		if err != nil {
			result.State, result.Error = Failed, strings.ToValidUTF8(err.Error(), "\uFFFD")
		}
		all = append(all, result)
	}
	return all
}

// dialAsOwner starts a session as `aactl run` does, so the hosts are those that it would start, confined in the same way.
func dialAsOwner(ctx context.Context) (*launch.Session, error) {
	config, owner, err := system.Installed(ctx)
	if err != nil {
		return nil, err
	}
	session, err := launch.Dial(ctx, owner.UID)
	if err == nil {
		session.Path, session.Env = lend.Environment(config.Lent(), owner.Home)
		session.Env = append(session.Env, "LANG=C.UTF-8")
	}
	return session, err
}

// changeHost runs `aactl host VERB HOST` once with each list of further arguments, if the host is installed.
func changeHost(ctx context.Context, agent repo.Runner, verb, program string, changes [][]string) (HostState, error) {
	err := runAsAgent(ctx, agent, program, "/bin/sh", "-c", `command -v "$0"`, program)
	if _, notFound := errors.AsType[*repo.Error](err); notFound {
		return Absent, nil
	}
	for _, args := range changes {
		if err == nil {
			err = runHost(ctx, agent, verb, program, args...)
		}
	}
	return Registered, err
}

func runHost(ctx context.Context, agent repo.Runner, verb, program string, args ...string) error {
	self, err := system.Find("aactl")
	if err != nil {
		return err
	}
	return runAsAgent(ctx, agent, program, append([]string{self, "host", verb, program}, args...)...)
}

func runAsAgent(ctx context.Context, agent repo.Runner, program string, args ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, hostTimeout, fmt.Errorf("%s did not finish within %s", program, hostTimeout))
	defer cancel()
	return agent.Check(ctx, "as the agent", repo.Command{Args: args})
}
