// Package prompt asks the owner a question that only keys typed after it appeared can answer.
//
// Flushing the input is not enough. A long payload may still be on its way to the screen, over ssh
// or through a multiplexer, when we are done writing it. So we ask the terminal for a status report,
// which it sends once it has drawn all that came before, and drop every key that arrives ahead of it.
package prompt

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	statusQuery  = "\x1b[5n"
	statusReport = "\x1b[0n"
	ctrlC        = 3

	// Not every terminal reports. The question is held back for only a moment, and a yes that
	// came with no report is held for longer, in case one follows and shows it to be early.
	holdQuestion = 150 * time.Millisecond
	holdYes      = time.Second
)

var errInterrupted = errors.New("interrupted")

// Confirm asks on a terminal, and reports whether the answer was "y" or "yes".
func Confirm(keys *os.File, screen io.Writer, question string) (bool, error) {
	drawn, err := discard(keys, screen, statusQuery, holdQuestion)
	for err == nil {
		var answer string
		if _, err = fmt.Fprintf(screen, "%s [y/N] ", question); err != nil {
			break
		}
		if answer, err = readLine(keys); err != nil {
			break
		}
		if _, after, late := strings.Cut(answer, statusReport); late {
			answer, drawn = after, true
		}
		answer = strings.ToLower(strings.TrimSpace(answer))
		if yes := answer == "y" || answer == "yes"; !yes || drawn {
			return yes, nil
		}
		if drawn, err = discard(keys, screen, "", holdYes); err == nil && !drawn {
			return true, nil
		}
		fmt.Fprintln(screen, "That was typed before the question appeared, and does not count.")
	}
	if errors.Is(err, io.EOF) || errors.Is(err, errInterrupted) {
		fmt.Fprintln(screen)
		return false, nil
	}
	return false, fmt.Errorf("cannot ask on the terminal: %w", err)
}

// discard sends query, and drops all input until the status report comes or patience runs out.
func discard(keys *os.File, screen io.Writer, query string, patience time.Duration) (reported bool, err error) {
	fd := int(keys.Fd())
	// Raw mode keeps the report from being echoed, and lets go of a half-typed line.
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return false, err
	}
	defer func() {
		err = errors.Join(err, unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH), term.Restore(fd, saved))
	}()
	if query != "" {
		// A report that was already waiting proves nothing about this screen.
		if err := unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH); err != nil {
			return false, err
		}
		if _, err := io.WriteString(screen, query); err != nil {
			return false, err
		}
	}
	return awaitReport(keys, time.Now().Add(patience))
}

func awaitReport(keys *os.File, deadline time.Time) (bool, error) {
	var last string
	for last != statusReport {
		left := time.Until(deadline)
		if left <= 0 {
			return false, nil
		}
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(keys.Fd()), Events: unix.POLLIN}}, int(left.Milliseconds())+1)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return false, err
		}
		if n <= 0 {
			continue
		}
		key, err := readKey(keys)
		if err != nil {
			return false, err
		}
		last += string(rune(key))
		last = last[max(len(last)-len(statusReport), 0):]
	}
	return true, nil
}

// readLine reads no further than the line, since an editor may be the next to use the terminal.
func readLine(keys *os.File) (string, error) {
	var line []byte
	for {
		key, err := readKey(keys)
		if err != nil || key == '\n' || key == '\r' {
			return string(line), err
		}
		line = append(line, key)
	}
}

func readKey(keys *os.File) (byte, error) {
	var key [1]byte
	if _, err := keys.Read(key[:]); err != nil {
		return 0, err
	}
	if key[0] == ctrlC {
		return 0, errInterrupted
	}
	return key[0], nil
}
