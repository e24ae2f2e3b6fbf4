package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

const cooperative = "cooperative: an agent could decide for itself, so nothing is isolated"

// Review returns all that the owner needs in order to decide, with the whole payload.
func (s Style) Review(r api.Review, now time.Time) []string {
	s.exact = r.Kind != api.KindDocument
	return slices.Concat(
		s.Field("Title", r.Title),
		s.Field("ID", r.ID),
		s.Field("Kind", string(r.Kind)),
		s.Field("Agent", r.Agent),
		s.field("State", string(r.State), stateInk(r.State)),
		s.Field("Deadline", deadline(r.Proposal, now)),
		s.Field("Digest", r.Digest),
		s.outcome(r.Proposal),
		s.Checks(r.Checks),
		s.size(r),
		[]string{""},
		s.payload(r),
		s.edited(r),
	)
}

func (s Style) edited(r api.Review) []string {
	if r.OriginalDigest == "" {
		return nil
	}
	return slices.Concat([]string{"", s.paint(bold, "Edited. Changes from the agent's version:")},
		s.Field("Original", r.OriginalDigest), s.edit(r))
}

func (s Style) payload(r api.Review) []string {
	switch r.Kind {
	case api.KindDocument:
		return s.numbered(newSource(r.Payload))
	case api.KindPlan:
		return s.plan(r.Payload)
	case api.KindCheckpoint:
		return s.checkpoint(r.Payload)
	}
	return s.Value("Payload", jsontext.Value(r.Payload))
}

func (s Style) edit(r api.Review) []string {
	if r.Kind == api.KindDocument {
		return s.Diff(r.Original, r.Payload)
	}
	return s.revision("", jsontext.Value(r.Original), jsontext.Value(r.Payload))
}

// Recap goes next to a question, by when the head of a long Review has scrolled away.
func (s Style) Recap(r api.Review) []string {
	const maxChange = 16
	s.exact = r.Kind != api.KindDocument
	rows := []string{""}
	if c, ok := changeOf(r.Payload); ok && r.Kind == api.KindPlan {
		if change := s.change(c, s.Diff); len(change) <= maxChange {
			rows = append(rows, change...)
		}
	}
	return slices.Concat(rows, s.Field("Title", r.Title), s.Field("ID", r.ID), s.Field("Digest", r.Digest), s.size(r))
}

// Decision reports where a decision left a proposal. done is its verb, such as "Approved".
func (s Style) Decision(done string, p api.Proposal, now time.Time) []string {
	rows := slices.Concat([]string{s.paint(bold, done) + " " + p.ID}, s.Field("Title", p.Title),
		s.field("State", string(p.State), stateInk(p.State)), s.Field("Digest", p.Digest))
	if ticking(p) {
		rows = append(rows, s.Field("Deadline", deadline(p, now))...)
	}
	return append(rows, s.outcome(p)...)
}

// Checks names the checks that passed, and gives each that failed with its cause.
func (s Style) Checks(checks gate.Checks) []string {
	var passed, failed []string
	for _, c := range checks {
		switch {
		case c.OK:
			passed = append(passed, c.Name)
		case c.Line > 0:
			failed = append(failed, s.field("Failed", fmt.Sprintf("%s, line %d: %s", c.Name, c.Line, c.Message), red)...)
		default:
			failed = append(failed, s.field("Failed", c.Name+": "+c.Message, red)...)
		}
	}
	if len(passed) == 0 {
		return failed
	}
	return append(s.Field("Checks", fmt.Sprintf("%d of %d passed: %s", len(passed), len(checks), strings.Join(passed, ", "))), failed...)
}

// Field returns a labelled value, or nothing for an empty one.
func (s Style) Field(label, value string) []string { return s.field(label, value, plain) }

func (s Style) field(label, value string, color ink) []string {
	if value == "" {
		return nil
	}
	return s.hang(fmt.Sprintf("%-10s", label+":"), bold, value, color)
}

func (s Style) outcome(p api.Proposal) []string {
	cause := p.Message
	if p.Code != "" {
		cause = strings.TrimSuffix(string(p.Code)+": "+cause, ": ")
	}
	label, color := "Cause", red
	if p.State == gate.Applied {
		label, color = "Note", yellow
	}
	rows := slices.Concat(s.Field("Reason", p.Reason), s.field(label, cause, color), s.Field("File", p.File))
	switch {
	case p.Verified == nil:
	case *p.Verified:
		rows = append(rows, s.Field("Verified", "yes")...)
	default:
		rows = append(rows, s.field("Verified", "no", red)...)
	}
	rows = slices.Concat(rows, s.Value("Expected", p.Expected), s.Value("Found", p.Found), s.Value("Result", p.Result), s.answer(p))
	if p.Cooperative {
		rows = append(rows, s.field("Mode", cooperative, yellow)...)
	}
	return rows
}

func (s Style) size(r api.Review) []string {
	payload, src := r.Payload, newSource(r.Payload)
	facts := append([]string{Count(src.lines(), "line"), Count(len(payload), "byte")}, src.habits()...)
	if strings.Contains(payload, "\t") {
		facts = append(facts, "tabs shown as arrows")
	}
	if r.Kind != api.KindDocument {
		facts, src.hidden = []string{"JSON", Count(len(payload), "byte")}, hiddenIn(jsontext.Value(payload))
	}
	return append(s.Field("Source", strings.Join(facts, ", ")), s.invisible(src.hidden)...)
}

func (s Style) invisible(n int) []string {
	if n == 0 {
		return nil
	}
	return s.field("Warning", Count(n, "invisible character")+", marked by code point", yellow)
}

func stateInk(state gate.State) ink {
	switch state {
	case gate.Pending, gate.Running:
		return yellow
	case gate.Approved, gate.Exported, gate.Applied:
		return green
	case gate.Failed, gate.Unknown:
		return red
	default:
		return plain
	}
}

// ticking reports whether the deadline still matters.
func ticking(p api.Proposal) bool {
	return p.State == gate.Pending || p.State == gate.Approved && p.Kind == api.KindDocument
}

func deadline(p api.Proposal, now time.Time) string {
	at := p.ExpiresAt.In(now.Location()).Format(time.DateTime + " MST")
	if ticking(p) {
		return fmt.Sprintf("%s (%s left)", at, span(p.ExpiresAt.Sub(now)))
	}
	return at
}

// span rounds down, so that it never promises time that is not there.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	default:
		return fmt.Sprintf("%dd", d/day)
	}
}

// Count returns a number with its noun, such as "2 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
