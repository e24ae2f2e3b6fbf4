// Package client is the agent's side of a git upstream: it finds the upstream for an address, fetches
// from it, and proposes pushes. git-remote-aa and the MCP adapter share it, so a push is the same plan from either.
package client

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/export/git/remote"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// NoUpstreamError means that the owner has set up no upstream for an address.
type NoUpstreamError struct {
	// Name and URL are what the owner would add.
	Name, URL string
}

func (e *NoUpstreamError) Error() string {
	return fmt.Sprintf("no upstream of the approval gate covers this remote. Ask the owner to run `sudo aactl upstream add %s --git %s`, then try again.",
		e.Name, escape.Word(e.URL))
}

// Find returns the remote for NAME, NAME/REPO or a git address. Only an address costs a request.
func Find(ctx context.Context, agent *apiclient.Agent, text string) (Remote, error) {
	if name, below, _ := strings.Cut(text, "/"); gate.IsName(name) {
		return Named(agent, name, below)
	}
	address, err := remote.Parse(text)
	if err != nil {
		return Remote{}, fmt.Errorf("the remote is not aa::NAME or aa::NAME/REPO, and %w", err)
	}
	upstreams, err := agent.Remotes(ctx)
	if err != nil {
		return Remote{}, err
	}
	if name, below := match(upstreams, address); name != "" {
		return Named(agent, name, below)
	}
	return Remote{}, &NoUpstreamError{Name: freeName(upstreams, address), URL: remote.WithoutLogin(text)}
}

// Named returns an upstream's repository, or the one below it if repo is not empty.
func Named(agent *apiclient.Agent, upstream, repo string) (r Remote, err error) {
	if repo != "" {
		if repo, err = remote.RepoName(repo); err != nil {
			return r, gate.Errorf(gate.CodeInvalid, "%v", err)
		}
	}
	return Remote{agent, upstream, repo}, nil
}

// match prefers an upstream for that very repository, and then the longest prefix, which leaves the shortest name below it.
func match(upstreams []api.Remote, address remote.Address) (name, repo string) {
	for _, u := range upstreams {
		own, err := remote.Parse(u.Git)
		if below, ok := own.Covers(address); err == nil && ok && (name == "" || len(below) < len(repo)) {
			name, repo = u.Name, below
		}
	}
	return name, repo
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// freeName makes an upstream's name from a repository's.
func freeName(upstreams []api.Remote, address remote.Address) string {
	const maxBytes = 20
	base := notInName.ReplaceAllString(strings.ToLower(path.Base(strings.TrimSuffix(path.Clean(address.Path), ".git"))), "-")
	base = cmp.Or(strings.Trim(base[:min(len(base), maxBytes)], "-"), "repo")
	name := base
	for n := 2; slices.ContainsFunc(upstreams, func(u api.Remote) bool { return u.Name == name }); n++ {
		name = fmt.Sprint(base, "-", n)
	}
	return name
}
