package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/export/git/remote"
	"agentapprovals/gate/escape"
)

// remotes checks that each git upstream can use its remote, and that no agent can write to a remote on this machine.
func (e *checkup) remotes(ctx context.Context, client *apiclient.Reviewer, agents []api.Agent) {
	for _, u := range system.Upstreams() {
		table, err := u.Table()
		if err != nil || table == nil || table.Git == "" {
			continue // The config check reports an error.
		}
		address, _ := remote.Parse(table.Git) // The access test reports an error.
		e.access(ctx, client, u, address, accessFix(address.Scheme, table.File.Path))
		if address.Scheme == remote.File {
			for _, agent := range agents {
				e.pathRemote(ctx, agent, u, address)
			}
		}
	}
}

func accessFix(scheme remote.Scheme, file string) string {
	switch scheme {
	case remote.SSH:
		return "register the key that `aactl upstream list` shows, with write access; or, if the server's key has really changed, correct host_key in " + file + " and run `" + reloadService + "`"
	case remote.File:
		return "let the upstream's account write to the repository"
	}
	return "give the token write access, or remove the upstream and add it again with a new token"
}

func (e *checkup) access(ctx context.Context, client *apiclient.Reviewer, u system.Upstream, address remote.Address, fix string) {
	ctx, cancel := context.WithTimeout(ctx, upstreamTimeout)
	defer cancel()
	c := e.check("git-access", "")
	switch err := client.CheckAccess(ctx, string(u)); {
	case err != nil:
		c.fail(Broken, fix, "upstream %s cannot use its remote: %v", u, err)
	case address.IsPrefix():
		c.pass("upstream %s can reach its remote; no repository below it was tested", u)
	default:
		c.pass("upstream %s can use its remote", u)
	}
}

// pathRemote reports only the first way in, since one wrong mode or group usually opens every file.
func (e *checkup) pathRemote(ctx context.Context, agent api.Agent, u system.Upstream, address remote.Address) {
	c := e.check("git-remote", agent.Name)
	account, err := system.Lookup(ctx, fmt.Sprint(agent.UID))
	if errors.Is(err, system.ErrNoAccount) {
		account, err = system.Account{UID: agent.UID, GID: noGroup}, nil
	}
	a := &area{seen: map[target]bool{}}
	a.repositories(address.Path)
	var attempts []attempt
	for _, t := range a.targets {
		attempts = append(attempts, attempt{t.action, []byte(t.path)})
	}
	var got probeResult
	if err = errors.Join(err, a.err); err == nil {
		got, err = ProbeJob.As(ctx, account, attempts)
	}
	at := slices.IndexFunc(got.Outcomes, func(o outcome) bool { return o != outcome{} })
	switch {
	case err != nil:
		c.unknown(err)
	case at < 0:
		c.pass("cannot write to the remote of upstream %s", u)
	case got.Outcomes[at].Error != "":
		c.unknown(fmt.Errorf("cannot try %s: %s", a.targets[at].path, got.Outcomes[at].Error))
	default:
		t, did := a.targets[at], got.Outcomes[at].Did
		fix := e.fix(t, did)
		if top := system.Resolved(address.Path); did != own && system.Within(t.path, top) {
			// The group's bits are also the mask of an ACL, through which the upstream may be writing.
			fix = "sudo chmod -R o-w " + escape.Word(top) + "; also take the agent out of any group or ACL that may write there"
		}
		c.fail(Hole, fix, "%s %s, so it can change the remote of upstream %s with no approval", did, t.path, u)
	}
}

// repositories adds targets for all that decides the refs of the repositories in dir, or what a push there runs.
// Objects and working trees are left out, since they can be many, and change no ref.
func (a *area) repositories(dir string) {
	top, info := a.resolvePath(dir)
	if info == nil {
		return
	}
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		a.addTarget(target{action: add, path: path, protects: dir})
		gitDir := system.GitFolder(path)
		if gitDir == "" {
			return nil
		}
		a.requireReadOnly(under(gitDir, []string{"HEAD", "config", "hooks", "packed-refs", "refs", "reftable"})...)
		return fs.SkipDir
	})
	if err != nil {
		a.recordError(dir, err)
	}
}
