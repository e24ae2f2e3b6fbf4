package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentapprovals/export/git/repo"
	"agentapprovals/gate"
)

// readCommits gives each review its commits, and works out where they branch off.
func (b *builder) readCommits(ctx context.Context, reviews []*Review) error {
	spans := make([]span, len(reviews))
	for i, r := range reviews {
		spans[i] = span{r.Old, r.New}
	}
	histories, err := b.readHistories(ctx, spans, MaxCommits)
	if err != nil {
		return err
	}
	for _, r := range reviews {
		h := histories[r.Old]
		ids, boundary := h.walk(r.New)
		if err := b.commits.spend(int64(len(ids))); err != nil {
			return err
		}
		if r.Commits, err = b.parseCommits(ids); err != nil {
			return err
		}
		for _, c := range r.Commits {
			if c.parents = h[c.ID].parents; len(c.Parents) > 2 {
				return gate.Errorf(gate.CodeInvalid, "commit %.12s merges more than two branches, so its own change cannot be shown; merge them one at a time", c.ID)
			}
		}
		if r.Base, err = b.mergeBase(ctx, r, boundary); err != nil {
			return err
		}
		r.Diverged = r.Base != r.Old
	}
	return nil
}

// mergeBase asks git only if the new commits rest on several of Old's ancestors.
func (b *builder) mergeBase(ctx context.Context, r *Review, boundary []string) (string, error) {
	switch {
	case len(boundary) == 0:
		return "", nil
	case len(boundary) == 1:
		return boundary[0], nil
	case slices.Contains(boundary, r.Old):
		return r.Old, nil
	}
	return b.git.Output(ctx, "merge-base", r.Old, r.New)
}

func (b *builder) parseCommits(ids []string) (commits []*Commit, err error) {
	err = b.objects.each(ids, func(_ int, o object) error {
		text, err := o.text("commit", &b.shown)
		commits = append(commits, parseCommit(o.id, text))
		return err
	})
	return commits, err
}

// headers are the lines at the start of a commit or a tag.
type headers []string

func splitHeaders(text string) (h headers, message string) {
	head, message, _ := strings.Cut(text, "\n\n")
	return strings.Split(strings.TrimSuffix(head, "\n"), "\n"), message
}

// take removes a known header only where git reads it, so that a second one shows as an extra.
func (h *headers) take(name string) (value string) {
	if len(*h) > 0 && strings.HasPrefix((*h)[0], name+" ") {
		value, *h = (*h)[0][len(name)+1:], (*h)[1:]
	}
	return value
}

func parseCommit(id, text string) *Commit {
	h, message := splitHeaders(text)
	c := &Commit{ID: id, Message: message, tree: h.take("tree")}
	for parent := h.take("parent"); parent != ""; parent = h.take("parent") {
		c.Parents = append(c.Parents, parent)
	}
	c.Author, c.Committer = h.take("author"), h.take("committer")
	c.Headers = h
	return c
}

// readChanges lists the files of each commit and of each net change.
func (b *builder) readChanges(ctx context.Context, reviews []*Review) error {
	var plain []*comparison
	var merges []*Commit
	for _, r := range reviews {
		for _, c := range r.Commits {
			switch len(c.parents) {
			case 0:
				plain = append(plain, &comparison{"", c.tree, &c.Files})
			case 1:
				plain = append(plain, &comparison{treeOf(c.parents[0]), c.tree, &c.Files})
			default:
				merges = append(merges, c)
			}
		}
		if r.Base != r.New {
			plain = append(plain, &comparison{treeOf(r.Base), treeOf(r.New), &r.Files})
		}
	}
	if err := b.compare(ctx, plain...); err != nil {
		return err
	}
	// Parents come first, so what is over a limit is refused before git tries to merge it.
	for _, c := range merges {
		if err := b.readMergeChange(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// readMergeChange finds what `git log -p` leaves out: an edit slipped into a merge, or a side that it dropped.
func (b *builder) readMergeChange(ctx context.Context, c *Commit) error {
	out, err := b.git.Output(ctx, "merge-tree", "--write-tree", "--no-messages", "--allow-unrelated-histories", c.Parents[0], c.Parents[1])
	tree, _, _ := strings.Cut(out, "\n")
	// Status 1 means conflicts, and the tree then holds their markers.
	if err != nil && (!repo.IsNo(err) || !repo.IsID(tree)) {
		return fmt.Errorf("cannot redo the merge %.12s, which takes git 2.38 or later: %w", c.ID, err)
	}
	return b.compare(ctx, &comparison{tree, c.tree, &c.Files})
}

// compare lists the files that differ, with their sizes. Each step checks the limits that keep the next one cheap.
func (b *builder) compare(ctx context.Context, all ...*comparison) error {
	if err := b.walkTrees(all); err != nil {
		return err
	}
	if err := b.readBlobs(filesOf(all)); err != nil {
		return err
	}
	if err := b.findRenames(ctx, all); err != nil {
		return err
	}
	return b.checkTexts(filesOf(all))
}

func filesOf(all []*comparison) (files []*File) {
	for _, c := range all {
		files = append(files, *c.files...)
	}
	return files
}
