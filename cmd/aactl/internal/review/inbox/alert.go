package inbox

import (
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

const (
	// A terminal keeps a stack of window titles.
	pushTitle, popTitle = "\x1b[22;2t", "\x1b[23;2t"
	// bellGap is the least time between two bells, unless the owner has decided something in between.
	bellGap = time.Minute
)

// ring rings the bell if a proposal has arrived in the list and still waits, which one that a grant approved does not.
func (m *model) ring() tea.Cmd {
	waits := func(p api.Proposal) bool { return m.arrived[p.ID] && p.State == gate.Pending }
	if time.Since(m.rung) < bellGap || !slices.ContainsFunc(m.entries, waits) {
		return nil
	}
	m.rung = time.Now()
	return tea.Raw("\a")
}

// windowTitle holds nothing that an agent wrote.
func (m *model) windowTitle() string {
	if n := m.count(undecided); n > 0 {
		return fmt.Sprintf("(%d) aactl inbox", n)
	}
	return "aactl inbox"
}
