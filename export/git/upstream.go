// Package git is the upstream for a git remote. It runs in the upstream's unit, which holds the key.
//
// Its working folder has a mirror of each repository's branches and tags, from which agents fetch,
// and a quarantine for each open push, which is served to nobody. Both are read only by git itself.
package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"agentapprovals/export/git/remote"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
)

// maxReviews bounds the memory that reviews take together.
const maxReviews = 2

// Upstream is one session with the daemon.
type Upstream struct {
	name, text string
	address    remote.Address
	// dir is the working folder. private holds the key, and is deleted with the session.
	dir, private string
	login        login
	processes    *processes
	// mirrors holds a *mirror for each repository that has answered.
	mirrors sync.Map
	reviews *semaphore.Weighted
	logf    func(format string, args ...any)
}

// Start reaches no remote, so it works offline. logf writes a line for the owner.
func Start(name string, config wire.Address, logf func(format string, args ...any)) (_ *Upstream, err error) {
	u := &Upstream{name: name, text: config.Git, processes: newProcesses(), reviews: semaphore.NewWeighted(maxReviews), logf: logf}
	if u.address, err = remote.Parse(config.Git); err != nil {
		return nil, err
	}
	if u.dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(u.path(mirrorsFolder), 0o700), os.MkdirAll(u.path(pendingFolder), 0o700)); err != nil {
		return nil, err
	}
	if u.private, err = os.MkdirTemp("", "aa-git"); err != nil {
		return nil, err
	}
	if u.login, err = newLogin(u.address, config, u.private); err != nil {
		return nil, errors.Join(err, os.RemoveAll(u.private))
	}
	return u, nil
}

func (u *Upstream) path(parts ...string) string { return filepath.Join(u.dir, filepath.Join(parts...)) }

// Done never closes, since there is no server that could end.
func (*Upstream) Done() <-chan struct{} { return nil }

// Close returns when every git process is gone.
func (u *Upstream) Close() {
	u.processes.stop()
	u.login.disconnect()
	os.RemoveAll(u.private)
}

// Tools lists the two tools. Their schemas describe what git-remote-aa sends.
func (*Upstream) Tools(context.Context) ([]wire.Tool, error) {
	return []wire.Tool{{
		Name: remote.ToolFetch,
		Definition: jsontext.Value(`{"name":"fetch","description":"Fetch the remote's branches and tags.",` +
			`"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`),
	}, {
		Name: remote.ToolPush,
		Definition: jsontext.Value(`{"name":"push","description":"Push commits to the remote's branches and tags, all or none.",` +
			`"inputSchema":{"type":"object","required":["refs"],"properties":{"repo":{"type":"string"},"refs":{"type":"array"}}}}`),
	}}, nil
}

// Read refuses, since a fetch needs a stream.
func (u *Upstream) Read(context.Context, string, jsontext.Value) (jsontext.Value, error) {
	return nil, fmt.Errorf("it is read with git, as in `git clone aa::%s`", u.name)
}

// parse reads the arguments of a request, which must be for tool.
func parse[Arguments any](r wire.Request, tool string) (arguments Arguments, err error) {
	if r.Tool != tool {
		return arguments, gate.Errorf(gate.CodeNotFound, "a git upstream has no such tool as %.130q", r.Tool)
	}
	if err := json.Unmarshal(r.Arguments, &arguments, json.RejectUnknownMembers(true)); err != nil {
		return arguments, gate.Errorf(gate.CodeInvalid, "these are not the arguments of %s: %.300v", tool, err)
	}
	return arguments, nil
}
