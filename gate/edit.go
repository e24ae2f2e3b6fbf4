package gate

import "context"

// previewedEdit is an unrepeatable draft that the owner has been shown, kept so that exactly that can be approved.
type previewedEdit struct {
	// key stands for the proposal, its payload, the edit and the new payload.
	key   string
	draft Draft
}

func editKey(s subject, edit []byte, digest string) string {
	return sum(s.ID, s.Payload.Digest, Digest(edit), digest)
}

// Edit approves the reviewer's version in place of the payload that t names; both are kept.
// If expect is not empty it is the digest of a Preview, and the new payload must have it.
func (r *Reviewer) Edit(ctx context.Context, t Target, edit []byte, expect string) (View, error) {
	s, draft, err := r.revise(ctx, t, edit, expect)
	if err != nil {
		return View{}, err
	}
	digest := Digest(draft.Payload)
	if expect != "" && expect != digest {
		return View{}, Errorf(CodeConflict, "the edit of %s no longer gives what was shown; edit it again", s.ID)
	}
	if digest == s.Payload.Digest {
		return r.approve(s, draft.Payload, "")
	}
	return r.approve(s, draft.Payload, "", step{
		event: EventEdited, to: Pending, detail: "replaces " + s.Payload.Digest, store: draft.Payload, attachments: draft.Attachments,
		set: func(next *Proposal, payload Stored) { next.Payload, next.Title = payload, draft.Title },
	})
}

// Preview returns what Edit would approve, and stores nothing.
func (r *Reviewer) Preview(ctx context.Context, t Target, edit []byte) (Review, error) {
	s, draft, err := r.revise(ctx, t, edit, "")
	if err != nil {
		return Review{}, err
	}
	if draft.Unrepeatable {
		r.gate.previewed.Store(&previewedEdit{editKey(s, edit, Digest(draft.Payload)), draft})
	}
	p := s.Proposal
	p.Payload, p.Title = Stored{Digest: Digest(draft.Payload)}, clip(draft.Title, maxTitle)
	unstored := map[string][]byte{p.Payload.Digest: draft.Payload}
	var attachments []Attachment
	for _, a := range draft.Attachments {
		digest := Digest(a.Content)
		unstored[digest], attachments = a.Content, append(attachments, Attachment{Name: a.Name, Digest: digest, Size: int64(len(a.Content))})
	}
	v, err := r.review(p, unstored)
	v.Attachments = append(v.Attachments, attachments...)
	v.CanDrift = false // The edit has only just read the value, and the drift route knows the stored payload alone.
	return v, err
}

func (r *Reviewer) revise(ctx context.Context, t Target, edit []byte, expect string) (subject, Draft, error) {
	s, err := r.subject(t)
	if err != nil {
		return s, Draft{}, err
	}
	if err := allow(s.Proposal, EventEdited, RoleOwner, Pending); err != nil {
		return s, Draft{}, err
	}
	if shown := r.gate.previewed.Load(); shown != nil && shown.key == editKey(s, edit, expect) {
		return s, shown.draft, nil
	}
	payload, err := r.gate.payload(s.Proposal)
	if err != nil {
		return s, Draft{}, err
	}
	draft, err := s.kind.Revise(ctx, payload, edit)
	if err != nil {
		return s, draft, err
	}
	return s, draft, draft.Checks.Err()
}
