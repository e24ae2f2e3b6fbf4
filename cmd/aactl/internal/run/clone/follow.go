package clone

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"agentapprovals/export/git/repo"
)

// refresh brings a clone that exists up to date, as far as that loses nothing of the agent's.
func (u *update) refresh(ctx context.Context) error {
	if err := u.send(ctx); err != nil {
		return err
	}
	branches := u.owner.under(heads)
	for _, name := range slices.Sorted(maps.Keys(branches)) {
		if err := u.advance(ctx, name, branches[name]); err != nil {
			return err
		}
	}
	return u.follow(ctx)
}

func (u *update) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if u.within != "" {
		text = "Submodule " + u.within + ": " + text
	}
	u.shared.Notes = append(u.shared.Notes, text)
}

// advance moves one of the clone's branches to the owner's commit, unless the agent has work on it.
func (u *update) advance(ctx context.Context, name, target string) (err error) {
	at, checkedOut := u.clone.ids[heads+name], name == u.clone.branch
	if at == target || at == "" && !checkedOut {
		return nil
	}
	behind := at == ""
	if !behind {
		if behind, err = u.agent.IsAncestor(ctx, at, target); err != nil {
			return u.withRepairHint(err)
		}
	}
	// The owner may amend or rebase commits, those that came from the agent included.
	rewritten := !behind && (at == u.clone.ids[ownerRefs+name] || at == u.clone.ids[pulledRefs+name])
	switch {
	case !behind && !rewritten:
		ahead, err := u.agent.IsAncestor(ctx, target, at)
		if err == nil && !ahead {
			u.note("You and the agent both have new commits on %s, so it is left as it was. The agent has yours as owner/%[1]s, to merge or rebase on.", name)
		}
		return u.withRepairHint(err)
	case !checkedOut:
		err = u.agent.Do(ctx, "branch", "--force", "--no-track", "--", name, target)
	case behind:
		err = u.agent.Do(ctx, "merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", target)
	case u.busy:
		return u.skipBusyBranch(ctx, name, rewritten)
	default:
		err = u.agent.Do(ctx, "switch", "--quiet", "--no-overwrite-ignore", "--no-track", "--force-create", name, target)
	}
	if _, refused := errors.AsType[*repo.Error](err); refused {
		return u.skipBusyBranch(ctx, name, rewritten)
	}
	return err
}

// skipBusyBranch is for a branch that is due to move, and cannot while the agent is using it.
func (u *update) skipBusyBranch(ctx context.Context, name string, rewritten bool) error {
	u.note("The agent's %s is left as it was, because it has work in progress there. It has your commits as owner/%[1]s.", name)
	if rewritten {
		// The next launch must still know that these commits are not the agent's work.
		return u.agent.Do(ctx, "update-ref", pulledRefs+name, u.clone.ids[heads+name])
	}
	return nil
}

// follow checks out the owner's branch if the owner has moved to it since the clone last did.
// Otherwise the agent carries on where it stopped, which may be a branch of its own.
func (u *update) follow(ctx context.Context) error {
	there := u.clone.branch == u.owner.branch && (u.owner.branch != detached || u.clone.head == u.owner.head)
	moved := u.clone.links[followedRef] != ownerRefs+u.owner.branch
	if u.owner.branch == detached {
		moved = u.clone.ids[followedRef] != u.owner.head
	}
	switch {
	case u.owner.head == "" || there && !moved:
		return nil
	case there:
		return u.markFollowed(ctx)
	case !moved:
		if u.within == "" && u.clone.branch != u.owner.branch {
			u.note("The agent carries on where it stopped, on %s.", u.clone.branch)
		}
		return nil
	}
	if !u.busy && u.isIdle(ctx) && u.agent.Do(ctx, append([]string{"switch", "--quiet", "--no-overwrite-ignore", "--no-guess"}, u.ownersHead()...)...) == nil {
		return u.markFollowed(ctx)
	}
	u.note("The agent stays on %s and does not go to your %s, because it has work in progress there.", u.clone.branch, u.owner.branch)
	return nil
}

// isIdle reports whether the clone can leave its HEAD with no edit carried along and no commit left behind.
func (u *update) isIdle(ctx context.Context) bool {
	edits, err := status(ctx, u.agent, "--untracked-files=no", "--ignore-submodules=all")
	if err != nil || len(edits) > 0 || u.clone.branch != detached {
		return err == nil && len(edits) == 0
	}
	unreferenced, err := u.agent.Output(ctx, "rev-list", "-1", "HEAD", "--not", u.owner.head, "--glob=refs/*")
	return err == nil && unreferenced == ""
}

// ownersHead returns the arguments with which git switch goes there.
func (u *update) ownersHead() []string {
	if u.owner.branch == detached {
		return []string{"--detach", u.owner.head}
	}
	return []string{u.owner.branch}
}

func (u *update) markFollowed(ctx context.Context) error {
	if u.owner.branch == detached {
		return u.agent.Do(ctx, "update-ref", "--no-deref", followedRef, u.owner.head)
	}
	return u.agent.Do(ctx, "symbolic-ref", followedRef, ownerRefs+u.owner.branch)
}
