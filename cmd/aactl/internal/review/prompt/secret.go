package prompt

import (
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// fullLine is the length at which term.Terminal starts to drop keys, and does not say so.
const fullLine = 4096

// Secret asks for one line and shows none of it. Raw mode makes Ctrl-C a key, so the echo always comes back.
func Secret(keys *os.File, screen io.Writer, question string) (string, error) {
	saved, err := term.MakeRaw(int(keys.Fd()))
	if err != nil {
		return "", err
	}
	line, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{oneKey{keys}, screen}, "").ReadPassword(question + ": ")
	if errors.Is(err, io.EOF) {
		err = errInterrupted
	} else if utf8.RuneCountInString(line) >= fullLine {
		line, err = "", errors.New("it is too long for the prompt; pipe it in, or name a file with =@FILE")
	}
	if strings.TrimSpace(pasted(keys)) != "" && err == nil {
		line, err = "", errors.New("it has several lines; pipe it in, or name a file with =@FILE")
	}
	return line, errors.Join(err, term.Restore(int(keys.Fd()), saved))
}

// oneKey keeps term.Terminal from reading past the line's end.
type oneKey struct{ *os.File }

func (k oneKey) Read(p []byte) (int, error) { return k.File.Read(p[:1]) }

// pasted takes in what follows the line at once. Left there, the rest of a key would reach the shell.
func pasted(keys *os.File) (rest string) {
	const gapMillis = 30
	part := make([]byte, fullLine)
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(keys.Fd()), Events: unix.POLLIN}}, gapMillis)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if ready <= 0 {
			return rest
		}
		n, err := keys.Read(part)
		if rest += string(part[:n]); err != nil {
			return rest
		}
	}
}
