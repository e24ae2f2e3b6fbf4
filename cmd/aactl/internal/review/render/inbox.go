package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Tone is the colour of a row in a full-screen view.
type Tone sgr

// The tones.
const (
	Plain = Tone(plain)
	Quiet = Tone(faint)
	Good  = Tone(green)
	Warn  = Tone(yellow)
	Bad   = Tone(bold + ";" + red)
	Loud  = Tone(bold + ";" + yellow)
	Bar   = Tone(reverse)
)

// Row escapes text and fits it on one row, with an ellipsis if it is cut. Untrusted text belongs at
// the end, where neither its width nor its direction can move anything of ours.
func (s Style) Row(tone Tone, text string) string {
	all, room := slices.Collect(cells(text)), s.Width
	for i, c := range all {
		if room -= columns(c.text); room < 0 || room == 0 && i < len(all)-1 {
			all, room = append(all[:i], cell{text: "…"}), room+columns(c.text)-1
			break
		}
	}
	if tone == Bar {
		all = append(all, cell{text: strings.Repeat(" ", max(room, 0))})
	}
	return s.join(all, sgr(tone))
}

// Rule returns a line across the screen, with ASCII of ours at each end.
func (s Style) Rule(left, right string) string {
	if len(left)+len(right)+7 > s.Width {
		right = ""
	} else if right != "" {
		right = " " + right + " "
	}
	left = left[:min(len(left), max(s.Width-4, 0))]
	return s.paint(faint, "─ ") + s.paint(bold, left) + s.paint(faint, " "+strings.Repeat("─", max(s.Width-len(left)-len(right)-3, 0))+right)
}

// Entry returns a proposal's row in the inbox. all is the whole list, among which its project is told apart.
func (s Style) Entry(p api.Proposal, all []api.Proposal, selected bool, now time.Time) string {
	tone, cursor, left := Quiet, " ", string(p.State)
	switch remaining := p.ExpiresAt.Sub(now); {
	case p.State == gate.Unknown:
		tone, left = Bad, "UNKNOWN!"
	case p.State == gate.Running:
		tone = Good
	case p.Queued:
		left = "queued"
	case p.State == gate.Pending && remaining < 5*time.Minute:
		tone, left = Warn, span(remaining)+" left"
	case p.State == gate.Pending:
		tone, left = Plain, span(remaining)+" left"
	}
	if selected {
		cursor = ">"
		if p.State != gate.Unknown {
			tone = Tone(heading)
		}
	}
	if p.Project != "" {
		p.Title = "[" + projectName(p.Project, all) + "] " + p.Title
	}
	return s.Row(tone, fmt.Sprintf("%s %.6s  %-10s  %-11s %-8s  %s", cursor, p.ID, p.Kind, left, p.Agent, p.Title))
}
