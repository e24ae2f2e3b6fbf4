package clone

import (
	"context"
	"path/filepath"
	"strings"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/export/git/remote"
)

const (
	noPush = "/there is no remote; commit, and the owner takes your work with aactl pull"
	// vcsKey names the remote helper through which git reaches origin, whatever its URL.
	vcsKey, helper = "remote.origin.vcs", "aa"
)

// originSettings returns the clone's settings for origin.
func (p *Project) originSettings(ctx context.Context) (map[string]string, error) {
	if p.config.get("remote.origin.url") == "" {
		// origin is then the owner's repository, as in any clone. The agent cannot reach that, so it
		// fetches from its own copy of the refs, and a push fails with a hint.
		return map[string]string{"remote.origin.url": ".", "remote.origin.fetch": "+" + ownerRefs + "*:" + originRefs + "*", "remote.origin.pushurl": noPush}, nil
	}
	address, err := p.own.Output(ctx, "remote", "get-url", "origin")
	if address = remote.WithoutLogin(address); system.IsRelativeRemote(address) {
		address = filepath.Join(p.Dir, address)
	}
	settings := map[string]string{"remote.origin.url": address, "remote.origin.fetch": "+" + heads + "*:" + originRefs + "*"}
	if a, unfit := remote.Parse(address); unfit == nil {
		// git runs no unfamiliar helper for a submodule, unless it is allowed to.
		settings[vcsKey], settings["protocol."+helper+".allow"] = helper, "always"
		if resolved := withoutAlias(ctx, a); resolved != "" {
			settings["remote.origin.url"] = resolved
		}
	}
	return settings, err
}

// withoutAlias returns the address that an alias in the owner's SSH config stands for, and otherwise "".
// The helper finds the upstream by its address, in which `aactl upstream add` has replaced the alias too.
func withoutAlias(ctx context.Context, a remote.Address) string {
	if a.Scheme != remote.SSH {
		return ""
	}
	host, err := system.ResolveSSH(ctx, system.Run, a)
	if err != nil || host.Host == a.Host && host.Port == a.Port {
		return ""
	}
	if host.Port != "" {
		// More programs can read an ssh:// URL, and the helper matches either spelling.
		host.Path = "/" + strings.TrimPrefix(host.Path, "/")
	}
	return host.String()
}

// sendOrigin brings the clone's view of origin up to date with the owner's. The agent also fetches and
// pushes by itself, so a ref changes only when the owner's has, and never to less than the agent has seen.
func (u *update) sendOrigin(ctx context.Context, batch *refUpdate) error {
	now, sent, wanted := u.clone.under(originRefs), u.clone.under(sentRefs), u.owner.under(originRefs)
	if u.settings[vcsKey] == "" {
		batch.mirror(originRefs, now, wanted)
		return nil
	}
	if u.cloneConfig.get(vcsKey) == "" {
		// Until now all that the clone knew of origin came from the owner.
		batch.mirror(originRefs, now, wanted)
		batch.mirror(sentRefs, sent, wanted)
		return nil
	}
	for name, id := range sent {
		if wanted[name] == "" && now[name] == id {
			batch.remove(originRefs+name, id)
			delete(u.clone.ids, originRefs+name)
		}
	}
	for name, id := range wanted {
		switch at := now[name]; {
		case id == sent[name] || id == at:
		case at == "" && !u.clone.isFree(originRefs+name):
			// The next launch tries again.
			delete(wanted, name)
		case at == "" || at == sent[name]:
			batch.set(originRefs+name, id)
		default:
			if behind, err := u.agent.IsAncestor(ctx, at, id); err != nil {
				return u.withRepairHint(err)
			} else if behind {
				batch.set(originRefs+name, id)
			}
		}
	}
	batch.mirror(sentRefs, sent, wanted)
	return nil
}
