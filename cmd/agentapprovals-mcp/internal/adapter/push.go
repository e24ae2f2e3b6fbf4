package adapter

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	gitclient "agentapprovals/export/git/client"
	"agentapprovals/export/git/remote"
	"agentapprovals/gate"
)

type pushArgs struct {
	Repo   string    `json:"repo"`
	Refs   []pushRef `json:"refs"`
	Folder string    `json:"folder"`
	Note   string    `json:"approval_note"`
}

type pushRef struct {
	Ref    string  `json:"ref"`
	New    string  `json:"new"`
	Old    *string `json:"old"`
	Forced bool    `json:"forced"`
}

// pushTool stands in for a git upstream's own tool, which takes a pack that a model cannot write.
func (u *upstream) pushTool(offered api.Tool) tool {
	ref := object(properties{
		"ref":    text("The remote's branch, such as main, or a whole ref, such as refs/tags/v1."),
		"new":    text(`Any revision in the local repository, such as HEAD. "" deletes the ref.`),
		"old":    text(`Optional: the ID that the remote's ref must have now, or "" if it must not exist. By default, whatever it has now.`),
		"forced": {Type: "boolean", Description: "Permits the branch to lose commits, or the tag to move. The owner is warned of it."},
	}, "ref", "new")
	return tool{
		name: offered.Name, title: "Propose a git push",
		description: "Only proposes to push local commits to the git remote " + u.name + ", and returns a plan: nothing is pushed until the owner " +
			"approves those exact commits and get_plan says `applied`. Commit first. `git push` makes the same plan; to read from the remote, use `git fetch`." + ownersRules(offered),
		input: object(properties{
			"repo":           text("Only for an upstream of many repositories: which one, such as team/site."),
			"refs":           {Type: "array", Items: ref, Description: "The refs to change. The remote takes all of them or none."},
			"folder":         text("The local repository. By default, the project's."),
			api.NoteArgument: noteSchema(),
		}, "refs"),
		output: u.plan, call: typed(u.push),
	}
}

func (u *upstream) push(ctx context.Context, request *mcp.CallToolRequest, args pushArgs) (*mcp.CallToolResult, error) {
	started, dir := time.Now(), args.Folder
	if !filepath.IsAbs(dir) {
		if httpHeader(request) != nil || u.client.workDir == "" {
			return nil, gate.Errorf(gate.CodeInvalid, `this server does not know your project, so "folder" must be the repository's absolute path`)
		}
		dir = filepath.Join(u.client.workDir, dir)
	}
	origin := apiclient.FindOrigin(dir, hostName(request))
	push, err := preparePush(ctx, u.client.From(origin), u.name, dir, args)
	if err != nil {
		return nil, err
	}
	called, err := push.Propose(ctx, args.Note)
	if err != nil {
		return nil, err
	}
	return u.client.followPlan(ctx, request, called, started), nil
}

// preparePush refuses the whole push if any of its refs cannot be changed as asked.
func preparePush(ctx context.Context, agent *apiclient.Agent, upstream, dir string, args pushArgs) (*gitclient.Push, error) {
	target, err := gitclient.Named(agent, upstream, args.Repo)
	if err != nil {
		return nil, err
	}
	listing, err := target.List(ctx)
	if err != nil {
		return nil, err
	}
	changes := make([]gitclient.Change, len(args.Refs))
	for i, r := range args.Refs {
		if changes[i], err = r.change(listing); err != nil {
			return nil, err
		}
	}
	push, err := target.Prepare(ctx, dir, listing, changes)
	switch {
	case err != nil:
		return nil, err
	case len(push.Rejected) > 0:
		ref := slices.Min(slices.Collect(maps.Keys(push.Rejected)))
		return nil, gate.Errorf(gate.CodeConflict, `%s would lose what it has on the remote (%s); fetch and rebase, or set "forced" if that loss is meant`, ref, push.Rejected[ref])
	case len(push.Updates) == 0:
		return nil, gate.Errorf(gate.CodeInvalid, `there is nothing to push: "refs" names no ref that differs from the remote's`)
	}
	return push, nil
}

func (r pushRef) change(listing remote.Listing) (gitclient.Change, error) {
	c := gitclient.Change{Ref: r.Ref, Revision: r.New, Force: r.Forced}
	if !strings.HasPrefix(c.Ref, "refs/") {
		c.Ref = remote.Heads + c.Ref
	}
	// A branch that is set to a tag gets the tag's commit. A search such as ":/text" takes no suffix, and needs none.
	if strings.HasPrefix(c.Ref, remote.Heads) && c.Revision != "" && !strings.HasPrefix(c.Revision, ":") {
		c.Revision += "^{commit}"
	}
	const shortestID = 7
	if now := listing.Refs[c.Ref]; r.Old != nil && *r.Old != now && (len(*r.Old) < shortestID || !strings.HasPrefix(now, *r.Old)) {
		return c, gate.Errorf(gate.CodeConflict, `the remote has %.300q at %q, and "old" is %.100q; fetch, and look at what has changed`, c.Ref, now, *r.Old)
	}
	return c, nil
}
