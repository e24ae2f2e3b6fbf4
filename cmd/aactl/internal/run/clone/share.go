package clone

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"agentapprovals/cmd/aactl/internal/admin/system"
)

// Shared is a project whose clone is ready for a command.
type Shared struct {
	// Created is true at the first launch.
	Created bool
	// Uncommitted and Ignored are the owner's files that stay out.
	Uncommitted, Ignored []string
	// Notes say where the clone differs from what the owner would expect.
	Notes []string
	// Closing it tells later launches that this one has ended.
	io.Closer
}

// Share makes the clone, or brings the owner's new commits into it.
func (p *Project) Share(ctx context.Context) (*Shared, error) {
	// Two launches must not update the clone at once.
	turn, err := system.Lock(p.gitDir, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	s, busy := new(Shared), p.InUse()
	if s.Closer, err = system.Lock(p.Dir, syscall.LOCK_SH); err != nil {
		return nil, err
	}
	if s.Created, err = p.share(ctx, s, "", busy); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// InUse reports whether a command that `aactl run` started is working in the clone.
func (p *Project) InUse() bool {
	lock, err := system.Lock(p.Dir, syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		lock.Close()
	}
	return errors.Is(err, syscall.EWOULDBLOCK)
}

// update is the state of updating one repository in the clone.
type update struct {
	*Project
	shared *Shared
	// owner has what is to go in, and clone what is there.
	owner, clone refs
	settings     map[string]string
	cloneConfig  config
	busy         bool
}

// share handles a project or, with the commit that is pinned for it, a submodule.
func (p *Project) share(ctx context.Context, s *Shared, pinned string, busy bool) (created bool, err error) {
	u := &update{Project: p, shared: s, busy: busy}
	var exists bool
	var reads errgroup.Group
	reads.Go(func() error { return u.readOwner(ctx, pinned) })
	reads.Go(func() error { return p.listUnshared(ctx, s) })
	reads.Go(func() error {
		u.cloneConfig, _ = readConfig(ctx, p.agent) // Reading the refs reports what is wrong with the clone.
		return nil
	})
	reads.Go(func() (err error) {
		u.clone, err = readRefs(ctx, p.agent)
		if exists = true; err != nil {
			if exists, _ = p.Exists(ctx); !exists {
				return nil
			}
		}
		return p.withRepairHint(err)
	})
	if err := reads.Wait(); err != nil {
		return false, err
	}
	if exists {
		err = u.refresh(ctx)
	} else {
		err = u.create(ctx)
	}
	if err != nil {
		return false, err
	}
	return !exists, p.shareSubmodules(ctx, s, busy)
}

// withRepairHint adds advice on how to recover to an error from the clone.
func (p *Project) withRepairHint(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("in the agent's clone, %w; repair it with `aactl run -- bash` in %s, or delete it with `aactl clone remove`", err, p.Clone)
}

func (u *update) readOwner(ctx context.Context, pinned string) (err error) {
	if u.owner, err = readRefs(ctx, u.own, heads, originRefs, tags); err != nil {
		return err
	}
	if present, _ := u.present(ctx, pinned); present {
		u.owner.branch, u.owner.head = detached, pinned
	}
	if u.config.get("remote.origin.url") == "" {
		for name, id := range u.owner.under(heads) {
			if u.owner.isFree(originRefs + name) {
				u.owner.ids[originRefs+name] = id
			}
		}
	}
	u.settings, err = u.cloneSettings(ctx)
	return err
}

// present reports whether the owner's repository has an object.
func (p *Project) present(ctx context.Context, id string) (bool, error) {
	if id == "" {
		return false, nil
	}
	ids, err := p.own.Present(ctx, []string{id})
	return len(ids) == 1, err
}

func (p *Project) listUnshared(ctx context.Context, s *Shared) error {
	changes, err := status(ctx, p.own, "--ignored=matching", "--ignore-submodules=all")
	for _, c := range changes {
		if c.code == ignored {
			s.Ignored = append(s.Ignored, p.within+c.path)
		} else {
			s.Uncommitted = append(s.Uncommitted, p.within+c.path)
		}
	}
	return err
}

// create builds the clone in a temporary folder, so that an interrupted launch leaves no partial clone.
func (u *update) create(ctx context.Context) error {
	aside := filepath.Join(Root, ".new", strings.TrimPrefix(clonePath(u.Dir), Root))
	building := *u.Project
	building.Clone, building.agent = aside, agentRepo(u.own.Git[0], aside, u.agent.Run)
	final := u.Project
	u.Project = &building
	initial := u.owner.branch
	if initial == detached {
		initial = "main"
	}
	err := u.asAgent(ctx, "", "sh", "-ec", `rm -rf "$1"; "$0" init --quiet --object-format="$2" --initial-branch="$3" "$1"`,
		u.own.Git[0], aside, u.objectFormat, initial)
	if err == nil {
		err = u.send(ctx)
	}
	if err == nil && u.owner.head != "" {
		err = u.agent.Do(ctx, append([]string{"switch", "--quiet", "--discard-changes"}, u.ownersHead()...)...)
	}
	if upstream := u.owner.upstreams[heads+u.owner.branch]; err == nil && u.owner.ids[upstream] != "" && strings.HasPrefix(upstream, originRefs) {
		err = u.agent.Do(ctx, "branch", "--quiet", "--set-upstream-to", upstream)
	}
	if err == nil {
		err = u.markFollowed(ctx)
	}
	if err == nil {
		// This fails if the agent has deleted .git and left its files.
		err = final.withRepairHint(u.asAgent(ctx, "", "sh", "-ec", `mkdir -p "${1%/*}"; mv -T "$0" "$1"`, aside, final.Clone))
	}
	return err
}

func (p *Project) shareSubmodules(ctx context.Context, s *Shared, busy bool) error {
	all, err := p.submodules(ctx)
	if err != nil {
		return err
	}
	for _, sub := range all {
		// The clone may be on a commit that has another version of the submodule, or none.
		entry, _ := p.agent.Output(ctx, "--literal-pathspecs", "ls-tree", "HEAD", "--", sub.path)
		if !strings.HasPrefix(entry, "160000 ") {
			continue
		}
		created, err := sub.share(ctx, s, sub.pinned, busy || !strings.Contains(entry, sub.pinned))
		if err != nil {
			return fmt.Errorf("in the submodule %s: %w", sub.path, err)
		}
		if created {
			// This fails for one that .gitmodules does not list, which works all the same.
			_ = p.agent.Do(ctx, "submodule", "--quiet", "init", "--", ":(literal)"+sub.path)
		}
	}
	return nil
}
