package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/repo"
	"agentapprovals/export/git/review"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
)

const (
	// listingAge is how long the listing that a client has just fetched serves its push.
	listingAge = 5 * time.Second
	// maxArgumentBytes leaves room in a response for the rest of it.
	maxArgumentBytes = 2 << 20
)

// Prepare takes a push into a quarantine and reviews it. It returns the review as the preview.
func (u *Upstream) Prepare(ctx context.Context, r wire.Request) (made api.Preparation, preview []byte, err error) {
	push, m, err := u.parsePush(r)
	if err != nil {
		return made, nil, err
	}
	listing, err := m.listingFor(ctx, push.Refs, r.Timeout)
	if err != nil {
		return made, nil, err
	}
	p := u.pending(r.Plan, m)
	defer func() {
		if failed, ok := errors.AsType[*repo.Error](err); ok && outOfResources(failed) {
			err = gate.Errorf(gate.CodeLimit, "the push takes more than the limit of %d GiB of memory to read; push it in parts", maxMemory>>30)
		}
		if err != nil {
			_ = p.Close() // The daemon's next release would try again.
		}
	}()
	if err := repo.InitBare(p.Dir, cmp.Or(push.Refs[0].New, push.Refs[0].Old)); err != nil {
		return made, nil, err
	}
	if err := p.receive(ctx, r.Stream); err != nil {
		return made, nil, err
	}
	if err := u.reviews.Acquire(ctx, 1); err != nil {
		return made, nil, err
	}
	defer u.reviews.Release(1)
	listing.Head = defaultBranch(listing)
	computed, facts, err := review.ComputePush(ctx, &p.Quarantine, review.Target{Address: m.url, Listing: listing, Mirror: u.local(m.dir, 0)}, push.Refs)
	if err != nil {
		return made, nil, err
	}
	var encoded bytes.Buffer
	if err := cmp.Or(computed.Encode(&encoded), p.keep(facts.Bases)); err != nil {
		return made, nil, err
	}
	made, err = u.describe(remote.Push{Repo: push.Repo, Refs: facts.Updates, Paths: facts.Paths}, facts)
	made.HeldBytes, made.PreviewBytes, made.PreviewFormat = p.size(), int64(encoded.Len()), review.Format
	return made, encoded.Bytes(), err
}

// parsePush checks all that can be checked without git.
func (u *Upstream) parsePush(r wire.Request) (push remote.Push, _ *mirror, err error) {
	if push, err = parse[remote.Push](r, remote.ToolPush); err != nil {
		return push, nil, err
	}
	if len(push.Refs) == 0 || len(push.Refs) > remote.MaxRefs {
		return push, nil, gate.Errorf(gate.CodeLimit, "a push changes 1 to %d refs, and this one has %d", remote.MaxRefs, len(push.Refs))
	}
	isID := func(id string) bool { return id == "" || repo.IsID(id) }
	for i, update := range push.Refs {
		switch err := remote.CheckRef(update.Ref); {
		case err != nil:
			return push, nil, gate.Errorf(gate.CodeInvalid, "%v", err)
		case i > 0 && push.Refs[i-1].Ref >= update.Ref:
			return push, nil, gate.Errorf(gate.CodeInvalid, "refs must be sorted by name, and name each ref once")
		case !isID(update.Old) || !isID(update.New) || update.Old == update.New:
			return push, nil, gate.Errorf(gate.CodeInvalid, "old and new of %s must differ, and each be a whole object ID or empty", update.Ref)
		}
	}
	m, err := u.mirror(push.Repo)
	return push, m, err
}

// listingFor returns the remote's refs, unless one that the push changes has moved.
func (m *mirror) listingFor(ctx context.Context, updates []remote.Update, timeout wire.Nanoseconds) (remote.Listing, error) {
	if s := m.state.Load(); s != nil && time.Since(s.seen) < listingAge && moved(s.Listing, updates) == nil {
		return s.Listing, nil
	}
	listing, err := m.sync(ctx, timeout)
	if err != nil {
		return listing, err
	}
	return listing, moved(listing, updates)
}

func (u *Upstream) describe(push remote.Push, facts review.Facts) (made api.Preparation, err error) {
	made = api.Preparation{
		Before:   refValues(push.Refs, func(update remote.Update) string { return update.Old }),
		After:    refValues(push.Refs, func(update remote.Update) string { return update.New }),
		Label:    strings.TrimSuffix(u.name+"/"+push.Repo, "/") + ": " + summary(push.Refs),
		Warnings: facts.Warnings,
		// A commit is a topic too, so that rejected work is recognised under another branch's name.
		Topics: facts.FirstCommits,
	}
	for _, update := range push.Refs {
		made.Topics = append(made.Topics, push.Repo+":"+update.Ref)
	}
	if made.Arguments, err = json.Marshal(push); len(made.Arguments) > maxArgumentBytes {
		err = gate.Errorf(gate.CodeLimit, "the names of the %d files that the push changes take more than the limit of %d MiB; push it in parts", len(push.Paths), maxArgumentBytes>>20)
	}
	return made, err
}

// summary names refs only, since a title stays in the log for good and a commit's subject may hold a secret.
func summary(updates []remote.Update) string {
	const most = 2
	names := map[string][]string{}
	for _, update := range updates {
		verb, name := "push", remote.Short(update.Ref)
		if update.New == "" {
			verb = "delete"
		} else if update.Forced {
			verb = "force-push"
		}
		if strings.HasPrefix(update.Ref, remote.Tags) {
			name = "tag " + name
		}
		names[verb] = append(names[verb], name)
	}
	var parts []string
	for _, verb := range []string{"force-push", "delete", "push"} {
		if n := len(names[verb]); n > most {
			parts = append(parts, fmt.Sprintf("%s %s and %d more", verb, strings.Join(names[verb][:most], ", "), n-most))
		} else if n > 0 {
			parts = append(parts, verb+" "+strings.Join(names[verb], ", "))
		}
	}
	return strings.Join(parts, "; ")
}
