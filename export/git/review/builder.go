package review

import (
	"context"
	"errors"
	"time"

	"agentapprovals/export/git/repo"
	"agentapprovals/gate"
)

// The limits of one review, or of all the refs of one push. What is shown is limited too, by repo.MaxOutput.
const (
	MaxCommits = 10_000
	// MaxChanges counts each file and folder that changes, in each commit.
	MaxChanges = 200_000
	// MaxBytes counts the content of each changed file and folder, before and after, in each commit.
	MaxBytes = 4 << 30
	// MaxLines counts the lines of all diffs.
	MaxLines = 2_000_000
	Timeout  = 5 * time.Minute
)

// budget is what is left of a limit, and the refusal for going past it.
type budget struct {
	left int64
	err  error
}

func newBudget(limit int64, format string, shown any) budget {
	return budget{limit, gate.Errorf(gate.CodeLimit, format+"; send fewer or smaller commits at a time, and leave generated files out", shown)}
}

func (b *budget) spend(n int64) error {
	if n > b.left {
		return b.err
	}
	b.left -= n
	return nil
}

// builder makes reviews that share their limits and their git processes.
type builder struct {
	git *repo.Quarantine
	// objects gives whole objects, and headers only their types and sizes.
	objects, headers *catFile
	// blobs has an empty one under "", for the side of a diff that has no text.
	blobs map[string]*blob

	commits, changes, read, shown, lines budget
}

// build gives work a builder, and ends its processes afterwards.
func build(ctx context.Context, git *repo.Quarantine, work func(context.Context, *builder) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, newBudget(0, "it takes longer than the limit of %s", Timeout).err)
	defer cancel()
	b := &builder{
		git: git, blobs: map[string]*blob{"": {}},
		objects: startCatFile(ctx, git.Repo, true),
		headers: startCatFile(ctx, git.Repo, false),
		commits: newBudget(MaxCommits, "there are more commits than the limit of %d", MaxCommits),
		changes: newBudget(MaxChanges, "the commits make more than the limit of %d changes to files and folders", MaxChanges),
		read:    newBudget(MaxBytes, "the changed files hold more than the limit of %d GiB", MaxBytes>>30),
		shown:   newBudget(repo.MaxOutput, "the commits take more than the limit of %d MiB to show", repo.MaxOutput>>20),
		lines:   newBudget(MaxLines, "the diffs have more than the limit of %d lines", MaxLines),
	}
	err := work(ctx, b)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if errors.Is(err, repo.ErrTooLarge) {
		err = b.shown.err
	}
	cancel()
	b.objects.close()
	b.headers.close()
	return err
}

func (b *builder) show(size, lines int64) error {
	if err := b.shown.spend(size); err != nil {
		return err
	}
	return b.lines.spend(lines)
}

// complete adds the files, the diffs and the warnings to reviews that have their commits.
func (b *builder) complete(ctx context.Context, reviews []*Review) error {
	if err := b.readChanges(ctx, reviews); err != nil {
		return err
	}
	var files []*File
	for _, r := range reviews {
		files = append(files, r.Changes()...)
	}
	if err := b.readDiffs(ctx, files); err != nil {
		return err
	}
	for _, r := range reviews {
		if err := b.warn(r); err != nil {
			return err
		}
	}
	return nil
}
