package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/repo"
	"agentapprovals/gate"
)

// maxKnown is how many commits a push asks the remote about.
const maxKnown = 500

// Change asks for one ref to be set to a local revision, or to be deleted if that is empty.
type Change struct {
	Ref, Revision string
	// Force permits a branch to lose commits, and a tag to move.
	Force bool
}

// Rejection is why a change needs Force, in the words that git expects from a remote helper.
type Rejection string

// The rejections.
const (
	FetchFirst     Rejection = "fetch first"
	NonFastForward Rejection = "non-fast forward"
	NeedsForce     Rejection = "needs force"
	AlreadyExists  Rejection = "already exists"
)

// Push is a push that has been checked, and not yet proposed.
type Push struct {
	// Updates are sorted by ref. They leave out the changes that are rejected, and those that change nothing.
	Updates  []remote.Update
	Rejected map[string]Rejection
	// LazyFetch lets a partial clone fetch what the pack needs. That runs programs which the repository's config names.
	LazyFetch bool

	remote  Remote
	local   repo.Repo
	listing remote.Listing
	// objects has the revisions and the remote's objects that the local repository has.
	objects map[string]object
}

type object struct{ id, kind string }

// Prepare checks changes against the remote's listing, for the local repository that git finds from dir.
func (r Remote) Prepare(ctx context.Context, dir string, listing remote.Listing, changes []Change) (*Push, error) {
	changes = slices.SortedFunc(slices.Values(changes), func(a, b Change) int { return strings.Compare(a.Ref, b.Ref) })
	if err := check(changes); err != nil {
		return nil, gate.Errorf(gate.CodeInvalid, "%v", err)
	}
	p := &Push{Rejected: map[string]Rejection{}, remote: r, listing: listing, local: repo.Repo{Dir: dir, Git: []string{"git"}, Run: repo.Local(os.Environ())}}
	if err := p.lookUp(ctx, changes); err != nil {
		return nil, gate.Errorf(gate.CodeInvalid, "cannot read the local repository: %v", err)
	}
	for _, c := range changes {
		if err := p.add(ctx, c); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func check(sorted []Change) error {
	if len(sorted) > remote.MaxRefs {
		return fmt.Errorf("the push changes %d refs, and the limit is %d; push them in parts", len(sorted), remote.MaxRefs)
	}
	for i, c := range sorted {
		switch err := remote.CheckRef(c.Ref); {
		case err != nil:
			return err
		case i > 0 && sorted[i-1].Ref == c.Ref:
			return fmt.Errorf("the push names %s twice", c.Ref)
		case strings.ContainsAny(c.Revision, "\x00\r\n"):
			return fmt.Errorf("%.100q is not a revision", c.Revision)
		}
	}
	return nil
}

// lookUp fills in objects, with one run of git.
func (p *Push) lookUp(ctx context.Context, changes []Change) error {
	names := slices.Collect(maps.Values(p.listing.Refs))
	for _, c := range changes {
		if c.Revision != "" {
			names = append(names, c.Revision)
		}
	}
	out, err := p.local.Feed(ctx, repo.Revisions(names, nil), "cat-file", "--batch-check=%(objectname) %(objecttype)", "--buffer")
	p.objects = map[string]object{}
	for i, line := range strings.Split(out, "\n") {
		if id, kind, _ := strings.Cut(line, " "); i < len(names) && repo.IsID(id) && slices.Contains([]string{"commit", "tag", "tree", "blob"}, kind) {
			p.objects[names[i]] = object{id, kind}
		}
	}
	return err
}

func (p *Push) add(ctx context.Context, c Change) error {
	u := remote.Update{Ref: c.Ref, Old: p.listing.Refs[c.Ref], New: p.objects[c.Revision].id}
	switch {
	case c.Revision != "" && u.New == "":
		return gate.Errorf(gate.CodeInvalid, "%.100q names nothing in the local repository", c.Revision)
	case u.New != "" && len(u.New) != cmp.Or(IDLength(p.listing), len(u.New)):
		return gate.Errorf(gate.CodeInvalid, "the local repository and the remote differ in their object format: one uses SHA-1, and the other SHA-256")
	case u.New == u.Old:
		return nil
	case !c.Force && u.Old != "" && u.New != "":
		if why, err := p.rejection(ctx, c.Ref, p.objects[u.Old], p.objects[c.Revision]); why != "" || err != nil {
			p.Rejected[c.Ref] = why
			return err
		}
	}
	p.Updates = append(p.Updates, u)
	return nil
}

// rejection is empty for a fast-forward.
func (p *Push) rejection(ctx context.Context, ref string, from, to object) (Rejection, error) {
	switch {
	case strings.HasPrefix(ref, remote.Tags):
		return AlreadyExists, nil
	case from.id == "":
		return FetchFirst, nil
	case from.kind != "commit" || to.kind != "commit":
		return NeedsForce, nil
	}
	if forward, err := p.local.IsAncestor(ctx, from.id, to.id); forward || err != nil {
		return "", err
	}
	return NonFastForward, nil
}

// Propose sends Updates and their objects as one plan. The same push again gets the same plan.
func (p *Push) Propose(ctx context.Context, note string) (api.Called, error) {
	arguments, err := json.Marshal(struct {
		remote.Push
		Note string `json:"approval_note,omitempty"`
	}{remote.Push{Repo: p.remote.repo, Refs: p.Updates}, note})
	if err != nil {
		return api.Called{}, gate.Errorf(gate.CodeInvalid, "the note is not UTF-8 text")
	}
	var want []string
	for _, u := range p.Updates {
		if u.New != "" {
			want = append(want, u.New)
		}
	}
	if want == nil {
		return p.remote.agent.CallWithInput(ctx, p.remote.upstream, remote.ToolPush, arguments, nil)
	}
	have, err := p.common(ctx, want)
	if err != nil {
		return api.Called{}, err
	}
	return p.send(ctx, arguments, repo.Revisions(want, have))
}

// common returns the local objects whose history the remote has.
func (p *Push) common(ctx context.Context, want []string) (have []string, err error) {
	for _, id := range p.listing.Refs {
		if p.objects[id].id == id {
			have = append(have, id)
		}
	}
	if len(have) == len(p.listing.Refs) || slices.Contains(have, p.listing.Refs[p.listing.Head]) {
		return have, nil
	}
	// The default branch has moved on. Without an earlier commit of it, the whole history would be sent.
	tips, err := p.local.Output(ctx, "for-each-ref", fmt.Sprint("--count=", maxKnown/2), "--sort=-committerdate", "--format=%(objectname)", "refs/remotes")
	if err != nil {
		return nil, err
	}
	// The tracking branches may be missing, or be the owner's and ahead of the remote, so the newest commits are tried too.
	newest, err := p.local.Feed(ctx, repo.Revisions(want, nil), "rev-list", fmt.Sprint("--max-count=", maxKnown/2), "--stdin")
	if err != nil {
		return nil, err
	}
	var known []string
	err = p.remote.ask(ctx, remote.Fetch{Service: remote.ServiceKnown, Have: strings.Fields(tips + "\n" + newest)}, &known)
	return append(have, slices.DeleteFunc(known, func(id string) bool { return !repo.IsID(id) })...), err
}

// send streams the pack while git makes it. If git fails, the request is broken off and so cannot become a plan.
func (p *Push) send(ctx context.Context, arguments []byte, revisions string) (api.Called, error) {
	local := p.local
	if p.LazyFetch {
		local.Env = []string{"GIT_NO_LAZY_FETCH=0"}
	}
	packing, stop := context.WithCancel(ctx)
	pack, w := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := local.Stream(packing, strings.NewReader(revisions), w, "pack-objects", "--revs", "--thin", "--stdout", "--delta-base-offset", "--quiet")
		w.CloseWithError(err)
		packed <- err
	}()
	called, err := p.remote.agent.CallWithInput(ctx, p.remote.upstream, remote.ToolPush, arguments, pack)
	// A repeat or a refusal is answered before the pack has ended.
	stop()
	pack.Close()
	if failure, ok := errors.AsType[*repo.Error](<-packed); ok && err != nil {
		return called, gate.Errorf(gate.CodeInvalid, "cannot pack the commits, so nothing was proposed: %v", failure)
	}
	return called, err
}
