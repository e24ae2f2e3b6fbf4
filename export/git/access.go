package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"

	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/repo"
)

// probeName is that of a repository or a branch that is not expected to exist.
const probeName = "agentapprovals-access-test"

// CheckAccess reads the remote's refs, and begins a push that sends nothing.
func (u *Upstream) CheckAccess(ctx context.Context, denied []string) error {
	u.login.disconnect() // Only a new connection tests the keys.
	readOnly := slices.Contains(denied, remote.ToolPush)
	if u.address.Scheme == remote.File && !readOnly {
		if err := unix.Access(u.address.Path, unix.R_OK|unix.W_OK); err != nil {
			return fmt.Errorf("the upstream's account cannot write to %s: %w", u.address.Path, err)
		}
	}
	if u.address.IsPrefix() {
		// No repository is named, so only the connection and the login can be tested.
		_, err := u.newMirror(probeName).list(ctx)
		if failed, ok := errors.AsType[*repo.Error](err); ok && cause(failed.Message) == "" {
			return nil
		}
		return err
	}
	m, err := u.mirror("")
	if err != nil {
		return err
	}
	listing, err := m.list(ctx)
	if err != nil {
		return err
	}
	m.refreshSoon(listing) // The agent's first fetch then need not wait for the whole history.
	if readOnly {
		return nil
	}
	dir, err := os.MkdirTemp(u.private, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := repo.InitBare(dir, slices.Collect(maps.Values(listing.Refs))...); err != nil {
		return err
	}
	return m.explain("it can read from, but cannot push to", u.online(dir).Do(ctx, m.command("push", "--dry-run", "--", m.url, ":"+remote.Heads+probeName)...))
}

var causes = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`Host key verification failed|no matching host key type`), "the server's host key is not the one that is pinned"},
	{regexp.MustCompile(`Permission denied \(`), "the server does not accept the upstream's SSH key"},
	{regexp.MustCompile(`could not read Username`), "the server wants a token, and the upstream has none for it"},
	{regexp.MustCompile(`Authentication failed|returned error: 401`), "the server does not accept the upstream's token"},
	{regexp.MustCompile(`(?i)certificate`), "the server's certificate is not trusted"},
	{regexp.MustCompile(`Could not resolve|ssh: |Failed to connect|Connection (refused|timed out|reset|closed)|No user exists`), "the server cannot be reached"},
}

// cause recognises, in what git said, a failure to connect or to log in.
func cause(said string) string {
	for _, c := range causes {
		if c.pattern.MatchString(said) {
			return c.cause
		}
	}
	return ""
}

// explain words an error of a command that reached for the remote.
func (m *mirror) explain(what string, err error) error {
	if err == nil {
		return nil
	}
	if why := cause(err.Error()); why != "" {
		return fmt.Errorf("%s %s, because %s (%w)", what, m.url, why, err)
	}
	return fmt.Errorf("%s %s (%w)", what, m.url, err)
}
