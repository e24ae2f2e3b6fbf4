package inbox

import tea "charm.land/bubbletea/v2"

// overlay is a view that takes the whole screen, until it sets model.overlay to nil.
type overlay interface {
	// update gets each message first. One that it has not handled goes on to the inbox.
	update(msg tea.Msg) (cmd tea.Cmd, handled bool)
	// rows returns as many as the terminal has.
	rows() []string
}
