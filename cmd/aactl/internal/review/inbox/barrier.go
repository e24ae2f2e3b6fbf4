package inbox

import (
	"time"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"

	"agentapprovals/cmd/aactl/internal/review/barrier"
)

const (
	// keyGap is longer than a frame, and than the gap between the keys of a paste or of a key held down.
	keyGap = 100 * time.Millisecond
	// silentTimeout is the wait for a terminal that has never answered, and slowTimeout for one that has.
	silentTimeout = 400 * time.Millisecond
	slowTimeout   = 10 * time.Second
)

// inputBarrier runs package barrier's query inside the event loop, which owns the terminal's input.
// It waits for a pause in the keys, sends the query, and is passed when the answer comes.
type inputBarrier struct {
	// then runs when the barrier is passed. It is nil while the barrier is down.
	then func() tea.Cmd
	// generation tells this barrier's timers from those of an earlier one.
	generation int
	sent       bool
	unanswered int
	// answers is whether this terminal has ever answered.
	answers bool
}

// The timers of a barrier. Each carries its generation.
type (
	keysPaused    int
	answerOverdue int
)

func (b *inputBarrier) raise(then func() tea.Cmd) tea.Cmd {
	b.drop()
	b.then = then
	return after(keyGap, keysPaused(b.generation))
}

func (b *inputBarrier) drop() { b.then, b.sent, b.generation = nil, false, b.generation+1 }

func (b *inputBarrier) up() bool { return b.then != nil }

func (b *inputBarrier) update(msg tea.Msg) tea.Cmd {
	switch msg {
	case keysPaused(b.generation):
		b.sent, b.unanswered = true, b.unanswered+1
		timeout := silentTimeout
		if b.answers {
			timeout = slowTimeout
		}
		return tea.Batch(tea.Raw(barrier.Query), after(timeout, answerOverdue(b.generation)))
	case uv.UnknownCsiEvent(barrier.Report):
		b.answers, b.unanswered = true, max(b.unanswered-1, 0)
		if b.sent && b.unanswered == 0 {
			return b.pass()
		}
	case answerOverdue(b.generation):
		if !b.answers {
			return b.pass()
		}
		b.unanswered = 0 // An answer was lost, so ask again.
		return b.raise(b.then)
	}
	return nil
}

func (b *inputBarrier) pass() tea.Cmd {
	then := b.then
	b.drop()
	return then()
}

func after(d time.Duration, msg tea.Msg) tea.Cmd {
	return tea.Tick(d, func(time.Time) tea.Msg { return msg })
}
