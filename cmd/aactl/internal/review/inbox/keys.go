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
	// deaf drops keys until they stop coming.
	deaf
	// asking shows the question once its fence is passed.
	asking
	// reasoning takes the reason for a rejection.
	reasoning
	// holding has a key that acts unless another follows at once.
	holding
	searching
	helping
)

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	switch {
	case key.Code == tea.KeyF3: // A cursor report from the first row also reads as this key.
		return m.fence.update(key)
	case name == "ctrl+c":
		return tea.Quit
	}
	switch m.mode {
	case deaf:
		if name == "q" && m.notice.text == "" {
			return tea.Quit
		}
		return m.hush()
	case holding:
		return m.burst()
	case asking:
		return m.answer(name)
	case reasoning, searching:
		return m.write(key)
	case helping:
		m.mode = reading
		return nil
	default:
		return m.command(name)
	}
}

// hush drops keys until there is a lull.
func (m *model) hush() tea.Cmd {
	m.mode = deaf
	return m.fence.raise(func() tea.Cmd {
		m.mode = reading
		return nil
	})
}

func (m *model) burst() tea.Cmd {
	m.notice = notice{render.Warn, "Keys came in a burst, so nothing was decided."}
	return m.hush()
}

// hold runs act unless the key for it turns out to be part of a burst.
func (m *model) hold(act func() tea.Cmd) tea.Cmd {
	m.mode = holding
	return m.fence.raise(func() tea.Cmd {
		m.mode = reading
		return act()
	})
}

// withdraw takes back a question whose ground has changed.
func (m *model) withdraw() tea.Cmd {
	if m.mode != asking && m.mode != reasoning && m.mode != holding {
		return nil
	}
	m.notice = notice{render.Warn, "That changed while you were answering, so nothing was decided."}
	return m.hush()
}

func (m *model) paste(text string) tea.Cmd {
	if m.mode == reasoning || m.mode == searching {
		m.add(strings.Join(strings.Fields(text), " "))
		return nil
	}
	m.notice = notice{render.Warn, "Pasted text is ignored."}
	return m.hush()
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
		m.fence.drop()
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(m.text)
		m.text = m.text[:len(m.text)-size]
	case "ctrl+u":
		m.text = ""
	case "enter":
		if m.mode == searching {
			m.search()
		} else if !m.fence.up() {
			return m.hold(m.reject)
		}
	default:
		m.add(key.Text)
	}
	if m.fence.up() {
		return m.fence.raise(m.fence.then)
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
	case "tab", "right", "J":
		return m.move(1)
	case "shift+tab", "left", "K":
		return m.move(-1)
	case "]":
		return m.move(max(min(leap, len(m.entries)-1-m.index()), 1))
	case "[":
		return m.move(-max(min(leap, m.index()), 1))
	case "enter":
		if !waits(m.selected.State) {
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
		p.top = p.end - min(room, p.end)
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
	// Bad news stays until Esc.
	if p.top != top && m.notice.tone != render.Bad {
		m.notice = notice{}
	}
	return nil
}
