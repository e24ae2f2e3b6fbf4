// Package provision gives an upstream its unit, account, secrets and table, and takes them away.
//
// The command stays in the config and the secrets in files of root's, so a unit holds only names and
// paths. All that can be refused is refused before the first change, and a failed test takes every change back.
package provision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

const (
	reloadTimeout = 10 * time.Second
	pollPause     = 20 * time.Millisecond
)

// Machine is the installed service, held against other changes to its upstreams until Close.
type Machine struct {
	lock   *os.File
	owner  system.Account
	agents []api.Agent
	client *apiclient.Reviewer
}

// Open needs root, and a service that is set up and has a valid config.
func Open(ctx context.Context) (*Machine, error) {
	if err := system.CheckConfig(ctx); err != nil {
		return nil, fmt.Errorf("%w; correct the config first", err)
	}
	config, err := system.ReadConfig()
	if err != nil {
		return nil, err
	}
	m := new(Machine)
	if m.owner, err = system.Owner(ctx, config); err != nil {
		return nil, fmt.Errorf("%w; run `sudo aactl setup` first", err)
	}
	// Only root can open this file, so no agent can hold the lock.
	if m.lock, err = os.OpenFile("/run/agentapprovals/upstream.lock", os.O_CREATE|os.O_WRONLY, 0o600); err != nil {
		return nil, fmt.Errorf("%w; run `sudo aactl setup` first", err)
	}
	m.client = system.Reviewer(m.owner)
	if err = unix.Flock(int(m.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		err = fmt.Errorf("another `aactl upstream` is at work; let it finish: %w", err)
	} else if m.agents, err = m.client.Agents(ctx); err == nil {
		return m, nil
	}
	m.Close()
	return nil, err
}

// Close lets others in.
func (m *Machine) Close() {
	m.client.Close()
	m.lock.Close()
}

// configure installs the edit of the config as it is now, and has the daemon read it.
func configure(ctx context.Context, edit func(system.Config) (system.Config, error)) error {
	old, err := system.ReadConfig()
	if err != nil {
		return err
	}
	next, err := edit(old)
	if err != nil {
		return err
	}
	if _, err := system.InstallConfig(ctx, old, next); err != nil {
		return err
	}
	return system.Systemctl(ctx, "reload-or-restart", system.Service)
}

// await asks for an upstream until the answer shows the new config, since a reload is only a signal.
func (m *Machine) await(ctx context.Context, name string, taken func(u api.Upstream, found bool) bool) (api.Upstream, error) {
	for deadline := time.Now().Add(reloadTimeout); ; time.Sleep(pollPause) {
		late := time.Now().After(deadline)
		u, err := m.client.Upstream(ctx, name)
		switch {
		case err != nil && gate.Refusal(err).Code != gate.CodeNotFound:
			return u, err
		case taken(u, err == nil):
			return u, nil
		case late:
			return u, errors.New("the daemon did not take the new config; see `sudo journalctl -u agentapprovals`")
		}
	}
}

func gone(_ api.Upstream, found bool) bool { return !found }

// SetReads lets tools of an upstream pass through.
func (m *Machine) SetReads(ctx context.Context, name string, tools []string) (api.Upstream, error) {
	err := configure(ctx, func(c system.Config) (system.Config, error) { return c.With(name, "read", system.QuoteAll(tools)) })
	if err != nil {
		return api.Upstream{}, err
	}
	return m.await(ctx, name, func(u api.Upstream, _ bool) bool {
		return u.Error != "" || slices.ContainsFunc(u.Tools, func(t api.UpstreamTool) bool { return t.Mode == "read" })
	})
}

// Removed is what is left of an upstream.
type Removed struct {
	Name string `json:"name"`
	// Data is its state folder, if it has one.
	Data string `json:"data,omitempty"`
}

// Remove deletes whichever of an upstream's table, units and secrets exist.
func (m *Machine) Remove(ctx context.Context, name string) (Removed, error) {
	unit := system.Upstream(name)
	err := configure(ctx, func(c system.Config) (system.Config, error) {
		tables, err := c.Tables()
		if _, ok := tables[name]; err == nil && !ok && !slices.Contains(system.Upstreams(), unit) && !exists(unit.Secrets()) {
			return nil, gate.Errorf(gate.CodeNotFound, "there is no upstream %s; `aactl upstream list` shows those that there are", name)
		}
		c = c.Without(name)
		tables, err = c.Tables()
		if _, ok := tables[name]; ok {
			err = fmt.Errorf("upstream %s is written inside another table; delete it from the config by hand, then run this again", name)
		}
		return c, err
	})
	if err == nil {
		err = dismantle(ctx, unit)
	}
	if err == nil {
		_, err = m.await(ctx, name, gone)
	}
	data, _ := filepath.EvalSymlinks(unit.State()) // It has none if it never ran.
	return Removed{name, data}, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
