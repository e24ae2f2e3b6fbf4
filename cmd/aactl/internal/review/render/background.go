package render

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// History returns how the same request fared before, or how a document differs from its last version.
func (s Style) History(r api.Review, h api.History, zone *time.Location) (rows []string) {
	for _, p := range h.Earlier {
		color := plain
		if p.State == gate.Rejected || p.State == gate.Failed || p.State == gate.Unknown || p.State == gate.Abandoned {
			color = red
		}
		rows = append(rows, s.field("Earlier", "the same request, "+fate(p, zone), color)...)
	}
	if h.Previous == nil {
		return rows
	}
	return slices.Concat(rows, s.field("Revises", fate(*h.Previous, zone), yellow),
		[]string{s.paint(bold, "Changes from that version:")}, s.Diff(h.PreviousPayload, r.Payload))
}

func fate(p api.Proposal, zone *time.Location) string {
	text := fmt.Sprintf("%s of %s, %s", p.ID, p.CreatedAt.In(zone).Format("Jan 2 15:04"), p.State)
	for _, why := range []string{p.Reason, p.Message} {
		if why != "" {
			text += ": " + quote(why)
		}
	}
	return text
}

// Verdict puts a drift into words.
func Verdict(d api.Drift) (Tone, string) {
	switch {
	case d.Drifted:
		return Bad, "DRIFTED, so approval would fail: " + d.Message
	case d.Message != "":
		return Warn, "not known: " + d.Message
	default:
		return Good, "none found"
	}
}

// Drift says whether a pending plan's target has moved.
func (s Style) Drift(d api.Drift) []string {
	tone, text := Verdict(d)
	return s.field("Drift", text, ink(tone))
}

// Sheet is Review and History for a frame that shows the ID, title, agent, state and deadline itself.
// It ends with the payload, or with what an edit changed in it.
func (s Style) Sheet(r api.Review, h api.History, zone *time.Location) []string {
	s.exact = r.Kind != api.KindDocument
	// The frame names the mode, and has keys for answering.
	p := r.Proposal
	p.Cooperative = false
	if p.State == gate.Pending {
		p.Options = nil
	}
	failed := slices.DeleteFunc(slices.Clone(r.Checks), func(c gate.Check) bool { return c.OK })
	facts := s.size(r)
	if r.Kind != api.KindDocument {
		facts = s.invisible(hiddenIn(jsontext.Value(r.Payload)))
	}
	rows := slices.Concat(s.Field("Digest", r.Digest), s.outcome(p), s.Checks(failed), facts, s.History(r, h, zone))
	if h.Previous != nil {
		rows = append(rows, "", s.paint(bold, "The whole document:"))
	} else if r.Kind != api.KindPlan {
		rows = append(rows, "")
	}
	// Rows are dear here: without its blank one, a small plan fits on 80x24.
	payload := slices.DeleteFunc(s.payload(r), func(row string) bool { return row == "" })
	return slices.Concat(rows, payload, s.edited(r))
}
