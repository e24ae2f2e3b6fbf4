package inbox

import (
	"testing"

	tea "charm.land/bubbletea/v2"
)

func TestEachCursorReportCountsOnce(t *testing.T) {
	f3 := func(mod tea.KeyMod) tea.Msg { return tea.KeyPressMsg{Code: tea.KeyF3, Mod: mod} }
	for name, report := range map[string][]tea.Msg{
		"a later row":                 {tea.CursorPositionMsg{X: 11, Y: 3}},
		"the first row, as a key":     {f3(11)},
		"the first row, as both":      {f3(11), tea.CursorPositionMsg{X: 11}},
		"the first row's first cell":  {f3(0), tea.CursorPositionMsg{}},
		"the first row, to the right": {tea.CursorPositionMsg{X: 16}},
	} {
		m := new(model)
		for range 2 {
			m.hush()
			m.update(lulled(m.fence.turn))
		}
		for _, want := range []mode{deaf, reading} {
			for _, msg := range report {
				m.update(msg)
			}
			if m.mode != want {
				t.Errorf("%s: the mode is %d, want %d", name, m.mode, want)
			}
		}
	}
}
