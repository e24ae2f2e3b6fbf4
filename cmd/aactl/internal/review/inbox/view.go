package inbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"agentapprovals/cmd/aactl/internal/review/render"
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

const (
	minWidth, minHeight = 40, 12
	// frameRows is the rows of the heading, the rule, the notice and the keys.
	frameRows = 4
	// listJump is how far [ and ] move in the list.
	listJump = 25
)

const help = `Tab, Right, J      next proposal         ]   25 further
Shift-Tab, Left, K previous proposal     [   25 back
Down, Up, j, k     scroll by a line
Space, b           scroll by a page      g G start, end
/  n  N            search, next, previous
f                  show or hide unchanged lines and details

a  approve, once the change and the end have been on screen
c  choose the answer to a question       y   confirms each
r  reject, with a reason for the agent   U   renew what expired
e  edit in $EDITOR, then read and approve your version
E  export an approved document           V   revoke an approval
C  cancel a running plan
R  reconcile an unknown outcome          X   abandon it
A  F  say that it applied, or failed, if it cannot be read back
u  review the tools that an upstream has changed    q   quit`

// listRows depends on the terminal alone, so that no arrival moves the page.
func (m *model) listRows() int { return min(max(m.height/6, 1), 8) }

// room is the rows that the page has: none on a terminal too small to read it on.
func (m *model) room() int {
	if m.style.Width < minWidth || m.height < minHeight {
		return 0
	}
	room := m.height - frameRows - m.listRows() - len(m.warnings()) - len(m.grantRows())
	if m.page != nil && m.page.canDrift() {
		room--
	}
	return room
}

// warnings returns a row for each of the daemon's first warnings.
func (m *model) warnings() (rows []string) {
	all := m.status.Warnings
	most := min(len(all), max(m.height/12, 1))
	for i, w := range all[:most] {
		label := " Warning: "
		if i == most-1 && len(all) > most {
			label = fmt.Sprintf(" Warning (%d more in `aactl status`): ", len(all)-most)
		}
		rows = append(rows, m.style.Row(render.Loud, label+w.Message))
	}
	return rows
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
	if m.overlay != nil {
		return m.overlay.rows()
	}
	rows, now := make([]string, 1+m.listRows(), m.height), time.Now()
	rows[0] = s.Row(render.Bar, m.heading())
	for i := range min(m.listRows(), len(m.entries)-m.first) {
		p := m.entries[m.first+i]
		rows[1+i] = s.Entry(p, m.entries, p.ID == m.selected.ID, now)
	}
	rows = slices.Concat(rows, m.warnings(), m.grantRows(), m.body())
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
	var running, queued int
	for _, p := range m.entries { // The status can still count a plan whose outcome is already in the log.
		if p.State == gate.Running {
			running++
		} else if p.Queued {
			queued++
		}
	}
	if running+queued > 0 {
		text += fmt.Sprintf("   %d running, %d queued", running, queued)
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
		return m.emptyBody()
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
	if p.canDrift() {
		tone, text := render.Quiet, "asking the upstream"
		if p.drift != nil {
			tone, text = render.DriftText(*p.drift)
		}
		rows = append(rows, s.Row(tone, "Drift:    "+text))
	}
	return append(rows, p.view(m.room())...)
}

// emptyBody has the room to show in full what the upstreams need.
func (m *model) emptyBody() []string {
	s := m.style
	var rows []string
	for _, w := range m.status.Warnings {
		if w.Upstream != "" {
			rows = slices.Concat(rows, []string{""}, s.Hang("  ", w.Message))
		}
	}
	if rows == nil {
		return []string{s.Rule("Nothing is waiting", ""), "", s.Row(render.Quiet, "  Proposals appear here as they arrive.")}
	}
	return append([]string{s.Rule("An upstream waits for you", "")}, rows[:min(len(rows), m.room())]...)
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
	case m.mode == delaying, m.mode == discarding, m.mode == asking && m.barrier.up():
		return m.notice, ""
	case m.mode == asking:
		return m.asked()
	case m.mode == typingReason && m.barrier.up():
		return m.input("Reason: "), "Esc cancel"
	case m.mode == typingReason && m.notice.text != "":
		return m.input("Reason: "), m.notice.text
	case m.mode == typingReason:
		return m.input("Reason: "), "Enter reject " + m.selected.ID + "  Esc cancel"
	}
	line, keys := m.stateLine()
	if m.notice.text != "" {
		line = m.notice
	}
	if name := m.changedUpstream(); name != "" {
		keys += "u review " + name + "  "
	}
	return line, keys + "Tab next  / search  ? keys  q quit"
}

// stateLine says where the selected proposal stands, and which decisions it takes.
func (m *model) stateLine() (line notice, keys string) {
	p := m.page
	switch state := m.selected.State; {
	case p == nil:
		return line, ""
	case m.sending[p.stored.ID] || state != p.stored.State:
		return notice{render.Warn, "Waiting for the daemon; you can go on to the next."}, ""
	case state != gate.Pending:
		for _, a := range actions {
			if p.stored.Can(a.verb) {
				keys += a.key + " " + a.label + "  "
			}
		}
		return p.state(), keys
	case p.refused != nil:
		return notice{render.Warn, "Your edit is kept. Esc shows the agent's version."}, "e edit again  r reject  "
	case p.unreadable:
		line = notice{render.Bad, "This cannot be shown, so it cannot be approved."}
	case !p.endShown():
		line, keys = notice{render.Quiet, "More below. Approval is offered at the end."}, "Space more  "
	case len(p.unseen) > 0:
		line = notice{render.Quiet, "Some of the change has not been on screen. Press a to go to it."}
	case p.stored.Can(gate.VerbChoose):
		keys = "c choose  "
	case p.edit != nil:
		line, keys = notice{render.Warn, "This is your edit. Esc shows the agent's version."}, "a approve edit  "
	default:
		keys = "a approve  "
	}
	if keys += "r reject  "; p.stored.Can(gate.VerbEdit) {
		keys += "e edit  "
	}
	return line, keys
}

// state describes a proposal that is no longer pending.
func (p *page) state() notice {
	switch r := p.stored; {
	case r.State == gate.Running && p.output.Text != "":
		return notice{render.Warn, "Waiting for the outcome: " + render.LastLine(p.output.Text)}
	case r.State == gate.Running:
		return notice{render.Warn, "Waiting for the outcome; you can go on to the next."}
	case r.Queued:
		return notice{render.Warn, "Queued, and waiting for " + cmp.Or(p.waitingFor, "its turn")}
	case r.State == gate.Unknown:
		return notice{render.Bad, "Whether this took effect is not known."}
	case r.Can(api.Export):
		return notice{render.Warn, r.ID + " is approved, and not yet exported; " + render.Left(r.Proposal, time.Now())}
	default:
		return notice{render.Warn, r.ID + " is " + string(r.State)}
	}
}

func (m *model) asked() (notice, string) {
	const keys = "y yes  any other key: no"
	r, q := m.page.shown, m.question
	text := fmt.Sprintf("Approve %s, digest %.12s?", r.ID, r.Digest)
	switch {
	case m.choosing():
		o := r.Options[q.option]
		return notice{render.Loud, fmt.Sprintf("Option %d of %d, %s: %s", q.option+1, len(r.Options), o.ID, o.Label)},
			"y choose this  Tab next option  Esc cancel"
	case q.question != "":
		text = fmt.Sprintf(q.question, r.ID)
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
