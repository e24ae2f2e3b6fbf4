package launch

import (
	"crypto/rand"
	"io"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// cancelSequence ends an escape sequence that the command left open.
	cancelSequence = "\x18\x1b\\"
	// resetModes ends mouse, focus, paste and theme reports, and restores the cursor and the colours.
	resetModes = "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?2031l\x1b[?25h\x1b[0m"

	barrierQueries     = 24
	barrierIdleTimeout = time.Second
	barrierTimeout     = 10 * time.Second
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
// Those replies would otherwise be typed into the owner's shell. A terminal replies in order, so the replies to
// our own queries mark the end. Our queries are a random sequence, so that the command cannot imitate them.
func discardReplies(keys int, screen io.Writer, reset string) {
	choices := make([]byte, barrierQueries)
	_, _ = rand.Read(choices) // It never fails.
	var queries, replies strings.Builder
	for _, choice := range choices {
		queries.WriteString([]string{"\x1b[5n", "\x1b[6n"}[choice&1])
		replies.WriteString([]string{`\x1b\[0n`, `\x1b\[\d+;\d+R`}[choice&1] + `[^\x1b]*`)
	}
	if _, err := io.WriteString(screen, cancelSequence+reset+queries.String()); err != nil {
		return
	}
	barrier := regexp.MustCompile(replies.String())
	var tail []byte
	buf := make([]byte, 4096)
	for end := time.Now().Add(barrierTimeout); !barrier.Match(tail) && time.Now().Before(end) && readable(keys, barrierIdleTimeout); {
		n, _ := unix.Read(keys, buf)
		if n <= 0 {
			break
		}
		tail = append(tail[max(len(tail)-len(buf), 0):], buf[:n]...)
	}
	_ = unix.IoctlSetInt(keys, unix.TCFLSH, unix.TCIFLUSH)
}
