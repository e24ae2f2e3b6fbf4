package git

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/export/git/remote"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
)

// Drift refuses if a ref that a push changes has moved.
func (u *Upstream) Drift(ctx context.Context, r wire.Request) error {
	push, m, err := u.parsePush(r)
	if err != nil {
		return err
	}
	listing, err := m.list(ctx)
	return cmp.Or(err, moved(listing, push.Refs))
}

// moved returns drift if a ref does not have its old value.
func moved(l remote.Listing, updates []remote.Update) error {
	for _, update := range updates {
		if now := l.Refs[update.Ref]; now != update.Old {
			return gate.Errorf(gate.CodeDrift, "%s has moved on the remote, from %.12s to %.12s",
				remote.Short(update.Ref), cmp.Or(update.Old, "nothing"), cmp.Or(now, "nothing"))
		}
	}
	return nil
}

// ReadBack reads the refs that a push changes. A branch that has gone on from the pushed commit counts as pushed.
func (u *Upstream) ReadBack(ctx context.Context, r wire.Request) (jsontext.Value, error) {
	push, m, err := u.parsePush(r)
	if err != nil {
		return nil, err
	}
	listing, err := m.list(ctx)
	if err != nil {
		return nil, err
	}
	value := refValues(push.Refs, func(update remote.Update) string {
		now := listing.Refs[update.Ref]
		if err != nil || now == update.New || now == update.Old || now == "" || update.New == "" || !strings.HasPrefix(update.Ref, remote.Heads) {
			return now
		}
		var built bool
		if built, err = m.builtOn(ctx, listing, update); built {
			return update.New
		}
		return now
	})
	m.refreshSoon(listing)
	return value, err
}

// builtOn reports whether a branch now holds the update's new commit, and none that the update would have dropped.
func (m *mirror) builtOn(ctx context.Context, listing remote.Listing, update remote.Update) (bool, error) {
	if _, err := m.update(ctx, listing); err != nil {
		return false, err
	}
	local := m.upstream.local(m.dir, 0)
	holds := func(id string) (bool, error) {
		if present, err := local.Present(ctx, []string{id}); len(present) == 0 {
			return false, err
		}
		return local.IsAncestor(ctx, id, listing.Refs[update.Ref])
	}
	pushed, err := holds(update.New)
	if !pushed || !update.Forced {
		return pushed, err
	}
	kept, err := holds(update.Old)
	return !kept && err == nil, err
}

// refValues returns the value that a push changes: an object's ID for each ref, or "" where there is no such ref.
func refValues(updates []remote.Update, id func(remote.Update) string) jsontext.Value {
	values := map[string]string{}
	for _, update := range updates {
		values[update.Ref] = id(update)
	}
	text, _ := json.Marshal(values, json.Deterministic(true)) // The names and the IDs have been checked.
	return text
}
