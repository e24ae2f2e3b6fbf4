package gate

import (
	"cmp"
	"slices"
)

// Review is everything that the owner needs in order to decide.
type Review struct {
	View
	Description
	Checks Checks
	Verbs  []Verb
	// CanDrift is whether Reviewer.Drift has something to say about it.
	CanDrift bool
	// Grant is the ID of the grant that approved it, if one did.
	Grant string
	// Contents holds, by digest, the payload, the agent's own version of it, and all that the sections refer to.
	Contents    map[string][]byte
	Attachments []Attachment
}

// Review returns a proposal with its sections.
func (r *Reviewer) Review(prefix string) (Review, error) {
	p, err := r.find(prefix)
	if err != nil {
		return Review{}, err
	}
	return r.review(p, map[string][]byte{})
}

// review describes p. loaded holds, by digest, any bytes of it that are not stored yet.
func (r *Reviewer) review(p Proposal, loaded map[string][]byte) (v Review, err error) {
	g := r.gate
	kind, err := g.kind(p.Kind)
	if err != nil {
		return v, err
	}
	load := func(s Stored) (b []byte, err error) {
		if b = loaded[s.Digest]; b == nil {
			b, err = g.load(s)
			loaded[s.Digest] = b
		}
		return b, err
	}
	if v.View, err = g.present(p, load); err != nil || p.Redacted {
		return v, err
	}
	payload, errPayload := load(p.Payload)
	_, errOriginal := load(p.Original)
	previous, errPrevious := g.previousVersion(p, load)
	warnings, repeats, errRepeats := g.repeatSections(p)
	note, errNote := g.noteSections(p, load)
	attachments, errAttachments := g.store.Attachments(p.ID)
	if err := cmp.Or(errPayload, errOriginal, errPrevious, errRepeats, errNote, errAttachments); err != nil {
		return v, err
	}
	if v.Description, err = kind.Describe(p, previous, load); err != nil {
		return v, err
	}
	if !p.Closed() && g.agents.author(p) == nil {
		warnings = append(warnings, Warning("The agent that proposed this has been removed."))
	}
	v.Sections = slices.Concat(warnings, v.Sections, note, repeats)
	v.Checks, v.Verbs = kind.Check(Payload{Bytes: payload, Load: load}), g.verbs(p, kind.Traits(), v.Description)
	v.Contents, v.Attachments = map[string][]byte{p.Payload.Digest: payload, p.Original.Digest: loaded[p.Original.Digest]}, attachments
	for _, value := range Values(v.Sections) {
		// What the kind has not read may be large, and the client fetches it as an attachment.
		if content, ok := loaded[value.Digest]; ok {
			v.Contents[value.Digest] = content
		}
	}
	if err := g.addGrantFacts(&v, kind, Payload{Bytes: payload, Load: load}); err != nil {
		return v, err
	}
	_, drifts := kind.(Drifter)
	v.CanDrift = drifts && p.State == Pending
	return v, nil
}

// noteSections returns the agent's note, if it gave one.
func (g *Gate) noteSections(p Proposal, load Loader) ([]Section, error) {
	events, err := g.store.Events(EventQuery{ProposalID: p.ID, Limit: MaxEvents})
	i := slices.IndexFunc(events, func(e Event) bool { return e.Type == EventNoted })
	if i < 0 {
		return nil, err
	}
	note := Stored{Event: events[i].Seq, Digest: events[i].Attached}
	_, err = load(note)
	return []Section{{Type: SectionText, Title: "Note, in the agent's words", Note: true, Text: note.Whole(FormatText)}}, err
}

// verbs returns what the owner can do with p now.
func (g *Gate) verbs(p Proposal, traits Traits, d Description) (verbs []Verb) {
	add := func(verb Verb, possible bool) {
		if possible {
			verbs = append(verbs, verb)
		}
	}
	unclaimed := p.State == Approved && p.Expirable
	add(VerbApprove, p.State == Pending && !d.Question)
	add(VerbChoose, p.State == Pending && d.Question)
	add(VerbEdit, p.State == Pending && d.Editable != nil)
	add(VerbReject, p.State == Pending)
	add(VerbRevoke, unclaimed)
	add(VerbExport, unclaimed && traits.Trigger == OnExport)
	add(VerbCancel, p.State == Running && traits.Trigger == OnApproval)
	add(VerbRenew, g.renewable(p) == nil && !d.Final)
	add(VerbReconcile, p.State == Unknown && !d.NoReadBack)
	add(VerbAttest, p.State == Unknown && d.NoReadBack)
	add(VerbAbandon, p.State == Unknown)
	add(VerbUndo, d.Undoable)
	add(VerbRedact, p.Closed())
	return verbs
}
