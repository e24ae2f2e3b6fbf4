package gate

import (
	"cmp"
	"errors"
	"io"
	"time"
)

// Attachment is content that is stored once under its digest, and streamed in and out.
type Attachment struct {
	// Name says what it is to one proposal, such as "output".
	Name   string `json:"name,omitempty"`
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

// NewAttachment is an attachment of a draft: either its Content, or the Digest of one that the agent has uploaded.
type NewAttachment struct {
	Name    string
	Content []byte
	Digest  string
}

// uploadLifetime is how long an agent can name an upload, which is then dropped unless a proposal has it.
const uploadLifetime = time.Hour

// Upload stores size bytes as an attachment, which this agent's calls can then name.
func (a *Proposer) Upload(content io.Reader, size int64) (Attachment, error) {
	g := a.gate
	if err := g.checkQuota(a.agent.Name, Usage{}, size); err != nil {
		return Attachment{}, err
	}
	charge := recordBytes + size
	defer a.agent.uploading.Add(-charge)
	underWay := a.agent.uploading.Add(charge)
	hasRoom := func(c *change, more int64) error {
		used, err := c.Usage(a.agent.ID)
		return cmp.Or(err, g.checkQuota(a.agent.Name, used, more))
	}
	err := a.update(func(c *change) error { return cmp.Or(c.ExpireUploads(c.now), hasRoom(c, underWay)) })
	if err != nil {
		return Attachment{}, err
	}
	staged, err := g.store.Stage(io.LimitReader(content, size))
	defer g.store.Discard(staged)
	if err != nil {
		return Attachment{}, err
	}
	return staged.Attachment, a.update(func(c *change) error {
		return cmp.Or(hasRoom(c, charge), c.Keep(staged), c.AddUpload(a.agent.ID, staged.Digest, charge, c.now.Add(uploadLifetime)))
	})
}

// OpenUpload opens one of the agent's uploads. An agent can name only what it has uploaded itself,
// so it learns nothing of what others have stored.
func (a *Proposer) OpenUpload(digest string) (*io.SectionReader, error) {
	if _, err := a.gate.store.UploadSize(a.agent.ID, digest); err != nil {
		return nil, noUpload(digest, err)
	}
	return a.gate.store.OpenAttachment(digest)
}

func noUpload(digest string, err error) error {
	if errors.Is(err, ErrAbsent) {
		return Errorf(CodeNotFound, "this agent has no upload %.64q; upload it, then propose within %s", digest, uploadLifetime)
	}
	return err
}

// takeUploads returns the size of attachments, for which the proposal is charged in the place of the agent's uploads.
func (c *change) takeUploads(agent int64, attachments []NewAttachment) (total int64, err error) {
	taken := map[string]bool{}
	for _, a := range attachments {
		if total += int64(len(a.Content)); a.Content != nil || taken[a.Digest] {
			continue
		}
		size, err := c.UploadSize(agent, a.Digest)
		if err := cmp.Or(err, c.UnchargeUpload(agent, a.Digest)); err != nil {
			return 0, noUpload(a.Digest, err)
		}
		total, taken[a.Digest] = total+recordBytes+size, true
	}
	return total, nil
}

// attach stores an attachment unless it is there already, and logs that it belongs to p.
func (c *change) attach(p Proposal, by Actor, a NewAttachment) error {
	if a.Content != nil {
		a.Digest = Digest(a.Content)
		if err := c.PutAttachment(a.Digest, a.Content); err != nil {
			return err
		}
	}
	e := about(p, EventAttached, by)
	e.Attached, e.Detail = a.Digest, a.Name
	return c.record(e, nil)
}

// Attachment opens an attachment.
func (r *Reviewer) Attachment(digest string) (*io.SectionReader, error) {
	content, err := r.gate.store.OpenAttachment(digest)
	if errors.Is(err, ErrAbsent) {
		err = Errorf(CodeNotFound, "there is no attachment %.64q", digest)
	}
	return content, err
}

func (g *Gate) readAttachment(digest string) ([]byte, error) {
	content, err := g.store.OpenAttachment(digest)
	if err != nil {
		return nil, err
	}
	b := make([]byte, content.Size())
	_, err = io.ReadFull(content, b)
	return b, err
}
