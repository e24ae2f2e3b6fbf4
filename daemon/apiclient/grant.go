package apiclient

import (
	"context"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Grants lists the grants that are in force.
func (c *Reviewer) Grants(ctx context.Context) ([]api.Grant, error) {
	list, err := get[api.Grants](ctx, c.client, "/v1/grants", nil)
	return list.Grants, err
}

// EndedGrants lists the last grants to have ended.
func (c *Reviewer) EndedGrants(ctx context.Context) ([]api.Grant, error) {
	list, err := get[api.Grants](ctx, c.client, "/v1/grants", query("state", "ended"))
	return list.Grants, err
}

// Grant returns one grant, whether or not it has ended.
func (c *Reviewer) Grant(ctx context.Context, id string) (api.Grant, error) {
	return get[api.Grant](ctx, c.client, "/v1/grants/"+segment(id), nil)
}

// PreviewGrant returns what a grant would match, and changes nothing.
func (c *Reviewer) PreviewGrant(ctx context.Context, terms gate.Terms) (api.GrantPreview, error) {
	return post[api.GrantPreview](ctx, c.client, idempotent("/v1/grants/preview", nil), terms)
}

// AddGrant makes a grant.
func (c *Reviewer) AddGrant(ctx context.Context, grant api.NewGrant) (api.Grant, error) {
	return post[api.Grant](ctx, c.client, once("/v1/grants"), grant)
}

// RevokeGrant ends a grant, and revokes the plans that it queued and that have not begun.
func (c *Reviewer) RevokeGrant(ctx context.Context, id string) (api.Revoked, error) {
	return post[api.Revoked](ctx, c.client, idempotent("/v1/grants/"+segment(id)+"/revoke", nil), struct{}{})
}

// RevokeGrants is RevokeGrant for every grant.
func (c *Reviewer) RevokeGrants(ctx context.Context) (api.Revoked, error) {
	return post[api.Revoked](ctx, c.client, idempotent("/v1/grants/revoke", nil), struct{}{})
}
