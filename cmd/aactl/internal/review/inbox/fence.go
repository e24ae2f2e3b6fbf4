package inbox

import (
	"time"

	tea "charm.land/bubbletea/v2"
)

const (
	// lull is longer than a frame, and than the gap between the keys of a paste or of a key held down.
	lull = 100 * time.Millisecond
	// mutePatience is the wait for a terminal that has never reported, and slowPatience for one that has.
	mutePatience = 400 * time.Millisecond
	slowPatience = 10 * time.Second
)

// fence tells a key that answers the screen from one that was already on its way.
//
// It waits for a lull and then asks the terminal where its cursor is. The report comes after all that
// we drew has been shown, and queues behind all that was typed or pasted until then.
type fence struct {
	// then runs when the fence is passed. It is nil while none is up.
	then func() tea.Cmd
	// turn tells this fence's timers from those of an earlier one.
	turn    int
	asked   bool
	owed    int
	reports bool
}

type (
	lulled  int
	overdue int
)

func (f *fence) raise(then func() tea.Cmd) tea.Cmd {
	f.drop()
	f.then = then
	return after(lull, lulled(f.turn))
}

func (f *fence) drop() { f.then, f.asked, f.turn = nil, false, f.turn+1 }

func (f *fence) up() bool { return f.then != nil }

func (f *fence) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case lulled:
		if int(msg) != f.turn {
			return nil
		}
		f.asked, f.owed = true, f.owed+1
		wait := mutePatience
		if f.reports {
			wait = slowPatience
		}
		return tea.Batch(tea.RequestCursorPosition, after(wait, overdue(f.turn)))
	// A report from columns 2 to 16 of the first row has the bytes of F3 with a modifier. It always
	// arrives as that key, and only sometimes as a position too, so the key is what counts there.
	case tea.KeyPressMsg:
		if msg.Code == tea.KeyF3 && msg.Mod != 0 {
			return f.reported()
		}
	case tea.CursorPositionMsg:
		if msg.Y != 0 || msg.X < 1 || msg.X > 15 {
			return f.reported()
		}
	case overdue:
		if int(msg) != f.turn {
			return nil
		}
		if !f.reports {
			return f.pass()
		}
		f.owed = 0 // A report was lost, so ask again.
		return f.raise(f.then)
	}
	return nil
}

func (f *fence) reported() tea.Cmd {
	f.reports, f.owed = true, max(f.owed-1, 0)
	if f.asked && f.owed == 0 {
		return f.pass()
	}
	return nil
}

func (f *fence) pass() tea.Cmd {
	then := f.then
	f.drop()
	return then()
}

func after(d time.Duration, msg tea.Msg) tea.Cmd {
	return tea.Tick(d, func(time.Time) tea.Msg { return msg })
}
