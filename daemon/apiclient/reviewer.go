package apiclient

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Reviewer speaks to the reviewer socket. Wherever it takes an ID, a unique prefix serves.
type Reviewer struct {
	client
	// approval holds the parameters of a request that may approve a plan.
	approval url.Values
}

// NewReviewer returns a client. It sends no credential: the kernel says who it is.
func NewReviewer(dial Dialer) *Reviewer { return &Reviewer{client: newClient(dial)} }

// NoWait returns a client that shares c's connections. Its approvals are answered as soon as they are
// stored, and not when the plan's call is over; Progress follows them from there.
func (c *Reviewer) NoWait() *Reviewer {
	return &Reviewer{client: c.client, approval: url.Values{"wait": {"0"}}}
}

// Status returns the daemon at a glance.
func (c *Reviewer) Status(ctx context.Context) (api.Status, error) {
	return get[api.Status](ctx, c.client, "/v1/status", nil)
}

// List returns a page of proposals in a state, or in any if that is empty. A zero limit is the daemon's default.
func (c *Reviewer) List(ctx context.Context, state gate.State, cursor string, limit int) (api.Page, error) {
	return get[api.Page](ctx, c.client, "/v1/proposals", query("state", string(state), "cursor", cursor, "limit", number(limit)))
}

// ListUnclaimed returns a page of the approvals that have yet to be carried out: documents that
// are not exported, and plans that wait for their turn.
func (c *Reviewer) ListUnclaimed(ctx context.Context, cursor string, limit int) (api.Page, error) {
	return get[api.Page](ctx, c.client, "/v1/proposals", query("state", api.StateUnclaimed, "cursor", cursor, "limit", number(limit)))
}

// Review returns a proposal with its sections, whose values are read here from bytes that have their digests.
func (c *Reviewer) Review(ctx context.Context, id string) (api.Review, error) {
	r, err := get[api.Review](ctx, c.client, proposalPath(id), nil)
	return c.complete(ctx, r, err)
}

// Preview returns what an edit would approve, and changes nothing.
func (c *Reviewer) Preview(ctx context.Context, id string, e api.Edit) (api.Review, error) {
	r, err := post[api.Review](ctx, c.client, idempotent(proposalPath(id)+"/preview", nil), e)
	return c.complete(ctx, r, err)
}

// Decide applies a verb to the payload that digest names.
func (c *Reviewer) Decide(ctx context.Context, verb api.Verb, id, digest string) (api.Proposal, error) {
	r := once(proposalPath(id) + "/" + string(verb))
	if verb == api.Approve {
		r.query = c.approval
	}
	return post[api.Proposal](ctx, c.client, r, api.Decision{Digest: digest})
}

// Undo returns a pending plan that puts back what the one named changed. Repeated, it returns the same plan while that is open.
func (c *Reviewer) Undo(ctx context.Context, id, digest string) (api.Proposal, error) {
	return post[api.Proposal](ctx, c.client, idempotent(proposalPath(id)+"/undo", nil), api.Decision{Digest: digest})
}

// ReconcileAs settles an unknown outcome that cannot be read back, on the owner's word.
func (c *Reviewer) ReconcileAs(ctx context.Context, id, digest string, as gate.State) (api.Proposal, error) {
	return post[api.Proposal](ctx, c.client, once(proposalPath(id)+"/reconcile"), api.Reconciliation{Digest: digest, As: as})
}

// Prune removes the content of every proposal that was closed before a time.
func (c *Reviewer) Prune(ctx context.Context, before time.Time) (api.Pruned, error) {
	return post[api.Pruned](ctx, c.client, once("/v1/prune"), api.Prune{Before: before})
}

// Reject says no.
func (c *Reviewer) Reject(ctx context.Context, id string, r api.Rejection) (api.Proposal, error) {
	return post[api.Proposal](ctx, c.client, once(proposalPath(id)+"/reject"), r)
}

// Edit approves the owner's version.
func (c *Reviewer) Edit(ctx context.Context, id string, e api.Edit) (api.Proposal, error) {
	return post[api.Proposal](ctx, c.client, request{path: proposalPath(id) + "/edit", query: c.approval}, e)
}

// Agents lists the agents.
func (c *Reviewer) Agents(ctx context.Context) ([]api.Agent, error) {
	list, err := get[api.Agents](ctx, c.client, "/v1/agents", nil)
	return list.Agents, err
}

// AddAgent admits an agent.
func (c *Reviewer) AddAgent(ctx context.Context, a api.NewAgent) (api.Agent, error) {
	return post[api.Agent](ctx, c.client, idempotent("/v1/agents", nil), a)
}

// RotateAgent replaces an agent's token.
func (c *Reviewer) RotateAgent(ctx context.Context, name, tokenHash string) (api.Agent, error) {
	return post[api.Agent](ctx, c.client, idempotent("/v1/agents/"+segment(name)+"/rotate", nil), api.Rotation{TokenHash: tokenHash})
}

// RemoveAgent shuts an agent out.
func (c *Reviewer) RemoveAgent(ctx context.Context, name string) (api.Agent, error) {
	return call[api.Agent](ctx, c.client, request{method: http.MethodDelete, path: "/v1/agents/" + segment(name)})
}

// Events returns the next page of the log, after waiting up to wait if there is none yet.
func (c *Reviewer) Events(ctx context.Context, q gate.EventQuery, wait time.Duration) ([]gate.Event, error) {
	page, err := get[api.Events](ctx, c.client, "/v1/events", query(
		"proposal", q.ProposalID, "agent", q.Agent, "since", instant(q.Since), "until", instant(q.Until),
		"after", number(q.After), "limit", number(q.Limit), "wait", seconds(wait)))
	return page.Events, err
}

func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}

// Choose answers a question.
func (c *Reviewer) Choose(ctx context.Context, id string, choice api.Choice) (api.Proposal, error) {
	return post[api.Proposal](ctx, c.client, once(proposalPath(id)+"/choose"), choice)
}

// Chat relays an answer to a cooperative agent's checkpoint. The daemon refuses it for anything else.
func (c *Reviewer) Chat(ctx context.Context, id string, answer api.ChatAnswer) (api.Proposal, error) {
	return post[api.Proposal](ctx, c.client, once(proposalPath(id)+"/chat"), answer)
}
