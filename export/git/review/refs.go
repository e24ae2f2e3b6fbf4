package review

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"agentapprovals/export/git/remote"
	"agentapprovals/gate"
)

// maxLost is how many of a ref's lost commits are listed.
const maxLost = 20

// readRefs finds the commits that each ref leads to, before and after.
func (p *pushBuilder) readRefs(context.Context) error {
	pushed := p.refsWith(func(r *Ref) bool { return r.New != "" })
	err := p.objects.each(mapped(pushed, func(r *Ref) string { return r.New }), func(i int, o object) error { return p.readNew(pushed[i], o) })
	if err != nil {
		return err
	}
	for _, r := range p.Refs {
		r.oldCommit = r.Old
	}
	// The remote's own tag may be of anything.
	tags := p.refsWith(func(r *Ref) bool { return r.IsTag() && r.Old != "" })
	return p.headers.each(mapped(tags, func(r *Ref) string { return r.Old + "^{}" }), func(i int, o object) error {
		if tags[i].oldCommit = o.id; o.kind != "commit" {
			tags[i].oldCommit = ""
		}
		return nil
	})
}

func (p *pushBuilder) readNew(r *Ref, o object) error {
	switch {
	case o.kind == "":
		return gate.Errorf(gate.CodeInvalid, "the push lacks the object %s that the %s is to point at; push it again with `git push`", r.New, r.Name())
	case o.kind == "commit":
		r.newCommit = r.New
		return nil
	case o.kind != "tag" || !r.IsTag():
		return gate.Errorf(gate.CodeInvalid, "the %s would point at a %s; point it at a commit", r.Name(), o.kind)
	}
	text, err := o.text("tag", &p.shown)
	if err != nil {
		return err
	}
	h, message := splitHeaders(text)
	r.newCommit = strings.ToLower(h.take("object"))
	if kind := h.take("type"); kind != "commit" {
		return gate.Errorf(gate.CodeInvalid, "the %s is a tag of a %.20s, which cannot be reviewed; tag a commit, as in `git tag -a NAME 'OBJECT^{commit}'`", r.Name(), kind)
	}
	r.Tag = &Tag{Name: h.take("tag"), Tagger: h.take("tagger"), Message: message}
	r.Tag.Headers = h
	return nil
}

// chooseTrunk takes the default branch or, if the remote has none, a branch of this push.
func (p *pushBuilder) chooseTrunk() {
	p.trunk, p.trunkTip = p.target.Head, p.target.Refs[p.target.Head]
	branches := p.refsWith(func(r *Ref) bool { return !r.IsTag() && r.New != "" && (r.Default || p.trunkTip == "") })
	if len(branches) == 0 {
		return
	}
	usual := []string{remote.Heads + "master", remote.Heads + "main", p.target.Head}
	best := slices.MaxFunc(branches, func(x, y *Ref) int { return slices.Index(usual, x.Ref) - slices.Index(usual, y.Ref) })
	p.trunk, p.trunkTip = best.Ref, best.New
}

// span returns the commits to review for a ref, or those that its deletion loses.
func (p *pushBuilder) span(r *Ref) span {
	if r.New != "" && r.oldCommit != "" {
		return span{r.oldCommit, r.newCommit}
	}
	s := span{tip: cmp.Or(r.newCommit, r.oldCommit)}
	if r.Ref != p.trunk && p.trunkTip != "" {
		r.Base, s.base = p.trunk, p.trunkTip
	}
	return s
}

// readRanges reviews what each ref brings, and works out whether it is forced.
func (p *pushBuilder) readRanges(ctx context.Context) error {
	p.chooseTrunk()
	// The net change of a new ref starts where it branches off, and that of an update at the old commit.
	type key struct {
		span
		update bool
	}
	pushed := p.refsWith(func(r *Ref) bool { return r.New != "" })
	var reviews []*Review
	known := map[key]*Review{}
	for _, r := range pushed {
		k := key{p.span(r), r.oldCommit != ""}
		if known[k] == nil {
			known[k] = &Review{Old: k.base, New: k.tip}
			reviews = append(reviews, known[k])
		}
		r.review = known[k]
	}
	if err := p.readCommits(ctx, reviews); err != nil {
		return err
	}
	reviews = nil
	for _, r := range pushed {
		rewinds := r.oldCommit != "" && r.review.Diverged
		if r.Forced = rewinds || r.IsTag() && r.Old != "" && r.Old != r.New; rewinds {
			r.review.Base = r.oldCommit
		} else if len(r.review.Commits) == 0 {
			continue
		}
		i := slices.IndexFunc(p.Ranges, func(g *Range) bool { return g.Old == r.review.Old && g.New == r.review.New && g.Forced == rewinds })
		if i < 0 {
			i, reviews = len(p.Ranges), append(reviews, r.review)
			p.Ranges = append(p.Ranges, &Range{Forced: rewinds, Review: r.review})
		}
		p.Ranges[i].Refs = append(p.Ranges[i].Refs, r.Ref)
	}
	// The other ranges may build on the trunk's.
	if i := slices.IndexFunc(p.Ranges, func(g *Range) bool { return slices.Contains(g.Refs, p.trunk) }); i > 0 {
		p.Ranges = slices.Concat(p.Ranges[i:i+1], p.Ranges[:i], p.Ranges[i+1:])
	}
	return p.complete(ctx, reviews)
}

// readLost finds the commits that rewinds and deletions drop.
func (p *pushBuilder) readLost(ctx context.Context) error {
	losing := p.refsWith(func(r *Ref) bool { return r.oldCommit != "" && (r.New == "" || r.review.Diverged) })
	spans := mapped(losing, func(r *Ref) span {
		if r.New == "" {
			return p.span(r)
		}
		return span{r.newCommit, r.oldCommit}
	})
	histories, err := p.readHistories(ctx, spans, math.MaxInt32-1)
	if err != nil {
		return err
	}
	for i, r := range losing {
		ids, _ := histories[spans[i].base].walk(spans[i].tip)
		slices.Reverse(ids)
		r.LostCount = len(ids)
		if r.Lost, err = p.summarize(ids[:min(len(ids), maxLost)]); err != nil {
			return err
		}
	}
	return nil
}

func (p *pushBuilder) readTips(context.Context) error {
	pushed := p.refsWith(func(r *Ref) bool { return r.New != "" })
	tips, err := p.summarize(mapped(pushed, func(r *Ref) string { return r.newCommit }))
	for i, tip := range tips {
		pushed[i].Tip = tip
	}
	return err
}

func (p *pushBuilder) summarize(ids []string) ([]*Summary, error) {
	commits, err := p.parseCommits(ids)
	return mapped(commits, (*Commit).Summary), err
}

// Summary returns the commit in short.
func (c *Commit) Summary() *Summary {
	subject, _, _ := strings.Cut(c.Message, "\n")
	return &Summary{ID: c.ID, Author: c.Author, Subject: subject}
}

func (p *pushBuilder) refsWith(keep func(*Ref) bool) []*Ref {
	return slices.DeleteFunc(slices.Clone(p.Refs), func(r *Ref) bool { return !keep(r) })
}

func mapped[From, To any](list []From, change func(From) To) (changed []To) {
	for _, item := range list {
		changed = append(changed, change(item))
	}
	return changed
}
