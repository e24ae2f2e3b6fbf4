package provision

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"agentapprovals/cmd/aactl/internal/review/prompt"
	"agentapprovals/export/git/remote"
)

// maxSecretBytes stays well under what one variable can hold.
const maxSecretBytes = 64 << 10

type secret struct{ variable, file, value string }

// ReadSecrets gets each value from its file, or else from in: by asking if that is a terminal.
func (d *Draft) ReadSecrets(in *os.File, screen io.Writer) error {
	if d.remote.Scheme == remote.SSH {
		return d.readKey(in)
	}
	var piped []*secret
	for i := range d.secrets {
		var err error
		switch s := &d.secrets[i]; {
		case s.file != "":
			s.value, err = readFile(s.file)
		case isTerminal(in):
			s.value, err = prompt.Secret(in, screen, d.question(s.variable))
		default:
			piped = append(piped, s)
		}
		if err != nil {
			return fmt.Errorf("cannot read the secret %s: %w", d.secrets[i].variable, err)
		}
	}
	if err := readPiped(in, piped); err != nil {
		return fmt.Errorf("cannot read the secrets from standard input: %w", err)
	}
	for _, s := range d.secrets {
		switch {
		case s.value == "":
			return fmt.Errorf("the secret %s is empty; type it at the prompt, pipe it in, or name a file with =@FILE", s.variable)
		case strings.Contains(s.value, "\x00"):
			return fmt.Errorf("the secret %s has a NUL byte, as a UTF-16 file does; save it as UTF-8", s.variable)
		case d.table.URL != "" && strings.ContainsAny(s.value, "\r\n"):
			return fmt.Errorf("the secret %s has several lines, and a header takes one", s.variable)
		case d.table.Git != "" && strings.ContainsAny(s.value, "\r\n"):
			return fmt.Errorf("the secret %s has several lines; an HTTPS remote takes TOKEN or USER:TOKEN, and an SSH key goes with an SSH address", s.variable)
		}
	}
	return nil
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func (d *Draft) question(variable string) string {
	if d.table.Git != "" {
		return "Token for " + d.remote.Host + ", as TOKEN or USER:TOKEN"
	}
	for header, v := range d.table.HeaderEnv {
		if v == variable {
			return fmt.Sprintf("The whole %q header, with any \"Bearer \"", header)
		}
	}
	return "Value of " + variable
}

// readPiped gives a lone secret all of the input, and several a line each.
func readPiped(in io.Reader, secrets []*secret) error {
	if len(secrets) == 0 {
		return nil
	}
	text, err := read(in)
	values := []string{text}
	if len(secrets) > 1 {
		values = strings.Split(text, "\n")
	}
	if err != nil || len(values) != len(secrets) {
		return cmp.Or(err, fmt.Errorf("%d secrets need a line each", len(secrets)))
	}
	for i, s := range secrets {
		s.value = strings.TrimSuffix(values[i], "\r")
	}
	return nil
}

func readFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return read(f)
}

// read returns a small text, without a byte order mark or trailing line ends.
func read(r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxSecretBytes+1))
	if len(text) > maxSecretBytes {
		return "", errors.New("it is larger than 64 KiB")
	}
	return strings.TrimRight(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n"), err
}
