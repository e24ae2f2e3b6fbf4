package launch

import (
	"io"
	"time"

	"agentapprovals/cmd/aactl/internal/review/barrier"
)

const (
	// cancelSequence ends an escape sequence that the command left open.
	cancelSequence = "\x18\x1b\\"
	// resetModes ends mouse, focus, paste and theme reports, and restores the cursor and the colours.
	resetModes = "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?2031l\x1b[?25h\x1b[0m"
)

// queryDetector notices output that a terminal might answer: anything but text, colours and erasing a line.
type queryDetector struct {
	seen     bool
	last     byte
	sequence bool
}

func (w *queryDetector) scan(p []byte) {
	const enquiry, escape = 0x05, 0x1b
	for _, b := range p {
		switch {
		case w.seen:
			return
		case w.last == escape:
			w.sequence, w.seen = true, b != '['
		case w.sequence && (b == 'm' || b == 'K'):
			w.sequence = false
		case w.sequence:
			w.seen = b < '0' || b > ';'
		default:
			w.seen = b == enquiry || w.last == 0xc2 && b >= 0x80 && b <= 0x9f
		}
		w.last = b
	}
}

// discardReplies discards input until the terminal has replied to every query that the command printed.
// Those replies would otherwise be typed into the owner's shell.
func discardReplies(keys int, screen io.Writer, reset string) {
	const silence, limit = time.Second, 10 * time.Second
	b := barrier.Random()
	if _, err := io.WriteString(screen, cancelSequence+reset+b.Queries); err == nil {
		_, _ = b.Discard(keys, silence, limit) // The terminal is given back whatever came.
	}
}
