package git

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sync/semaphore"

	"agentapprovals/export/git/remote"
	"agentapprovals/gate"
)

// mirror returns the repository that an agent names.
func (u *Upstream) mirror(name string) (*mirror, error) {
	if !u.address.IsPrefix() && name != "" {
		return nil, gate.Errorf(gate.CodeInvalid, "upstream %s is one repository, so its address is aa::%[1]s with nothing after it", u.name)
	} else if u.address.IsPrefix() {
		if err := u.checkBelow(name); err != nil {
			return nil, gate.Errorf(gate.CodeInvalid, "%v", err)
		}
	}
	m := u.newMirror(name)
	if known, ok := u.mirrors.Load(m.url); ok {
		return known.(*mirror), nil
	}
	return m, nil
}

func (u *Upstream) newMirror(name string) *mirror {
	url := u.text + name
	return &mirror{upstream: u, url: url, dir: u.path(mirrorsFolder, gate.Digest([]byte(url))[:32]), updating: semaphore.NewWeighted(1)}
}

// checkBelow refuses a name that leads out of the prefix, or that rules could mistake for another.
func (u *Upstream) checkBelow(name string) error {
	if name == "" {
		return fmt.Errorf("upstream %s has many repositories; name one, as in aa::%[1]s/REPO", u.name)
	}
	if plain, err := remote.RepoName(name); err != nil || plain != name {
		return cmp.Or(err, fmt.Errorf("write the repository %q as %q", name, plain))
	}
	if u.address.Scheme != remote.File {
		return nil
	}
	root, err := filepath.EvalSymlinks(u.address.Path)
	// git tries each of these endings.
	for _, ending := range []string{"", "/.git", ".git", ".git/.git"} {
		if path, err := filepath.EvalSymlinks(filepath.Join(root, name) + ending); err == nil && !strings.HasPrefix(path, strings.TrimSuffix(root, "/")+"/") {
			return fmt.Errorf("the repository %q is a link that leaves the upstream's folder", name)
		}
	}
	return err
}
