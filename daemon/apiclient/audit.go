package apiclient

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/url"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// History returns what came before a proposal.
func (c *Reviewer) History(ctx context.Context, id string) (api.History, error) {
	return get[api.History](ctx, c.client, proposalPath(id)+"/history", nil)
}

// Drift asks a plan's upstream, so it can be as slow as that is.
func (c *Reviewer) Drift(ctx context.Context, id string) (api.Drift, error) {
	return get[api.Drift](ctx, c.client, proposalPath(id)+"/drift", nil)
}

// Audit returns the records that follow the event numbered after.
func (c *Reviewer) Audit(ctx context.Context, after int64) ([]gate.Record, error) {
	page, err := get[api.Audit](ctx, c.client, "/v1/audit", query("after", number(after)))
	return page.Records, err
}

// LastEvent returns the event that left a proposal as it is, or a zero one if no proposal has this whole ID.
func (c *Reviewer) LastEvent(ctx context.Context, id string) (gate.Event, error) {
	page, err := get[api.Audit](ctx, c.client, "/v1/audit", url.Values{"proposal": {id}})
	if err != nil || len(page.Records) == 0 || page.Records[0].Event.ProposalID != id {
		return gate.Event{}, err
	}
	return page.Records[0].Event, nil
}

// Unlogged returns the ID of the first stored proposal that no event proposed, or "".
func (c *Reviewer) Unlogged(ctx context.Context) (string, error) {
	found, err := get[api.Unlogged](ctx, c.client, "/v1/audit/unlogged", nil)
	return found.ProposalID, err
}

// Backup writes a consistent copy of the database to w, and returns its size.
func (c *Reviewer) Backup(ctx context.Context, w io.Writer) (int64, error) {
	return c.download(ctx, "/v1/backup", w)
}

// Attachment streams an attachment into w, and fails at its end unless it has that digest.
func (c *Reviewer) Attachment(ctx context.Context, digest string, w io.Writer) error {
	sum := sha256.New()
	_, err := c.download(ctx, "/v1/attachments/"+segment(digest), io.MultiWriter(w, sum))
	if err == nil && hex.EncodeToString(sum.Sum(nil)) != digest {
		err = gate.Errorf(gate.CodeConflict, "attachment %s does not have its digest; run `aactl log --verify`", digest)
	}
	return err
}
