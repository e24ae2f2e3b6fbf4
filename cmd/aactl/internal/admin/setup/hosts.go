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
	return changeHosts(ctx, "add", []string{name})
}

// UnregisterUpstream asks the hosts to forget an upstream. Failures are ignored, since a leftover entry is harmless.
func UnregisterUpstream(ctx context.Context, name string) { changeHosts(ctx, "remove", []string{name}) }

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

// changeHosts runs `aactl host VERB HOST` for each host, once with each list of further arguments.
func changeHosts(ctx context.Context, verb string, changes ...[]string) (all []Host) {
	session, noSession := dialAsOwner(ctx)
	if noSession == nil {
		defer session.Close()
	}
	for _, h := range host.All() {
		result, err := Host{Name: h.Name, Program: h.Program}, noSession
		if err == nil {
			result.State, err = changeHost(ctx, session.Exec, verb, h.Program, changes)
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

func changeHost(ctx context.Context, agent repo.Runner, verb, program string, changes [][]string) (HostState, error) {
	run := func(args ...string) error {
		ctx, cancel := context.WithTimeoutCause(ctx, hostTimeout, fmt.Errorf("%s did not finish within %s", program, hostTimeout))
		defer cancel()
		return agent.Check(ctx, "as the agent", repo.Command{Args: args})
	}
	err := run("/bin/sh", "-c", `command -v "$0"`, program)
	if _, notFound := errors.AsType[*repo.Error](err); notFound {
		return Absent, nil
	} else if err != nil {
		return Failed, err
	}
	self, err := system.Find("aactl")
	for _, args := range changes {
		if err == nil {
			err = run(append([]string{self, "host", verb, program}, args...)...)
		}
	}
	return Registered, err
}
