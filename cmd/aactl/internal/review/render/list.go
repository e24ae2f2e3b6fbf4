package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// Table lays out a list page by page, so that no list is ever held whole.
type Table struct {
	Style Style
	// States adds a column for the state.
	States bool

	agentWidth int
}

// Page returns the rows of some proposals, under a heading if they are the first or need wider columns.
func (t *Table) Page(page []api.Proposal, now time.Time) []string {
	var rows []string
	before := t.agentWidth
	for _, p := range page {
		t.agentWidth = max(t.agentWidth, len("AGENT"), len(p.Agent))
	}
	if t.agentWidth != before {
		rows = append(rows, t.Style.paint(bold, t.head("ID", "KIND", "STATE", "AGENT", "LEFT")+"TITLE"))
	}
	for _, p := range page {
		left := "-"
		if ticking(p) {
			left = span(p.ExpiresAt.Sub(now))
		}
		rows = append(rows, t.Style.Hang(t.head(p.ID, string(p.Kind), string(p.State), p.Agent, left), p.Title)...)
	}
	return rows
}

func (t *Table) head(id, kind, state, agent, left string) string {
	head := fmt.Sprintf("%-16s  %-10s  ", id, kind)
	if t.States {
		head += fmt.Sprintf("%-9s  ", state)
	}
	return escape.Line(head + fmt.Sprintf("%-*s  %-6s  ", t.agentWidth, agent, left))
}

// Agents returns a table of agents.
func (s Style) Agents(agents []api.Agent, zone *time.Location) []string {
	const format = "%-*s  %-10v  %-11s  %s"
	width := len("NAME")
	for _, a := range agents {
		width = max(width, len(a.Name))
	}
	rows := []string{s.paint(bold, fmt.Sprintf(format, width, "NAME", "UID", "MODE", "ADDED"))}
	for _, a := range agents {
		mode := api.ModeIsolated
		if a.Cooperative {
			mode = api.ModeCooperative
		}
		rows = append(rows, escape.Line(fmt.Sprintf(format, width, a.Name, a.UID, mode, a.CreatedAt.In(zone).Format(time.DateTime))))
	}
	return rows
}

// Event returns one record of the log. What others wrote is quoted, and comes last.
func (s Style) Event(e gate.Event, zone *time.Location) []string {
	facts := []string{fmt.Sprintf("by %s (UID %d)", e.Role, e.UID)}
	add := func(name, value string) {
		if value != "" {
			facts = append(facts, name+" "+value)
		}
	}
	add("via", e.Via)
	add("agent", e.Agent)
	add(string(e.Kind), e.ProposalID)
	add("digest", e.Digest[:min(len(e.Digest), 12)])
	if e.Cooperative {
		facts = append(facts, api.ModeCooperative)
	}
	if e.Type != gate.EventProposed && e.Type != gate.EventEdited {
		e.Title = "" // It was given when it was set.
	}
	for _, text := range []string{e.Title, e.Detail} {
		if text != "" {
			facts = append(facts, quote(text))
		}
	}
	head := fmt.Sprintf("%s  %-13s  ", e.Time.In(zone).Format(time.DateTime), e.Type)
	return s.Hang(escape.Line(head), strings.Join(facts, ", "))
}

// Status returns the daemon at a glance.
func (s Style) Status(st api.Status) []string {
	mode := s.field("Mode", st.Mode, green)
	if st.Mode == api.ModeCooperative {
		mode = s.field("Mode", cooperative, yellow)
	}
	return slices.Concat(
		s.Field("Daemon", "running, version "+st.Version),
		mode,
		s.Field("Owner", fmt.Sprintf("UID %d", st.Owner)),
		s.Field("Agents", strconv.Itoa(st.Agents)),
		s.Field("Pending", strconv.Itoa(st.Pending)),
		s.Field("Unknown", strconv.Itoa(st.Unknown)),
		s.Field("Exports", st.Exports),
		s.Field("Log", Count(int(st.Head.Seq), "event")),
		s.Field("Head", st.Head.Hash),
	)
}

// Unknown points to outcomes that wait for the owner, if there are any.
func (s Style) Unknown(n int) []string {
	if n == 0 {
		return nil
	}
	return s.field("Warning", Count(n, "unknown outcome")+" to settle; see `aactl list --state unknown`", yellow)
}
