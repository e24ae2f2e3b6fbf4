package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/repo"
	"agentapprovals/gate"
)

// Remote is one repository behind the gate.
type Remote struct {
	agent          *apiclient.Agent
	upstream, repo string
}

// UploadPack connects input and output to git upload-pack. It calls connected first, unless the fetch is refused.
func (r Remote) UploadPack(ctx context.Context, input io.Reader, output io.Writer, connected func()) error {
	return r.fetch(ctx, remote.Fetch{Service: remote.ServiceUploadPack}, input, output, connected)
}

// List returns the remote's branches and tags as they are now. No name holds a space or a line end.
func (r Remote) List(ctx context.Context) (listing remote.Listing, err error) {
	err = r.ask(ctx, remote.Fetch{Service: remote.ServiceRefs}, &listing)
	maps.DeleteFunc(listing.Refs, func(ref, id string) bool {
		return !repo.IsID(id) || remote.Short(ref) == ref || strings.ContainsFunc(ref, func(c rune) bool { return c <= ' ' })
	})
	return listing, err
}

// IDLength returns how many digits the remote's object IDs have, or 0 if it is empty.
func IDLength(listing remote.Listing) int {
	for _, id := range listing.Refs {
		return len(id)
	}
	return 0
}

func (r Remote) ask(ctx context.Context, question remote.Fetch, answer any) error {
	var text bytes.Buffer
	if err := r.fetch(ctx, question, nil, &text, nil); err != nil {
		return err
	}
	if err := json.Unmarshal(text.Bytes(), answer); err != nil {
		return fmt.Errorf("cannot read the answer of upstream %s: %w", r.upstream, err)
	}
	return nil
}

func (r Remote) fetch(ctx context.Context, call remote.Fetch, input io.Reader, output io.Writer, connected func()) error {
	call.Repo = r.repo
	arguments, err := json.Marshal(call)
	if err != nil {
		return err
	}
	err = r.agent.Stream(ctx, r.upstream, remote.ToolFetch, arguments, input, output, connected)
	if errors.Is(err, io.ErrUnexpectedEOF) && !errors.As(err, new(*apiclient.UnreachableError)) {
		return errors.New("the daemon broke off the fetch; try again")
	} else if err != nil && gate.Refusal(err).Code == gate.CodeNotFound {
		return r.explainNotFound(ctx, err)
	}
	return err
}

// explainNotFound says what there is and what to ask for, if it is the upstream that is missing.
func (r Remote) explainNotFound(ctx context.Context, refusal error) error {
	upstreams, err := r.agent.Remotes(ctx)
	if err != nil || slices.ContainsFunc(upstreams, func(u api.Remote) bool { return u.Name == r.upstream }) {
		return refusal
	}
	var others string
	for _, u := range upstreams {
		others += ", aa::" + u.Name
	}
	if others != "" {
		others = " (it has" + others[1:] + ")"
	}
	return gate.Errorf(gate.CodeNotFound, "the approval gate has no git upstream named %s%s. Ask the owner to run `sudo aactl upstream add %[1]s --git URL`, with the repository's URL.", r.upstream, others)
}
