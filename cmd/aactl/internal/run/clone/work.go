package clone

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"agentapprovals/export/git/repo"
)

// change is a line of `git status`.
type change struct{ code, path string }

const ignored = "!!"

func (c change) isConflict() bool {
	return strings.Contains(c.code, "U") || c.code == "AA" || c.code == "DD"
}

func status(ctx context.Context, r repo.Repo, options ...string) (changes []change, err error) {
	out, err := r.Output(ctx, append([]string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"}, options...)...)
	for _, record := range repo.Records(out) {
		if len(record) > len("XY ") {
			changes = append(changes, change{record[:2], record[3:]})
		}
	}
	return changes, err
}

// Work is what the agent has done and the owner has not pulled. It is reported by the agent, so it is untrusted.
type Work struct {
	Branches    []Branch `json:"branches"`
	Uncommitted []string `json:"uncommitted"`
	// Current is the branch that the clone is on.
	Current string `json:"current"`
	// Elsewhere are the uncommitted files in worktrees that the agent has added to the clone.
	Elsewhere []string `json:"elsewhere,omitempty"`
}

// Branch counts the commits of a branch that the owner lacks.
type Branch struct {
	// Submodule is its path, if the branch is a submodule's.
	Submodule string `json:"submodule,omitempty"`
	Name      string `json:"name"`
	Commits   int    `json:"commits"`
}

// Stash is the name under which Branches counts the agent's stashes.
const Stash = "(stash)"

// IsEmpty reports whether there is nothing to take.
func (w Work) IsEmpty() bool { return len(w.Branches)+len(w.Uncommitted)+len(w.Elsewhere) == 0 }

// Work looks at the clone and its submodules.
func (p *Project) Work(ctx context.Context) (w Work, err error) {
	// The agent can make git hang there.
	const timeout = 30 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("git did not answer within %s", timeout))
	defer cancel()
	var clone refs
	var changes []change
	var reads errgroup.Group
	reads.Go(func() (err error) {
		if clone, err = readRefs(ctx, p.agent); err == nil {
			w.Branches, err = p.unpulled(ctx, clone)
		}
		return err
	})
	reads.Go(func() (err error) {
		changes, err = status(ctx, p.agent, "--ignore-submodules=dirty")
		return err
	})
	if err := reads.Wait(); err != nil {
		return w, p.withRepairHint(err)
	}
	w.Current = clone.branch
	for _, c := range changes {
		w.Uncommitted = append(w.Uncommitted, p.within+c.path)
	}
	for _, ref := range slices.Sorted(maps.Keys(clone.worktrees)) {
		if dir := clone.worktrees[ref]; dir != "" && ref != heads+clone.branch {
			changes, _ := status(ctx, agentRepo(p.agent.Git[0], dir, p.agent.Run)) // The folder may be gone.
			for _, c := range changes {
				w.Elsewhere = append(w.Elsewhere, dir+"/"+c.path)
			}
		}
	}
	for _, sub := range p.clonedSubmodules(ctx) {
		inner, err := sub.Work(ctx)
		if err != nil {
			return w, err
		}
		w.Branches, w.Uncommitted = append(w.Branches, inner.Branches...), append(w.Uncommitted, inner.Uncommitted...)
	}
	return w, nil
}

func (p *Project) unpulled(ctx context.Context, clone refs) (found []Branch, err error) {
	known := clone.tips(ownerRefs, originRefs, pulledRefs)
	branches := clone.branches()
	branches[Stash] = clone.ids["refs/stash"]
	for _, name := range slices.Sorted(maps.Keys(branches)) {
		tip := branches[name]
		if tip == "" || contains(known, tip) {
			continue
		}
		n, err := count(ctx, p.agent, repo.Revisions([]string{tip}, known))
		if err != nil {
			return nil, err
		}
		// The owner may have merged it by hand since the last launch.
		if n > 0 && (p.own.Run == nil || !p.hasMerged(ctx, tip)) {
			found = append(found, Branch{strings.TrimSuffix(p.within, "/"), name, n})
		}
	}
	return found, nil
}

// hasMerged reports whether a commit is on one of the owner's branches.
func (p *Project) hasMerged(ctx context.Context, id string) bool {
	n, err := count(ctx, p.own, id+"\n", "--not", "--branches")
	return err == nil && n == 0
}

func count(ctx context.Context, r repo.Repo, revisions string, more ...string) (int, error) {
	out, err := r.Feed(ctx, revisions, append([]string{"rev-list", "--count", "--stdin"}, more...)...)
	if err != nil {
		return 0, err
	}
	n, err := strconv.Atoi(strings.TrimSpace(out))
	if err != nil {
		return 0, errors.New("cannot count the commits")
	}
	return n, nil
}

// Commit commits what the agent has left uncommitted, as the agent, in its submodules first.
func (p *Project) Commit(ctx context.Context) error {
	for _, sub := range p.clonedSubmodules(ctx) {
		if err := sub.Commit(ctx); err != nil {
			return err
		}
	}
	changes, err := status(ctx, p.agent, "--ignore-submodules=dirty")
	if err != nil || len(changes) == 0 {
		return err
	}
	if i := slices.IndexFunc(changes, change.isConflict); i >= 0 {
		return fmt.Errorf("the agent has an unresolved conflict in %s; have it finish that first", p.within+changes[i].path)
	}
	if err := p.agent.Do(ctx, "add", "--all"); err != nil {
		return err
	}
	if err := p.agent.Do(ctx, "diff-index", "--cached", "--quiet", "HEAD", "--"); err == nil {
		return nil // The agent was quicker, or its changes undo each other.
	}
	return p.agent.Do(ctx, "commit", "--quiet", "--no-gpg-sign", "--message", "Commit the agent's uncommitted work")
}
