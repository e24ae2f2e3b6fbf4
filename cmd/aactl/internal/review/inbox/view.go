package inbox

import (
	"fmt"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"agentapprovals/cmd/aactl/internal/review/render"
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

const (
	minWidth, minHeight = 40, 12
	// chrome is the rows of the heading, the rule, the notice and the keys.
	chrome = 4
	// leap is how far [ and ] move in the list.
	leap = 25
)

const help = `Tab, Right, J      next proposal         ]   25 further
Shift-Tab, Left, K previous proposal     [   25 back
Down, Up, j, k     scroll by a line
Space, b           scroll by a page      g G start, end
/  n  N            search, next, previous

a  approve, once the end has been on screen; y confirms
c  choose the answer to a question; y confirms
r  reject, with a reason for the agent
e  edit in $EDITOR, then read and approve your version
R  reconcile an unknown outcome          X   abandon it

q  quit`

// listRows depends on the terminal alone, so that no arrival moves the page.
func (m *model) listRows() int { return min(max(m.height/6, 1), 8) }

// room is the rows that the page has: none on a terminal too small to read it on.
func (m *model) room() int {
	if m.style.Width < minWidth || m.height < minHeight {
		return 0
	}
	room := m.height - chrome - m.listRows()
	if m.page != nil && m.page.driftable() {
		room--
	}
	return room
}

func (m *model) View() tea.View {
	v := tea.NewView(strings.Join(m.rows(), "\n"))
	v.AltScreen = true
	return v
}

func (m *model) rows() []string {
	s := m.style
	if m.room() == 0 {
		return []string{s.Row(render.Warn, "Too small"), s.Row(render.Plain, fmt.Sprintf("Needs %dx%d", minWidth, minHeight)), s.Row(render.Quiet, "q quit")}
	}
	rows, now := make([]string, 1+m.listRows(), m.height), time.Now()
	rows[0] = s.Row(render.Bar, m.heading())
	for i := range min(m.listRows(), len(m.entries)-m.first) {
		p := m.entries[m.first+i]
		rows[1+i] = s.Entry(p, p.ID == m.selected.ID, now)
	}
	rows = append(rows, m.body()...)
	rows = append(rows, make([]string, m.height-len(rows))...)
	line, keys := m.footer()
	rows[m.height-2], rows[m.height-1] = s.Row(line.tone, line.text), s.Row(render.Bar, " "+keys)
	return rows
}

func (m *model) heading() string {
	if m.status.Mode == "" {
		return " Inbox"
	}
	text := fmt.Sprintf(" Inbox   %d pending", m.status.Pending)
	if m.status.Unknown > 0 {
		text += fmt.Sprintf("   %d UNKNOWN", m.status.Unknown)
	}
	text += "   " + m.status.Mode
	if len(m.entries) > m.listRows() {
		text += fmt.Sprintf("   at %d of %d", m.index()+1, len(m.entries))
	}
	return text
}

func (m *model) body() []string {
	s, p := m.style, m.page
	switch {
	case m.mode == helping:
		rows := []string{s.Rule("Keys", "")}
		for line := range strings.SplitSeq(help, "\n") {
			rows = append(rows, s.Row(render.Plain, "  "+line))
		}
		return rows[:min(len(rows), m.room()+1)]
	case m.selected.ID == "" && m.offline == nil:
		return []string{s.Rule("Nothing is waiting", ""), "", s.Row(render.Quiet, "  Proposals appear here as they arrive.")}
	case p == nil:
		return []string{s.Rule("Loading", "")}
	}
	name := fmt.Sprintf("%s  digest %.12s", p.stored.ID, p.shown.Digest)
	if p.refused != nil {
		name = p.stored.ID + "  your edit is refused"
	} else if p.edit != nil {
		name += "  your edit"
	}
	rows := []string{s.Rule(name, fmt.Sprintf("%d-%d of %d", p.top+1, min(p.top+m.room(), len(p.rows)), len(p.rows)))}
	if p.driftable() {
		tone, text := render.Quiet, "asking the upstream"
		if p.drift != nil {
			tone, text = render.Verdict(*p.drift)
		}
		rows = append(rows, s.Row(tone, "Drift:    "+text))
	}
	return append(rows, p.view(m.room())...)
}

// footer returns the line that says what is going on, and the keys that work now.
func (m *model) footer() (notice, string) {
	switch {
	case m.offline != nil && m.status.Mode == "":
		return notice{render.Quiet, m.offline.Error()}, "q quit"
	case m.mode == searching:
		return m.input("/"), "Enter search  Esc cancel"
	case m.offline != nil:
		return notice{render.Bad, "Offline, reconnecting; nothing can be decided: " + m.offline.Error()}, "q quit"
	case m.mode == helping:
		return notice{}, "Any key goes back"
	case m.mode == holding, m.mode == deaf, m.mode == asking && m.fence.up():
		return m.notice, ""
	case m.mode == asking:
		return m.asked()
	case m.mode == reasoning && m.fence.up():
		return m.input("Reason: "), "Esc cancel"
	case m.mode == reasoning && m.notice.text != "":
		return m.input("Reason: "), m.notice.text
	case m.mode == reasoning:
		return m.input("Reason: "), "Enter reject " + m.selected.ID + "  Esc cancel"
	}
	line, keys := m.standing()
	if m.notice.text != "" {
		line = m.notice
	}
	return line, keys + "Tab next  / search  ? keys  q quit"
}

// standing says where the selected proposal stands, and which decisions it takes.
func (m *model) standing() (line notice, keys string) {
	p := m.page
	switch state := m.selected.State; {
	case p == nil:
		return line, ""
	case m.sending[p.stored.ID] || state == gate.Running:
		return notice{render.Warn, "Waiting for the outcome; you can go on to the next."}, ""
	case state == gate.Unknown:
		return notice{render.Bad, "Whether this took effect is not known."}, "R reconcile  X abandon  "
	case state != gate.Pending:
		return notice{render.Warn, p.stored.ID + " is " + string(state)}, ""
	case p.refused != nil:
		return notice{render.Warn, "Your edit is kept. Esc shows the agent's version."}, "e edit again  r reject  "
	case !p.endShown():
		line, keys = notice{render.Quiet, "More below. Approval is offered at the end."}, "Space more  "
	case p.stored.Options != nil:
		keys = "c choose  "
	case p.edit != nil:
		line, keys = notice{render.Warn, "This is your edit. Esc shows the agent's version."}, "a approve edit  "
	default:
		keys = "a approve  "
	}
	if keys += "r reject  "; editable(p.stored) {
		keys += "e edit  "
	}
	return line, keys
}

func (m *model) asked() (notice, string) {
	const keys = "y yes  any other key: no"
	r, q := m.page.shown, m.question
	text := fmt.Sprintf("Approve %s, digest %.12s?", r.ID, r.Digest)
	switch {
	case r.Options != nil:
		o := r.Options[q.option]
		return notice{render.Loud, fmt.Sprintf("Option %d of %d, %s: %s", q.option+1, len(r.Options), o.ID, o.Label)},
			"y choose this  Tab next option  Esc cancel"
	case q.verb == api.Reconcile:
		text = "Reconcile " + r.ID + ", if its effect stands as approved?"
	case q.verb == api.Abandon:
		text = "Abandon " + r.ID + " for good?"
	case r.Kind == api.KindPlan:
		text += " The call is made at once."
	}
	return notice{render.Loud, text}, keys
}

// input shows as much of the end of the line being typed as fits.
func (m *model) input(label string) notice {
	text := []rune(m.text)
	text = text[max(len(text)-m.style.Width, 0):]
	for len(text) > 0 && !strings.HasSuffix(render.Style{Width: m.style.Width}.Row(render.Plain, label+string(text)+"_"), "_") {
		text = text[1:]
	}
	return notice{render.Loud, label + string(text) + "_"}
}
