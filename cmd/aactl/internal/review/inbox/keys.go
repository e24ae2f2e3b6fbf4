package inbox

import (
	"fmt"
	"regexp"
	"strings"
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
	helping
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
		return m.answer(name)
	case typingReason, searching:
		return m.write(key)
	case helping:
		m.mode = reading
		return nil
	default:
		return m.command(name)
	}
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

func (m *model) add(text string) {
	if m.notice = (notice{}); len(m.text)+len(text) > gate.MaxReasonBytes {
		m.notice = notice{render.Warn, fmt.Sprintf("That does not fit: the limit is %d bytes.", gate.MaxReasonBytes)}
		return
	}
	m.text += strings.ToValidUTF8(text, "\uFFFD")
}

// write edits the line of a reason or a search.
func (m *model) write(key tea.KeyPressMsg) tea.Cmd {
	switch key.String() {
	case "esc":
		m.mode, m.notice = reading, notice{}
		m.barrier.drop()
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(m.text)
		m.text = m.text[:len(m.text)-size]
	case "ctrl+u":
		m.text = ""
	case "enter":
		if m.mode == searching {
			m.search()
		} else if !m.barrier.up() {
			return m.afterPause(m.reject)
		}
	default:
		m.add(key.Text)
	}
	if m.barrier.up() {
		return m.barrier.raise(m.barrier.then)
	}
	return nil
}

func (m *model) search() {
	m.mode, m.page.pattern = reading, nil
	if m.text != "" {
		m.page.pattern, m.page.match = regexp.MustCompile("(?i)"+regexp.QuoteMeta(m.text)), m.page.top-1
		m.seek(1)
	}
}

func (m *model) seek(step int) {
	if m.page.pattern == nil {
		return
	}
	m.notice = notice{render.Warn, "No match."}
	if nth, of := m.page.seek(step, m.room()); of > 0 {
		m.notice = notice{render.Plain, fmt.Sprintf("Match %d of %d: n next, N previous.", nth, of)}
	}
}

func (m *model) command(name string) tea.Cmd {
	switch name {
	case "q":
		return tea.Quit
	case "?":
		m.mode = helping
	case "u":
		return m.reviewUpstream()
	case "m":
		return m.offerGrant()
	case "M":
		return m.showGrants()
	case "tab", "right", "J":
		return m.move(1)
	case "shift+tab", "left", "K":
		return m.move(-1)
	case "]":
		return m.move(max(min(listJump, len(m.entries)-1-m.index()), 1))
	case "[":
		return m.move(-max(min(listJump, m.index()), 1))
	case "enter":
		if m.selected.State != gate.Pending && m.selected.State != gate.Unknown {
			return m.move(1)
		}
	}
	p, room := m.page, m.room()
	if p == nil || room == 0 {
		return nil
	}
	top := p.top
	switch name {
	case "down", "j", "enter":
		p.top++
	case "up", "k":
		p.top--
	case "space", "pgdown", "ctrl+f":
		p.top += room - 1
	case "b", "pgup", "ctrl+b":
		p.top -= room - 1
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
	case "n":
		m.seek(1)
		return nil
	case "N":
		m.seek(-1)
		return nil
	case "esc":
		m.notice, p.pattern = notice{}, nil
		if p.draft != "" {
			m.page = nil
			return m.load()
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
