package inbox

import (
	"strings"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"agentapprovals/cmd/aactl/internal/review/render"
	"agentapprovals/gate"
)

// mode is what a key means.
type mode int

const (
	reading mode = iota
	// discarding drops keys until they stop coming.
	discarding
	// asking shows the question once its barrier is passed.
	asking
	// typingReason takes the reason for a rejection.
	typingReason
	// delaying holds back a key, which acts unless another follows at once.
	delaying
	searching
)

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	if name == "ctrl+c" {
		return tea.Quit
	}
	switch m.mode {
	case discarding:
		if name == "q" && m.notice.text == "" {
			return tea.Quit
		}
		return m.discardInput()
	case delaying:
		return m.rejectBurst()
	case asking:
		return m.answer(key)
	case typingReason, searching:
		return m.write(key)
	}
	if hint := layoutHint(key); hint != "" {
		m.notice = notice{render.Warn, hint}
		return nil
	}
	if m.notice.text == switchLayout {
		m.notice = notice{}
	}
	return m.command(name)
}

const switchLayout = "Switch to a Latin keyboard layout."

// layoutHint returns advice if the key is a letter that no command can have. A terminal sends only
// the letter, so the key's place on the keyboard is not known.
func layoutHint(key tea.KeyPressMsg) string {
	if r, _ := utf8.DecodeRuneInString(key.Text); unicode.In(r, unicode.Letter, unicode.Mark) && !unicode.Is(unicode.Latin, r) {
		return switchLayout
	}
	return ""
}

// discardInput drops keys until they pause.
func (m *model) discardInput() tea.Cmd {
	m.mode = discarding
	return m.barrier.raise(func() tea.Cmd {
		m.mode = reading
		return nil
	})
}

func (m *model) rejectBurst() tea.Cmd {
	m.notice = notice{render.Warn, "Keys came in a burst, so nothing was decided."}
	return m.discardInput()
}

// afterPause runs act unless the key for it turns out to be part of a burst.
func (m *model) afterPause(act func() tea.Cmd) tea.Cmd {
	m.mode = delaying
	return m.barrier.raise(func() tea.Cmd {
		m.mode = reading
		return act()
	})
}

// dismissQuestion takes back a question when what it was about has changed.
func (m *model) dismissQuestion() tea.Cmd {
	if m.mode != asking && m.mode != typingReason && m.mode != delaying {
		return nil
	}
	m.notice = notice{render.Warn, "That changed while you were answering, so nothing was decided."}
	return m.discardInput()
}

func (m *model) paste(text string) tea.Cmd {
	if m.mode == typingReason || m.mode == searching {
		m.add(strings.Join(strings.Fields(text), " "))
		return nil
	}
	m.notice = notice{render.Warn, "Pasted text is ignored."}
	return m.discardInput()
}

// command acts on a key that is about the list or the inbox, and passes any other to the page.
func (m *model) command(name string) tea.Cmd {
	if name == "q" {
		return tea.Quit
	}
	if m.room() == 0 {
		return nil
	}
	switch name {
	case "?":
		m.overlay = &helpView{m: m}
		return nil
	case "u":
		return m.reviewUpstream()
	case "m":
		return m.offerGrant()
	case "M":
		return m.showGrants()
	case "p":
		return m.toggleFilter()
	case "d", "D":
		return m.dismiss(name == "D")
	case "w":
		if p, ok := m.following(missed); ok {
			return m.selectProposal(p)
		}
	case "tab", "right", "J":
		return m.move(1)
	case "shift+tab", "left", "K":
		return m.move(-1)
	case "]":
		return m.move(max(min(listJump, len(m.entries)-1-m.index()), 1))
	case "[":
		return m.move(-max(min(listJump, m.index()), 1))
	case "enter":
		if m.settled() {
			return m.advance()
		}
	case "esc":
		m.notice = notice{}
	}
	if m.page == nil {
		return nil
	}
	return m.pageCommand(name)
}

// jumps are the keys that move by what a review is made of. The brackets are vim's for paragraphs and sentences.
var jumps = map[string]struct {
	to   target
	step int
	none string
}{
	"n": {toChange, 1, "No further change."}, "N": {toChange, -1, "No earlier change."},
	"}": {toFile, 1, "No further file."}, "{": {toFile, -1, "No earlier file."},
	")": {toCommit, 1, "No further commit."}, "(": {toCommit, -1, "No earlier commit."},
}

func (m *model) pageCommand(name string) tea.Cmd {
	p, room := m.page, m.room()
	top := p.top
	if j, ok := jumps[name]; ok {
		switch {
		case j.to == toChange && p.pattern != nil:
			m.seek(j.step)
		case !p.jump(j.to, j.step, room):
			m.notice = notice{render.Plain, j.none}
		case m.notice.tone != render.Bad:
			m.notice = notice{}
		}
		return nil
	}
	switch name {
	case "down", "j", "enter":
		p.top++
	case "up", "k":
		p.top--
	case "space", "pgdown", "ctrl+f":
		p.top += max(room-1, 1)
	case "b", "pgup", "ctrl+b":
		p.top -= max(room-1, 1)
	case "ctrl+d":
		p.top += (room + 1) / 2
	case "ctrl+u":
		p.top -= (room + 1) / 2
	case "g", "home":
		p.top = 0
	case "G", "end":
		p.top = p.end - room
		if p.stored.State != gate.Pending {
			p.top = len(p.rows)
		}
	case "f":
		p.full = !p.full
		p.layOut(m.style)
		p.top = p.change - room/3
	case "/":
		m.mode, m.text, m.notice = searching, "", notice{}
	case "esc":
		if p.pattern = nil; p.draft != "" {
			return m.setEditAside()
		}
	default:
		return m.offer(name)
	}
	// An error stays until Esc.
	if p.top != top && m.notice.tone != render.Bad {
		m.notice = notice{}
	}
	return nil
}
