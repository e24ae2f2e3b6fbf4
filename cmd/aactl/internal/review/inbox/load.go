package inbox

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"agentapprovals/cmd/aactl/internal/review/render"
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// loaded brings a proposal and its history together, so that neither moves the other on screen.
type loaded struct {
	load    int
	review  api.Review
	history api.History
	err     error
}

type drifted struct {
	load int
	api.Drift
}

// load reads the selected proposal, and makes every earlier answer stale.
func (m *model) load() tea.Cmd {
	m.leave()
	m.loads++
	ctx, cancel := context.WithTimeout(m.ctx, patience)
	m.leave = cancel
	client, id, l := m.client, m.selected.ID, loaded{load: m.loads}
	return func() tea.Msg {
		if l.review, l.err = client.Review(ctx, id); l.err == nil {
			l.history, l.err = client.History(ctx, id)
		}
		return l
	}
}

func (m *model) show(l loaded) tea.Cmd {
	if l.load != m.loads {
		return nil
	}
	if l.err != nil {
		if m.offline == nil {
			m.notice = notice{render.Warn, "Cannot read " + m.selected.ID + ": " + l.err.Error()}
		}
		return nil
	}
	r, old := l.review, m.page
	m.selected = entry(r.Proposal)
	if i := m.index(); i >= 0 {
		m.entries[i] = m.selected
	}
	var withdrawn tea.Cmd
	if old == nil || old.stored.Digest != r.Digest || old.stored.State != r.State {
		m.page = &page{stored: r, shown: r, history: l.history}
		m.page.layOut(m.style)
		if old != nil {
			withdrawn = m.withdraw()
		}
	}
	if !m.page.driftable() || m.page.drift != nil && m.page.drift.Message == "" {
		return withdrawn
	}
	m.leave()
	ctx, cancel := context.WithTimeout(m.ctx, patience)
	m.leave = cancel
	client := m.client
	// The delay spares the upstream a call for each plan that the cursor only passes.
	return tea.Batch(withdrawn, tea.Tick(lull, func(time.Time) tea.Msg {
		drift, err := client.Drift(ctx, r.ID)
		if ctx.Err() != nil {
			drift.Message = "the upstream did not answer"
		} else if err != nil {
			drift.Message = gate.Refusal(err).Message
		}
		return drifted{l.load, drift}
	}))
}
