package clone

import (
	"context"
	"net/url"
	"strings"

	"agentapprovals/export/git/repo"
)

// sourceKey, in a clone's configuration, names the owner's folder.
const sourceKey = "aactl.source"

// setting is one line of git's configuration, and the file that has it.
type setting struct{ key, value, file string }

type config []setting

// readConfig leaves out our own options.
func readConfig(ctx context.Context, r repo.Repo) (all config, err error) {
	out, err := r.Output(ctx, "config", "--list", "--show-origin", "-z")
	for records := repo.Records(out); len(records) > 1; records = records[2:] {
		if file, ok := strings.CutPrefix(records[0], "file:"); ok {
			key, value, _ := strings.Cut(records[1], "\n")
			all = append(all, setting{key, value, file})
		}
	}
	return all, err
}

func (c config) get(key string) (value string) {
	for _, s := range c {
		if s.key == key {
			value = s.value
		}
	}
	return value
}

// cloneSettings returns all that the clone takes from the owner's configuration.
func (p *Project) cloneSettings(ctx context.Context) (map[string]string, error) {
	settings := map[string]string{sourceKey: p.Dir, "user.name": p.config.get("user.name"), "user.email": p.config.get("user.email")}
	if p.config.get("remote.origin.url") == "" {
		// origin is then the owner's repository, as in any clone. The agent cannot reach that, so it
		// fetches from its own copy of the refs, and a push fails with this hint.
		settings["remote.origin.url"], settings["remote.origin.fetch"] = ".", "+"+ownerRefs+"*:"+originRefs+"*"
		settings["remote.origin.pushurl"] = noPush
		return settings, nil
	}
	address, err := p.own.Output(ctx, "remote", "get-url", "origin")
	settings["remote.origin.url"], settings["remote.origin.fetch"] = withoutLogin(address), "+"+heads+"*:"+originRefs+"*"
	return settings, err
}

const noPush = "/there is no remote; commit, and the owner takes your work with aactl pull"

// withoutLogin returns a remote's address without a password or a token, or "" if it cannot tell.
func withoutLogin(address string) string {
	if !strings.Contains(address, "://") {
		if strings.Contains(address, "::") {
			return "" // A remote helper takes anything.
		}
		return address // A path, or git@host:path.
	}
	u, err := url.Parse(address)
	if err != nil || u.Opaque != "" {
		return ""
	}
	user := u.User
	if u.User, u.RawQuery, u.Fragment = nil, "", ""; u.Scheme == "ssh" && user != nil {
		u.User = url.User(user.Username())
	}
	return u.String()
}

func configure(ctx context.Context, agent repo.Repo, settings map[string]string) error {
	now, err := readConfig(ctx, agent)
	if err == nil && now.get("remote.origin.pushurl") == noPush && settings["remote.origin.pushurl"] == "" {
		err = agent.Do(ctx, "config", "--unset-all", "remote.origin.pushurl")
	}
	for key, value := range settings {
		if err == nil && value != "" && now.get(key) != value {
			err = agent.Do(ctx, "config", "--replace-all", "--", key, value)
		}
	}
	return err
}
