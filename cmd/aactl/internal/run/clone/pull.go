package clone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentapprovals/export/git/repo"
	"agentapprovals/export/git/review"
)

// maxBranches bounds the refs that an agent can make in the owner's repository.
const maxBranches = 10_000

// Pull is a fast-forward that has been fetched and reviewed, and not yet made.
type Pull struct {
	// From is the agent's branch, and Into the owner's. Either may be "HEAD".
	From, Into string
	// Review is nil if there is nothing new.
	Review *review.Review
	// Others are the agent's other branches that have new commits.
	Others []string
	// Submodule is the path of the submodule that this is for.
	Submodule string
	// Submodules are the changes that the commits make to the owner's submodules, innermost first.
	Submodules []*Pull

	project *Project
	// tree is the working tree that has Into checked out. It is nil if none has, or if it is to stay as it is.
	tree *Project
}

// PreparePull fetches the agent's branches and reviews one. With no name it takes the owner's
// current branch if the agent has commits there, and else the one that the agent is on.
func (p *Project) PreparePull(ctx context.Context, name string) (*Pull, error) {
	owner, err := readRefs(ctx, p.own, heads, originRefs, agentRefs)
	if err != nil {
		return nil, err
	}
	clone, err := readRefs(ctx, p.agent)
	if err != nil {
		return nil, p.withRepairHint(err)
	}
	quarantine, err := repo.NewQuarantine(ctx, p.own)
	if err != nil {
		return nil, err
	}
	defer quarantine.Close()
	if err := p.fetch(ctx, quarantine, owner, clone); err != nil {
		return nil, err
	}
	pull := &Pull{project: p, Into: owner.branch, tree: p}
	if pull.Others, err = p.newBranches(ctx, owner, clone); err != nil {
		return nil, err
	}
	if pull.From, err = choose(name, pull.Others, owner, clone); err != nil || pull.From == "" {
		return pull, err
	}
	pull.Others = slices.DeleteFunc(pull.Others, func(other string) bool { return other == pull.From })

	old := owner.head
	if ref := heads + pull.From; owner.ids[ref] != "" && pull.From != owner.branch {
		pull.Into, old, pull.tree = pull.From, owner.ids[ref], nil
		if dir := owner.worktrees[ref]; dir != "" {
			if pull.tree, err = open(ctx, dir, p.Clone, p.agent.Run); err != nil {
				return nil, err
			}
		}
	}
	return pull, pull.review(ctx, quarantine, old, clone.branches()[pull.From])
}

// fetch checks the agent's new objects in the quarantine, and copies on only those that a branch leads to.
func (p *Project) fetch(ctx context.Context, quarantine *repo.Quarantine, owner, clone refs) error {
	if p.config.get("remote.agent.url") != "" {
		return errors.New("the agent's branches go to refs/remotes/agent/, but you have a remote of that name; rename it with `git remote rename agent NEW`")
	}
	branches := clone.branches()
	if len(branches) > maxBranches {
		return fmt.Errorf("the agent's clone has more than the limit of %d branches", maxBranches)
	}
	have := distinct(append(owner.tips(""), owner.head))
	if want := without(slices.Collect(maps.Values(branches)), have); len(want) > 0 {
		// The owner's branches may have moved on to commits that the clone does not know.
		common, err := p.own.Present(ctx, clone.tips(ownerRefs, originRefs))
		if err == nil {
			err = quarantine.Receive(ctx, p.agent, want, slices.Concat(have, common))
		}
		if err == nil {
			err = repo.Transfer(ctx, quarantine.Repo, p.own, want, have)
		}
		if err != nil {
			return fmt.Errorf("cannot fetch the agent's commits: %w", err)
		}
	}
	var batch refUpdate
	batch.mirror(agentRefs, owner.under(agentRefs), branches)
	return batch.apply(ctx, p.own)
}

// newBranches returns the agent's branches that have commits which the owner lacks. A branch that is
// still where a launch put it has none, even if the owner has rewritten that commit since.
func (p *Project) newBranches(ctx context.Context, owner, clone refs) (names []string, err error) {
	branches := clone.branches()
	known := distinct(slices.Concat(owner.tips(heads, originRefs), []string{owner.head}))
	out, err := p.own.Feed(ctx, repo.Revisions(without(slices.Collect(maps.Values(branches)), clone.tips(ownerRefs)), known), "rev-list", "--stdin")
	unmerged := distinct(strings.Fields(out))
	for _, name := range slices.Sorted(maps.Keys(branches)) {
		if contains(unmerged, branches[name]) {
			names = append(names, name)
		}
	}
	return names, err
}

