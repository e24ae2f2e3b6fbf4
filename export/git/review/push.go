package review

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/repo"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// Format is that of a Push in JSON.
const Format gate.Format = "git-push"

// Target is the remote that a push goes to.
type Target struct {
	// Address is shown to the reviewer.
	Address string
	remote.Listing
	// Mirror holds what the remote has, and none of the pushed objects.
	Mirror repo.Repo
}

// Push is the review of a push.
type Push struct {
	Remote string `json:"remote"`
	Refs   []*Ref `json:"refs"`
	// Ranges are what the refs bring. A ref that brings no commit and changes no file is in none.
	Ranges []*Range `json:"ranges"`
	// Warnings are those of the refs and of every range, the gravest first.
	Warnings []Warning `json:"warnings"`
}

// Ref is what a push does to one branch or tag.
type Ref struct {
	remote.Update
	// Default means that it is the remote's default branch.
	Default bool `json:"default,omitzero"`
	// Base is the branch that a new or a deleted ref is compared with, if there is one.
	Base string `json:"base,omitempty"`
	// Tag is set if New is an annotated tag.
	Tag *Tag `json:"tag,omitempty"`
	// Tip is the commit that New leads to.
	Tip *Summary `json:"tip,omitempty"`
	// LostCount is how many commits a forced update drops, or a deleted ref has that Base lacks.
	// Lost are the newest of them.
	LostCount int        `json:"lostCount,omitzero"`
	Lost      []*Summary `json:"lost,omitempty"`

	// oldCommit and newCommit are what Old and New lead to, or empty.
	oldCommit, newCommit string
	review               *Review
}

// IsTag reports whether the ref is a tag, and not a branch.
func (r *Ref) IsTag() bool { return strings.HasPrefix(r.Ref, remote.Tags) }

// Name is like "branch main" or "tag v1".
func (r *Ref) Name() string {
	if r.IsTag() {
		return "tag " + remote.Short(r.Ref)
	}
	return "branch " + remote.Short(r.Ref)
}

// Tag is all that an annotated tag holds beside its commit.
type Tag struct {
	// Name is the one inside the tag, which need not be the ref's.
	Name    string   `json:"name"`
	Tagger  string   `json:"tagger"`
	Headers []string `json:"headers,omitempty"`
	Message string   `json:"message"`
}

// Summary names a commit.
type Summary struct {
	ID      string `json:"id"`
	Author  string `json:"author"`
	Subject string `json:"subject"`
}

// Range is the review that one or more refs share.
type Range struct {
	Refs []string `json:"refs"`
	// Forced means that the net change also undoes the commits that are lost.
	Forced bool `json:"forced,omitzero"`
	*Review
}

// Facts is what a plan holds of a push beside its review.
type Facts struct {
	// Updates have Forced worked out. Paths are sorted, and name every file that a commit or the net change touches.
	Updates []remote.Update
	Paths   []string
	// Warnings are whole sentences, the gravest first, and only a few of each kind.
	Warnings []string
	// Bases are the remote's commits whose history the review leaves out, other than the refs' old values.
	Bases []string
	// FirstCommits are the oldest new commit of each ref.
	FirstCommits []string
}

// ComputePush reviews updates whose names, IDs and old values have been checked.
func ComputePush(ctx context.Context, git *repo.Quarantine, target Target, updates []remote.Update) (*Push, Facts, error) {
	p := &pushBuilder{Push: &Push{Remote: target.Address}, target: target}
	for _, u := range updates {
		u.Forced = false
		p.Refs = append(p.Refs, &Ref{Update: u, Default: u.Ref == target.Head})
	}
	err := build(ctx, git, func(ctx context.Context, b *builder) error {
		p.builder = b
		for _, step := range []func(context.Context) error{p.readRefs, p.readRanges, p.refuseLFS, p.readLost, p.readTips} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, Facts{}, err
	}
	p.gatherWarnings()
	return p.Push, p.facts(), nil
}

// pushBuilder is the review of a push in the making.
type pushBuilder struct {
	*Push
	*builder
	target Target
	// trunk is the branch that new and deleted refs are compared with, and trunkTip its commit after the push.
	trunk, trunkTip string
}

// refuseLFS refuses a pointer whose file the remote cannot have, because only git's own objects are passed on.
func (p *pushBuilder) refuseLFS(ctx context.Context) error {
	paths := map[string]string{}
	for _, r := range p.Ranges {
		for _, f := range r.Changes() {
			if f.New.isBlob() && p.blobs[f.New.ID].lfsPointer {
				paths[f.New.ID] = f.New.Path
			}
		}
	}
	if len(paths) == 0 {
		return nil
	}
	known, err := p.target.Mirror.Present(ctx, slices.Collect(maps.Keys(paths)))
	for _, id := range known {
		delete(paths, id)
	}
	if err != nil || len(paths) == 0 {
		return err
	}
	return gate.Errorf(gate.CodeInvalid, "%.200q is a new Git LFS pointer, and the file behind it can be neither reviewed nor pushed; "+
		"rewrite the commits without it, or with the file itself in its place, or ask the owner to push it", slices.Min(slices.Collect(maps.Values(paths))))
}

func (p *pushBuilder) facts() Facts {
	var facts Facts
	for _, ref := range p.Refs {
		facts.Updates = append(facts.Updates, ref.Update)
	}
	for _, r := range p.Ranges {
		for _, f := range r.Changes() {
			facts.Paths = append(facts.Paths, pathFact(f.Old.Path), pathFact(f.New.Path))
		}
		if len(r.Commits) > 0 && !slices.Contains(facts.FirstCommits, r.Commits[0].ID) {
			facts.FirstCommits = append(facts.FirstCommits, r.Commits[0].ID)
		}
	}
	slices.Sort(facts.Paths)
	facts.Paths = slices.Compact(facts.Paths)
	// A trunk that the push moves has a review of its own, from its old value.
	if p.trunkTip != "" && p.trunkTip == p.target.Refs[p.trunk] && slices.ContainsFunc(p.Refs, func(r *Ref) bool { return r.Base != "" && r.New != "" }) {
		facts.Bases = []string{p.trunkTip}
	}
	facts.Warnings, _ = p.SplitWarnings()
	return facts
}

// pathFact marks the bytes of a path that are not UTF-8, as <0xFF>. A path that imitates
// such a mark is marked too, so that no two paths become one.
func pathFact(path string) string {
	if utf8.ValidString(path) && !strings.Contains(path, "<0x") && !strings.Contains(path, "<U+") {
		return path
	}
	return escape.Line(path)
}
