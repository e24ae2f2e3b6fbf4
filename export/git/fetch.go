package git

import (
	"context"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/repo"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
)

// Open prepares a fetch, and returns the function that serves it on the request's stream.
func (u *Upstream) Open(ctx context.Context, r wire.Request) (serve func() error, err error) {
	fetch, err := parse[remote.Fetch](r, remote.ToolFetch)
	if err != nil {
		return nil, err
	}
	m, err := u.mirror(fetch.Repo)
	if err != nil {
		return nil, err
	}
	local := u.local(m.dir, 0)
	switch fetch.Service {
	case remote.ServiceUploadPack:
		_, err := m.sync(ctx, r.Timeout)
		local.Env, local.Options = append(local.Env, "GIT_PROTOCOL=version=2"), []string{"-c", "uploadpack.allowFilter=true"}
		return func() error { return local.Stream(ctx, r.Stream, r.Stream, "upload-pack", "--strict", ".") }, err
	case remote.ServiceRefs:
		listing, err := m.sync(ctx, r.Timeout)
		listing.Head = defaultBranch(listing)
		return answer(r.Stream, listing), err
	case remote.ServiceKnown:
		known, err := local.Present(ctx, slices.DeleteFunc(fetch.Have, func(id string) bool { return !repo.IsID(id) }))
		return answer(r.Stream, known), err
	}
	return nil, gate.Errorf(gate.CodeInvalid, "a fetch has no service %.64q", fetch.Service)
}

func answer(w io.Writer, v any) func() error {
	return func() error {
		return json.MarshalWrite(w, v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	}
}

// defaultBranch also serves a remote whose HEAD names a branch that was never pushed.
func defaultBranch(l remote.Listing) string {
	for _, ref := range []string{l.Head, remote.Heads + "main", remote.Heads + "master"} {
		if l.Refs[ref] != "" {
			return ref
		}
	}
	return ""
}
