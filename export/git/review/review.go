// Package review works out what a reviewer must see of a range of commits: each commit, each change
// in it, and what to beware of. It draws nothing, and all of its text is untrusted.
//
// It reads the objects themselves, in a quarantine, so no attribute, replace ref, diff driver or
// setting can leave a change out. What it cannot show, it refuses or names in a warning.
package review

import (
	"context"
	"fmt"
	"slices"

	"agentapprovals/export/git/repo"
)

// Review is the commits that New has and Old lacks.
type Review struct {
	// Old is empty if there is no earlier commit.
	Old string `json:"old,omitempty"`
	New string `json:"new"`
	// Diverged means that Old has commits that New lacks.
	Diverged bool `json:"diverged"`
	// Commits come after their parents.
	Commits []*Commit `json:"commits"`
	// Files is the net change from Base, which is the last commit that Old and New have in common, if
	// there is one. For a ref that is rewound it is Old itself.
	Base     string    `json:"base,omitempty"`
	Files    []*File   `json:"files"`
	Warnings []Warning `json:"warnings,omitempty"`
}

// Commit is all that a commit holds.
type Commit struct {
	ID        string   `json:"id"`
	Parents   []string `json:"parents"`
	Author    string   `json:"author"`
	Committer string   `json:"committer"`
	// Headers are the lines of any other headers, such as a signature, which is not checked.
	Headers []string `json:"headers,omitempty"`
	Message string   `json:"message"`
	// Files of a merge are its own change: how it differs from what git makes of its parents unaided.
	Files []*File `json:"files"`

	tree string
	// parents are those that git follows. A shallow repository cuts them off.
	parents []string
}

// Mode is the kind of a tree's entry.
type Mode string

// The modes.
const (
	Absent     Mode = "000000"
	Regular    Mode = "100644"
	Executable Mode = "100755"
	Symlink    Mode = "120000"
	Submodule  Mode = "160000"
	folder     Mode = "040000"
)

// Version is a file before or after a change. Its path is the same on both sides, unless it was renamed.
type Version struct {
	Path string `json:"path"`
	Mode Mode   `json:"mode"`
	ID   string `json:"id"`
	Size int64  `json:"size"`
	// SHA256 is set for binary content, which the diff leaves out.
	SHA256 string `json:"sha256,omitempty"`
}

func (v Version) isBlob() bool { return v.Mode != Absent && v.Mode != Submodule && v.Mode != folder }

// File is the change to one file.
type File struct {
	Old Version `json:"old"`
	New Version `json:"new"`
	Diff
}

// Diff is the change to a file's text.
type Diff struct {
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Hunks   []Hunk `json:"hunks,omitempty"`
}

// Hunk is a run of lines as in a unified diff: each begins with ' ', '-' or '+', or with '\' for git's
// remark on a missing line end.
type Hunk struct {
	OldStart int      `json:"oldStart"`
	NewStart int      `json:"newStart"`
	Lines    []string `json:"lines"`
}

// HasMerge reports whether any commit is a merge. The commits' diffs then do not add up to the net change.
func (r *Review) HasMerge() bool {
	return slices.ContainsFunc(r.Commits, func(c *Commit) bool { return len(c.Parents) > 1 })
}

// Changes returns the files of every commit, and then those of the net change.
func (r *Review) Changes() (all []*File) {
	for _, c := range r.Commits {
		all = append(all, c.Files...)
	}
	return append(all, r.Files...)
}

// Compute reviews the commits from oldID to newID, which are whole IDs.
func Compute(ctx context.Context, git *repo.Quarantine, oldID, newID string) (*Review, error) {
	r := &Review{Old: oldID, New: newID}
	err := build(ctx, git, func(ctx context.Context, b *builder) error {
		if err := b.readCommits(ctx, []*Review{r}); err != nil {
			return err
		}
		return b.complete(ctx, []*Review{r})
	})
	if err != nil {
		return nil, fmt.Errorf("cannot review the commits: %w", err)
	}
	return r, nil
}
