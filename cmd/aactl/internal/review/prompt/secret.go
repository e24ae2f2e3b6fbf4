package prompt

import (
	"errors"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"agentapprovals/cmd/aactl/internal/review/barrier"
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
		err = barrier.ErrInterrupted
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

// pasted reads what directly follows the line. If it stayed unread, the rest of a secret would reach the shell.
func pasted(keys *os.File) (rest string) {
	const gap = 30 * time.Millisecond
	for part := make([]byte, fullLine); barrier.Readable(int(keys.Fd()), gap); {
		n, err := keys.Read(part)
		if rest += string(part[:n]); err != nil {
			break
		}
	}
	return rest
}
