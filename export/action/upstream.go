// Package action is the upstream for the actions that the owner declares. It runs in the upstream's unit, which holds the secrets.
//
// It keeps nothing between calls: each comes with its arguments, and with its files on a stream.
package action

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"agentapprovals/daemon/api"
	"agentapprovals/export/action/program"
	"agentapprovals/export/mask"
	"agentapprovals/export/upstream/command"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
)

// Upstream is one session with the daemon.
type Upstream struct {
	actions map[string]command.Action
	needs   []string
	// home is the upstream's lasting folder. private holds the secret files and each command's folders, and is deleted with the session.
	home, private string
	env           map[string]string
	// missing is why no command can run, if a secret has no value.
	missing error
	masker  *mask.Masker
	logf    func(format string, args ...any)

	open context.Context
	end  context.CancelFunc
	// running is read-locked by each command.
	running sync.RWMutex
}

// Start runs nothing. secrets holds their values by name, and logf writes a line for the owner.
func Start(config wire.Address, secrets map[string]string, masker *mask.Masker, logf func(format string, args ...any)) (_ *Upstream, err error) {
	u := &Upstream{actions: config.Actions, needs: config.Needs, masker: masker, logf: logf}
	if u.home, err = os.Getwd(); err != nil {
		return nil, err
	}
	if u.private, err = os.MkdirTemp("", "aa-action"); err != nil {
		return nil, err
	}
	u.env = map[string]string{"PATH": os.Getenv("PATH"), "HOME": u.home, "LANG": "C.UTF-8"}
	maps.Copy(u.env, config.Env)
	maps.Copy(u.env, secrets)
	for _, name := range slices.Concat(config.Secrets, config.SecretFiles) {
		if secrets[name] == "" {
			u.missing = errors.Join(u.missing, fmt.Errorf("the secret %s has no value", name))
		}
	}
	// Programs such as ssh and psql take only a file of their own account's, and some write to it.
	for _, name := range config.SecretFiles {
		u.env[name] = filepath.Join(u.private, name)
		if err := os.WriteFile(u.env[name], []byte(secrets[name]), 0o600); err != nil {
			return nil, errors.Join(err, os.RemoveAll(u.private))
		}
	}
	u.open, u.end = context.WithCancel(context.Background())
	return u, nil
}

// Done never closes, since there is no server that could end.
func (*Upstream) Done() <-chan struct{} { return nil }

// Close stops every command, and returns when their processes are gone.
func (u *Upstream) Close() {
	u.end()
	u.running.Lock()
	defer u.running.Unlock()
	os.RemoveAll(u.private)
}

// CheckAccess returns what keeps any action from running. It is for the owner, and runs nothing.
func (u *Upstream) CheckAccess(r wire.Request) error {
	for _, name := range slices.Sorted(maps.Keys(u.actions)) {
		if err := u.usable(r, u.actions[name]); err != nil {
			return fmt.Errorf("action %s: %w", name, err)
		}
	}
	return nil
}

func (u *Upstream) usable(r wire.Request, a command.Action) error {
	_, err := u.locate(r, a.Run, a.Preview, a.Check)
	return err
}

// locate returns the path of the first command line's program, if all the lines and what they need are safe to run, and the secrets are there.
func (u *Upstream) locate(r wire.Request, lines ...[]string) (string, error) {
	checker := program.Checker{Path: u.env["PATH"], Trusted: []uint32{uint32(os.Geteuid())}}
	if r.Owner != nil {
		checker.Trusted = append(checker.Trusted, *r.Owner)
	}
	files, err := checker.Check(lines, u.needs)
	if err != nil {
		return "", err
	}
	return files[0], u.missing
}

// unusable logs why an action cannot run. The agent is not told, since the cause names the owner's files.
func (u *Upstream) unusable(r wire.Request, cause error) error {
	u.logf("action %s: %v", r.Tool, cause)
	return &wire.Failure{NotSent: true, Message: "its program or a secret is missing, or the program is not safe to run; `aactl doctor` shows the owner the cause"}
}

// Resolve checks a call, and returns its command lines.
func (u *Upstream) Resolve(r wire.Request) (api.Commands, error) {
	c, err := u.parse(r)
	if err != nil {
		return api.Commands{}, err
	}
	if err := u.usable(r, c.action); err != nil {
		return api.Commands{}, u.unusable(r, err)
	}
	return c.commands(r.Tool)
}

func (u *Upstream) parse(r wire.Request) (*call, error) {
	a, declared := u.actions[r.Tool]
	if !declared {
		return nil, gate.Errorf(gate.CodeNotFound, "there is no action %.130q", r.Tool)
	}
	return newCall(a, r.Arguments)
}
