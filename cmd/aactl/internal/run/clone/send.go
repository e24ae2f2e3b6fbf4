package clone

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"agentapprovals/export/git/repo"
)

// send gives the clone the owner's commits, refs and settings. It moves none of the clone's branches.
func (u *update) send(ctx context.Context) error {
	var both errgroup.Group
	both.Go(func() error { return u.configure(ctx) })
	both.Go(func() error {
		newTags, err := u.newTags(ctx)
		if err != nil {
			return err
		}
		if err := u.sendObjects(ctx, slices.Collect(maps.Values(newTags))); err != nil {
			return err
		}
		return u.sendRefs(ctx, newTags)
	})
	return both.Wait()
}

// newTags returns the tags that the clone lacks, except those that lead outside the owner's branches.
func (u *update) newTags(ctx context.Context) (map[string]string, error) {
	found := u.owner.under(tags)
	maps.DeleteFunc(found, func(name, _ string) bool { return u.clone.ids[tags+name] != "" })
	if len(found) == 0 {
		return nil, nil
	}
	names := slices.Sorted(maps.Keys(found))
	var query strings.Builder
	for _, name := range names {
		query.WriteString(found[name] + "^{commit}\n")
	}
	out, err := u.own.Feed(ctx, query.String(), "cat-file", "--batch-check=%(objectname)", "--buffer")
	if err != nil {
		return nil, err
	}
	commits := strings.Split(out, "\n")
	valid := slices.DeleteFunc(slices.Clone(commits), func(line string) bool { return !repo.IsID(line) })
	out, err = u.own.Feed(ctx, repo.Revisions(valid, u.owner.tips(heads, originRefs)), "rev-list", "--stdin")
	outside := distinct(strings.Fields(out))
	for i, name := range names {
		if contains(outside, commits[i]) || !repo.IsID(commits[i]) {
			delete(found, name)
		}
	}
	return found, err
}

func (u *update) sendObjects(ctx context.Context, tagIDs []string) error {
	want, have := slices.Concat(u.owner.tips(heads, originRefs), tagIDs, []string{u.owner.head}), u.clone.tips("")
	if len(without(want, have)) == 0 {
		return nil
	}
	// A shallow clone lacks the history behind its commits, which the owner may have fetched since.
	shallowFile := u.Clone + "/.git/shallow"
	var cutAt repo.Buffer
	wasShallow := u.agent.Run.Check(ctx, "cat", repo.Command{Args: []string{"cat", shallowFile}, Stdout: &cutAt}) == nil
	if wasShallow {
		have = nil
	}
	err := repo.Transfer(ctx, u.own, u.agent, without(want, have), have)
	if promisors, _ := filepath.Glob(filepath.Join(u.commonDir, "objects/pack/*.promisor")); err != nil && promisors != nil {
		return errors.New("it is a partial clone, which lacks some of its history; complete it with `git fetch --refetch --no-filter`")
	} else if err != nil {
		return err
	}
	if boundary, err := os.ReadFile(filepath.Join(u.commonDir, "shallow")); err == nil {
		return u.asAgent(ctx, string(boundary), "sh", "-ec", `touch "$0"; sort -u -o "$0" "$0" -`, shallowFile)
	} else if wasShallow {
		return u.deepen(ctx, shallowFile, strings.Fields(cutAt.String()))
	}
	return nil
}

// deepen takes the commits whose history the owner has sent off a shallow clone's boundary. Those that the agent has fetched stay.
func (u *update) deepen(ctx context.Context, shallowFile string, boundary []string) error {
	boundary = slices.DeleteFunc(boundary, func(id string) bool { return !repo.IsID(id) })
	sent, err := u.own.Present(ctx, boundary)
	if err != nil {
		return err
	}
	return u.asAgent(ctx, repo.Revisions(without(boundary, distinct(sent)), nil), "sh", "-ec", `cat >"$0"; test -s "$0" || rm "$0"`, shallowFile)
}

func (u *update) sendRefs(ctx context.Context, newTags map[string]string) error {
	var batch refUpdate
	branches, before := u.owner.under(heads), u.clone.under(ownerRefs)
	delete(before, "HEAD")
	batch.mirror(ownerRefs, before, branches)
	if err := u.sendOrigin(ctx, &batch); err != nil {
		return err
	}
	for name, id := range before {
		// A branch that the owner has deleted goes too, unless the agent has used it.
		if branches[name] == "" && u.clone.ids[heads+name] == id && u.clone.worktrees[heads+name] == "" {
			batch.remove(heads+name, id)
			delete(u.clone.ids, heads+name)
		}
	}
	for prefix, wanted := range map[string]map[string]string{heads: branches, tags: newTags} {
		for name, id := range wanted {
			// The first commit on a branch that is checked out needs its files too.
			if u.clone.isFree(prefix+name) && prefix+name != heads+u.clone.branch {
				batch.create(prefix+name, id)
			}
		}
	}
	err := batch.apply(ctx, u.agent)
	if target := u.owner.links[originRefs+"HEAD"]; err == nil && target != "" && u.clone.links[originRefs+"HEAD"] != target {
		err = u.agent.Do(ctx, "symbolic-ref", originRefs+"HEAD", target)
	}
	return err
}
