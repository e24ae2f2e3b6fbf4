package clone

import (
	"context"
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
	settings, err := p.originSettings(ctx)
	settings[sourceKey], settings["user.name"], settings["user.email"] = p.Dir, p.config.get("user.name"), p.config.get("user.email")
	return settings, err
}

// configure writes the settings that the clone lacks, and takes away ours that no longer apply.
func (u *update) configure(ctx context.Context) (err error) {
	for key, ours := range map[string]string{"remote.origin.pushurl": noPush, vcsKey: helper} {
		if err == nil && u.cloneConfig.get(key) == ours && u.settings[key] == "" {
			err = u.agent.Do(ctx, "config", "--unset-all", key)
		}
	}
	for key, value := range u.settings {
		if err == nil && value != "" && u.cloneConfig.get(key) != value {
			err = u.agent.Do(ctx, "config", "--replace-all", "--", key, value)
		}
	}
	return err
}
