package clone

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"agentapprovals/export/git/repo"
)

const (
	heads      = "refs/heads/"
	tags       = "refs/tags/"
	originRefs = "refs/remotes/origin/"
	// agentRefs are the clone's branches, in the owner's repository.
	agentRefs = "refs/remotes/agent/"
	// ownerRefs are the owner's branches as of the last launch, in the clone.
	ownerRefs = "refs/remotes/owner/"
	// followed, in the clone, is the owner's HEAD as of the last time that the clone went there.
	followedRef = ownerRefs + "HEAD"
	// taken, in the clone, is each branch as the owner last pulled it.
	pulledRefs = "refs/aactl/taken/"
	// sentRefs, in the clone, are the owner's originRefs as of the last launch.
	sentRefs = "refs/aactl/origin/"

	// detached stands for a HEAD that is on no branch. git allows no branch of this name.
	detached = "HEAD"
)

// refs is a repository's refs at one moment.
type refs struct {
	ids map[string]string
	// links are the symbolic refs, which are not in ids.
	links map[string]string
	// worktrees and upstreams are by a branch's full name.
	worktrees, upstreams map[string]string
	// folders are the names that have refs below them.
	folders map[string]bool
	// branch is HEAD's, or detached. head is empty before the first commit.
	branch, head string
}

func readRefs(ctx context.Context, r repo.Repo, prefixes ...string) (refs, error) {
	all := refs{
		ids: map[string]string{}, links: map[string]string{}, worktrees: map[string]string{}, upstreams: map[string]string{}, folders: map[string]bool{},
	}
	out, err := r.Feed(ctx, "", append([]string{"for-each-ref",
		"--format=%(objectname)%00%(refname)%00%(symref)%00%(HEAD)%00%(worktreepath)%00%(upstream)%00"}, prefixes...)...)
	if err != nil {
		return all, err
	}
	for record := range strings.SplitSeq(out, "\x00\n") {
		fields := strings.Split(record, "\x00")
		if record == "" {
			continue
		} else if len(fields) != 6 || !repo.IsID(fields[0]) || !strings.HasPrefix(fields[1], "refs/") || len(fields[1]) > unix.PathMax {
			return all, errors.New("cannot read the list of refs")
		}
		id, name := fields[0], fields[1]
		for dir := path.Dir(name); !all.folders[dir]; dir = path.Dir(dir) {
			all.folders[dir] = true
		}
		if fields[2] != "" {
			all.links[name] = fields[2]
			continue
		}
		if all.ids[name], all.worktrees[name], all.upstreams[name] = id, fields[4], fields[5]; fields[3] == "*" {
			all.branch, all.head = strings.TrimPrefix(name, heads), id
		}
	}
	if all.head != "" {
		return all, nil
	}
	unborn, err := r.Output(ctx, "symbolic-ref", "--quiet", "HEAD")
	if all.branch = strings.TrimPrefix(unborn, heads); repo.IsNo(err) {
		all.branch = detached
		if all.head, err = r.Output(ctx, "rev-parse", "--verify", "HEAD"); err == nil && !repo.IsID(all.head) {
			err = errors.New("cannot read HEAD")
		}
	}
	return all, err
}

// under returns the refs that have a prefix, by the rest of their names.
func (r refs) under(prefix string) map[string]string {
	found := map[string]string{}
	for name, id := range r.ids {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = id
		}
	}
	return found
}

// isFree reports whether a ref can be made. git cannot have both "a" and "a/b".
func (r refs) isFree(name string) bool {
	for at := name; at != "."; at = path.Dir(at) {
		if r.ids[at] != "" {
			return false
		}
	}
	return !r.folders[name]
}

// branches includes a detached HEAD.
func (r refs) branches() map[string]string {
	all := r.under(heads)
	if r.branch == detached {
		all[detached] = r.head
	}
	return all
}

// tips returns the objects that the refs with these prefixes name.
func (r refs) tips(prefixes ...string) (ids []string) {
	for _, prefix := range prefixes {
		ids = slices.AppendSeq(ids, maps.Values(r.under(prefix)))
	}
	return distinct(ids)
}

func distinct(ids []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool { return id == "" })
}

// without returns those of ids that are not in sorted.
func without(ids, sorted []string) []string {
	return slices.DeleteFunc(distinct(ids), func(id string) bool { return contains(sorted, id) })
}

func contains(sorted []string, id string) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}

// refUpdate is a batch of changes to refs.
type refUpdate struct{ deletions, writes strings.Builder }

func (u *refUpdate) set(name, id string) { fmt.Fprintf(&u.writes, "update %s\x00%s\x00\x00", name, id) }

// create fails the batch if the ref has come to exist meanwhile.
func (u *refUpdate) create(name, id string) { fmt.Fprintf(&u.writes, "create %s\x00%s\x00", name, id) }

func (u *refUpdate) remove(name, old string) {
	fmt.Fprintf(&u.deletions, "delete %s\x00%s\x00", name, old)
}

// mirror makes the refs under a prefix the wanted ones.
func (u *refUpdate) mirror(prefix string, now, wanted map[string]string) {
	for name, id := range now {
		if wanted[name] == "" {
			u.remove(prefix+name, id)
		}
	}
	for name, id := range wanted {
		if now[name] != id {
			u.set(prefix+name, id)
		}
	}
}

// apply deletes first, since one transaction cannot replace the ref "a" with "a/b".
func (u *refUpdate) apply(ctx context.Context, r repo.Repo) error {
	for _, commands := range []string{u.deletions.String(), u.writes.String()} {
		if commands != "" {
			if _, err := r.Feed(ctx, commands, "update-ref", "--no-deref", "-m", "aactl", "-z", "--stdin"); err != nil {
				return err
			}
		}
	}
	return nil
}
