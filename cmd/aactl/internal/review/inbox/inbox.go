// Package inbox is the full-screen view of all that waits for the owner.
//
// It is built so that a decision is about what the owner has read. Only a key moves the selection, and
// a proposal that is settled stays on screen, so a late key cannot act on the next one. A decision takes
// a key and a confirmation, each followed by an input barrier that no paste or burst of keys passes. It
// names the ID and digest of the page on which it was asked. All text from outside reaches the screen
// through package render.
package inbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"agentapprovals/cmd/aactl/internal/review/barrier"
	"agentapprovals/cmd/aactl/internal/review/prompt"
	"agentapprovals/cmd/aactl/internal/review/render"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
)

// model is the whole state of the screen.
type model struct {
	ctx    context.Context
	client *apiclient.Reviewer
	style  render.Style
	height int
	// send passes a message to the event loop from another goroutine.
	send func(tea.Msg)

	snapshot
	// offline is why nothing can be decided, or nil.
	offline error
	// selected is the proposal under the cursor. It stays in entries until the cursor leaves it.
	selected api.Proposal
	// selectedRank is the rank that it had when the cursor came to it.
	selectedRank int
	// first is the entry at the top of the list.
	first int
	// page is nil until the selected proposal has been read. loads numbers those readings.
	page  *page
	loads int
	// cancelLoad cancels what is being fetched for the selected proposal.
	cancelLoad context.CancelFunc

	overlay  overlay
	mode     mode
	barrier  inputBarrier
	question question
	text     string
	notice   notice

	// sending holds the proposals with a request under way, and awaited the approvals with no outcome yet.
	sending, awaited map[string]bool
	drafts           map[string]prompt.Draft
	// record is what was decided, to be left on the terminal.
	record []string
}

// notice is the line above the keys.
type notice struct {
	tone render.Tone
	text string
}

type tick struct{}

// Run shows the inbox until the owner leaves it, opening on start unless that is the zero Proposal.
// It returns what was decided and where unapproved edits are kept, as text that is not yet escaped.
func Run(ctx context.Context, client *apiclient.Reviewer, keys, screen *os.File, style render.Style, start api.Proposal) ([]string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &model{
		ctx: ctx, client: client, style: style, selected: entry(start), selectedRank: rank(start), mode: discarding, cancelLoad: func() {},
		offline: errors.New("connecting"), sending: map[string]bool{}, awaited: map[string]bool{}, drafts: map[string]prompt.Draft{},
	}
	program := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(keys), tea.WithOutput(screen))
	m.send = program.Send
	go follow(ctx, client, m.send)
	_, err := program.Run()
	// The rest of a paste, or a late report, is not for the shell.
	_ = barrier.Flush(int(keys.Fd()))
	for id := range m.sending {
		m.record = append(m.record, fmt.Sprintf("%s: no answer yet; `aactl log %[1]s` shows what was decided", id))
	}
	for id := range m.awaited {
		m.record = append(m.record, fmt.Sprintf("%s is approved, with no outcome yet; `aactl output %[1]s --follow` follows it", id))
	}
	for id, draft := range m.drafts {
		if draft.Changed() {
			m.record = append(m.record, id+": your edit is kept in "+draft.Path)
		} else {
			draft.Remove()
		}
	}
	if err != nil && !errors.Is(err, tea.ErrInterrupted) {
		return m.record, fmt.Errorf("cannot run the inbox: %w", err)
	}
	return m.record, nil
}

func (m *model) Init() tea.Cmd { return tea.Batch(m.discardInput(), after(time.Second, tick{})) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	cmd := m.update(msg)
	if m.mode == typingReason {
		m.page.reason = m.text
	}
	if m.page != nil {
		m.page.observe(m.room(), m.mode != helping && m.overlay == nil)
	}
	at, rows := max(m.index(), 0), m.listRows()
	m.first = max(min(m.first, at, len(m.entries)-rows), at-rows+1, 0)
	return m, cmd
}

func (m *model) update(msg tea.Msg) tea.Cmd {
	if m.overlay != nil {
		if cmd, handled := m.overlay.update(msg); handled {
			return cmd
		}
	}
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		return m.press(msg)
	case tea.PasteMsg:
		return m.paste(msg.Content)
	case tea.WindowSizeMsg:
		m.style.Width, m.height = msg.Width, msg.Height
		if m.page != nil {
			m.page.layOut(m.style)
		}
		if m.mode == asking || m.room() == 0 {
			return m.dismissQuestion()
		}
	case tick:
		return after(time.Second, tick{})
	case snapshot:
		return m.applySnapshot(msg)
	case outage:
		m.offline = msg.err
		return m.dismissQuestion()
	case loaded:
		return m.show(msg)
	case progressed:
		if m.page != nil && msg.load == m.loads {
			m.page.addProgress(m.style, msg.Progress, m.room())
		}
	case driftChecked:
		if m.page != nil && msg.load == m.loads {
			m.page.drift = &msg.Drift
			m.page.layOutTail(m.style)
			if msg.Drifted && m.mode == asking {
				return m.dismissQuestion()
			}
		}
	case edited:
		return m.preview(msg)
	case reviewedUpstream:
		return m.reportUpstream(msg)
	case previewed:
		return m.showEdit(msg)
	case decided:
		return m.report(msg)
	case finished:
		m.reportOutcome(msg)
	default:
		return m.barrier.update(msg)
	}
	return nil
}

func (m *model) index() int {
	return slices.IndexFunc(m.entries, func(p api.Proposal) bool { return p.ID == m.selected.ID })
}

// applySnapshot takes in a new list, and keeps the selected proposal on its row.
func (m *model) applySnapshot(n snapshot) tea.Cmd {
	was := max(m.index(), 0)
	m.snapshot, m.offline = n, nil
	if m.selected.ID == "" {
		return m.move(0)
	}
	if i := m.index(); i >= 0 && rank(m.entries[i]) != m.selectedRank {
		m.entries = slices.Delete(m.entries, i, i+1)
	}
	if m.index() < 0 {
		m.entries = slices.Insert(m.entries, min(was, len(m.entries)), m.selected)
	}
	m.first += m.index() - was
	if n.touched == nil || n.touched[m.selected.ID] {
		return m.load()
	}
	return nil
}

// move selects the proposal that is step rows away, round the ends of the list.
func (m *model) move(step int) tea.Cmd {
	n := len(m.entries)
	if n == 0 {
		return nil
	}
	from, next := m.selected, m.entries[((max(m.index(), 0)+step)%n+n)%n]
	if rank(from) == 0 {
		m.entries = slices.DeleteFunc(m.entries, func(p api.Proposal) bool { return p.ID == from.ID })
	} else if next.ID == from.ID {
		return nil
	}
	m.cancelLoad()
	m.selected, m.page, m.loads = api.Proposal{}, nil, m.loads+1
	if m.notice.tone != render.Bad {
		m.notice = notice{}
	}
	if next.ID == from.ID {
		return m.move(0)
	}
	m.selected, m.selectedRank = next, rank(next)
	return m.load()
}
