package git

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/repo"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
)

// Write carries out an approved push. git makes a new pack for it, so no object that the refs do not lead to is sent.
func (u *Upstream) Write(ctx context.Context, r wire.Request, output func(line string)) (jsontext.Value, error) {
	push, m, err := u.parsePush(r)
	if err != nil {
		return nil, notSent(err)
	}
	p := u.pending(r.Plan, m)
	if err := m.checkBases(ctx, p, r); err != nil {
		return nil, notSent(err)
	}
	a, err := m.send(ctx, p, push.Refs, output)
	switch {
	case err == nil && !a.unchanged():
		return toolResult("pushed", false)
	case err == nil, !a.sent && strings.Contains(a.report, "(stale info)"):
		return nil, m.drift(ctx, push.Refs)
	case !a.sent:
		return nil, notSent(m.explain("it cannot push to", err))
	}
	listing, unread := m.list(ctx)
	switch refusal := a.refusal(); {
	case unread == nil && !slices.ContainsFunc(push.Refs, func(update remote.Update) bool { return listing.Refs[update.Ref] != update.New }):
		return toolResult("pushed", false) // Only the remote's answer was lost.
	case refusal == "":
		return nil, &wire.Failure{Message: m.explain("it lost the connection to", err).Error(), MayBeRunning: true}
	case unread == nil && moved(listing, push.Refs) != nil:
		return nil, moved(listing, push.Refs)
	default:
		return toolResult(refusal, true)
	}
}

func notSent(err error) error {
	if gate.Refusal(err).Code == gate.CodeDrift {
		return err
	}
	return &wire.Failure{Message: err.Error(), NotSent: true}
}

func toolResult(text string, isError bool) (jsontext.Value, error) {
	type content struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	return json.Marshal(struct {
		Content []content `json:"content"`
		IsError bool      `json:"isError"`
	}{[]content{{"text", text}}, isError}, jsontext.AllowInvalidUTF8(true))
}

// checkBases refuses once the remote has dropped history that the review left out, as it does to
// purge a secret. The push would otherwise put those commits back, unseen.
func (m *mirror) checkBases(ctx context.Context, p pending, r wire.Request) error {
	bases, err := p.bases()
	if err != nil || len(bases) == 0 {
		return err
	}
	listing, err := m.sync(ctx, r.Timeout)
	tips := slices.Collect(maps.Values(listing.Refs))
	if err != nil || !slices.ContainsFunc(bases, func(base string) bool { return !slices.Contains(tips, base) }) {
		return err
	}
	dropped, err := p.Feed(ctx, repo.Revisions(bases, tips), "rev-list", "--stdin", "--max-count=1")
	if dropped != "" {
		return gate.Errorf(gate.CodeDrift, "the remote no longer has commit %.12s, on which this push builds and which its review left out", dropped)
	}
	return err
}

// drift words a push that git did not begin, because a ref had moved.
func (m *mirror) drift(ctx context.Context, updates []remote.Update) error {
	if listing, err := m.list(ctx); err == nil && moved(listing, updates) != nil {
		return moved(listing, updates)
	}
	return gate.Errorf(gate.CodeDrift, "a ref has moved on the remote")
}