// choose returns the agent's branch to pull, or "" if there is no obvious one. A whole commit ID
// names the branch that is at it, so that a script takes only what it has seen.
func choose(name string, withWork []string, owner, clone refs) (string, error) {
	branches := clone.branches()
	if name == "" {
		for _, branch := range []string{owner.branch, clone.branch} {
			if slices.Contains(withWork, branch) {
				return branch, nil
			}
		}
		return "", nil
	}
	if repo.IsID(name) {
		for _, branch := range slices.Concat([]string{owner.branch, clone.branch}, withWork) {
			if branches[branch] == name {
				return branch, nil
			}
		}
		return "", fmt.Errorf("no branch of the agent's is at %.12s now; run `aactl pull` to see what it has", name)
	}
	for _, branch := range []string{name, strings.TrimPrefix(name, "agent/")} {
		if branches[branch] != "" {
			return branch, nil
		}
	}
	return "", fmt.Errorf("the agent has no branch %s; it has new commits on: %s", name, cmp.Or(strings.Join(withWork, ", "), "none"))
}

func (pull *Pull) review(ctx context.Context, quarantine *repo.Quarantine, old, tip string) error {
	r, err := review.Compute(ctx, quarantine, old, tip)
	if err != nil || len(r.Commits) == 0 {
		return err
	}
	pull.Review = r
	project := cmp.Or(pull.tree, pull.project)
	project.warn(ctx, r)
	subs, err := project.submodules(ctx)
	for _, sub := range subs {
		i := slices.IndexFunc(r.Files, func(f *review.File) bool { return f.New.Path == sub.path && f.New.Mode == review.Submodule })
		if i >= 0 && err == nil {
			err = pull.reviewSubmodule(ctx, sub.Project, r.Files[i].New.ID)
		}
	}
	return err
}

// reviewSubmodule shows the commits behind a submodule's new ID, which the owner would else check out unseen.
func (pull *Pull) reviewSubmodule(ctx context.Context, sub *Project, tip string) error {
	owner, err := readRefs(ctx, sub.own, heads, originRefs, agentRefs)
	if err != nil {
		return err
	}
	quarantine, err := repo.NewQuarantine(ctx, sub.own)
	if err != nil {
		return err
	}
	defer quarantine.Close()
	inner := &Pull{From: detached, Into: owner.branch, Submodule: strings.TrimSuffix(sub.within, "/"), project: sub}
	if clone, unreadable := readRefs(ctx, sub.agent); unreadable == nil {
		if err := sub.fetch(ctx, quarantine, owner, clone); err != nil {
			return err
		}
		inner.From = clone.branch
	}
	if present, err := sub.present(ctx, tip); err != nil || !present {
		pull.Review.Warnings = append(pull.Review.Warnings, review.Warning{
			Kind: review.SubmoduleChange, Subject: inner.Submodule, Message: "moves to a commit that neither of you has, so its content is not shown",
		})
		return err
	}
	if pull.tree != nil {
		inner.tree = sub
	}
	if err := inner.review(ctx, quarantine, owner.head, tip); err != nil || inner.Review == nil {
		return err
	}
	pull.Submodules = append(append(pull.Submodules, inner.Submodules...), inner)
	return nil
}

// Moves reports whether Apply moves this repository. A submodule that cannot be fast-forwarded stays as it is.
func (pull *Pull) Moves() bool {
	return !pull.Review.Diverged && (pull.tree != nil || pull.Submodule == "")
}

// Worktree returns the folder that has Into checked out, or "".
func (pull *Pull) Worktree() string {
	if pull.tree == nil {
		return ""
	}
	return pull.tree.Dir
}

// All returns the submodules' pulls, and then this one.
func (pull *Pull) All() []*Pull { return append(slices.Clone(pull.Submodules), pull) }

// Apply fast-forwards to exactly the commits that were reviewed.
func (pull *Pull) Apply(ctx context.Context) error {
	// The owner has had time to edit and to commit.
	if err := pull.Check(ctx); err != nil {
		return err
	}
	for _, step := range pull.All() {
		if step.Moves() {
			if err := step.fastForward(ctx); err != nil {
				return err
			}
			step.markPulled(ctx)
		}
	}
	return nil
}

func (pull *Pull) fastForward(ctx context.Context) error {
	if pull.tree == nil {
		return pull.project.own.Do(ctx, "branch", "--force", "--no-track", "--", pull.Into, pull.Review.New)
	}
	return pull.tree.own.Do(ctx, "merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash", "--commit", pull.Review.New)
}

// markPulled lets the next launch follow the owner even if these commits are then amended.
// The pull is done whether or not the clone takes note.
func (pull *Pull) markPulled(ctx context.Context) {
	var batch refUpdate
	if batch.set(pulledRefs+pull.From, pull.Review.New); pull.From != pull.Into && pull.Submodule == "" {
		batch.remove(followedRef, "")
	}
	_ = batch.apply(ctx, pull.project.agent)
}
