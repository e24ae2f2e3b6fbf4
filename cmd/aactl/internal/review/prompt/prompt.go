// Package prompt asks the owner a question that only keys typed after it appeared can answer.
package prompt

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"agentapprovals/cmd/aactl/internal/review/barrier"
)

// Not every terminal answers a query, so the question waits only briefly for the answer. A yes that
// came without one waits longer, in case the answer follows and shows that the yes was typed early.
const (
	questionDelay = 150 * time.Millisecond
	yesDelay      = time.Second
)

// Confirm asks on a terminal, and reports whether the answer was "y" or "yes".
func Confirm(keys *os.File, screen io.Writer, question string) (bool, error) {
	drawn, err := discardInput(keys, screen, true, questionDelay)
	for err == nil {
		var answer string
		if _, err = fmt.Fprintf(screen, "%s [y/N] ", question); err != nil {
			break
		}
		if answer, err = readLine(keys); err != nil {
			break
		}
		if _, after, late := strings.Cut(answer, barrier.Report); late {
			answer, drawn = after, true
		}
		answer = strings.ToLower(strings.TrimSpace(answer))
		if yes := answer == "y" || answer == "yes"; !yes || drawn {
			return yes, nil
		}
		if drawn, err = discardInput(keys, screen, false, yesDelay); err == nil && !drawn {
			return true, nil
		}
		fmt.Fprintln(screen, "That was typed before the question appeared, and does not count.")
	}
	if errors.Is(err, io.EOF) || errors.Is(err, barrier.ErrInterrupted) {
		fmt.Fprintln(screen)
		return false, nil
	}
	return false, fmt.Errorf("cannot ask on the terminal: %w", err)
}

// discardInput drops all input until the terminal answers a query, which it first sends if send is set.
func discardInput(keys *os.File, screen io.Writer, send bool, timeout time.Duration) (answered bool, err error) {
	fd, b := int(keys.Fd()), barrier.New()
	// Raw mode keeps the answer from being echoed, and releases a half-typed line.
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, term.Restore(fd, saved)) }()
	if send {
		// An answer that was already waiting proves nothing about this screen.
		if err := barrier.Flush(fd); err != nil {
			return false, err
		}
		if _, err := io.WriteString(screen, b.Queries); err != nil {
			return false, err
		}
	}
	return b.Discard(fd, timeout, timeout)
}

// readLine reads no further than the line, since an editor may be the next to use the terminal.
func readLine(keys *os.File) (string, error) {
	const ctrlC = 3
	var line []byte
	for key := make([]byte, 1); ; line = append(line, key[0]) {
		switch _, err := keys.Read(key); {
		case err != nil || key[0] == '\n' || key[0] == '\r':
			return string(line), err
		case key[0] == ctrlC:
			return "", barrier.ErrInterrupted
		}
	}
}
