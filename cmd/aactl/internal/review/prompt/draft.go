package prompt

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// maxEditBytes is the most that fits in a request as base64.
const maxEditBytes = api.MaxBodyBytes / 4 * 3

const bom = "\uFEFF"

// Draft is the owner's private copy of a proposal, to edit.
type Draft struct {
	Path string
	// SetAside says that the owner has seen the edit, and has turned back to the agent's version.
	SetAside bool

	format gate.Format
	// original is the agent's version, written what the file first held, and read what it held at the last Read.
	original, written, read string
}

// NewDraft writes what can be edited of r to a new file.
func NewDraft(r api.Review) (Draft, error) {
	// A folder of its own keeps the editor's swap and backup files private too.
	dir, err := os.MkdirTemp("", "aactl-edit-")
	if err != nil {
		return Draft{}, fmt.Errorf("cannot make a folder for the edit: %w", err)
	}
	extension := map[gate.Format]string{gate.FormatJSON: ".json", gate.FormatMarkdown: ".md"}[r.EditFormat]
	text := r.Editable
	if r.EditFormat == gate.FormatJSON {
		text = toBlocks(text)
	}
	d := Draft{Path: filepath.Join(dir, r.ID+cmp.Or(extension, ".txt")), format: r.EditFormat, original: r.Editable, written: text, read: text}
	if err := os.WriteFile(d.Path, []byte(text), 0o600); err != nil {
		d.Remove()
		return Draft{}, fmt.Errorf("cannot write the text to edit: %w", err)
	}
	return d, nil
}

// Read returns the owner's version as it is now saved.
func (d *Draft) Read() (edit []byte, err error) {
	d.SetAside = false
	if d.read, err = readFile(d.Path); err != nil {
		return nil, err
	}
	text := d.read
	// A byte order mark or CRLF that only the editor added is no part of the edit.
	if !strings.HasPrefix(d.written, bom) {
		text = strings.TrimPrefix(text, bom)
	}
	if !strings.Contains(d.written, "\r") {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	if text == d.written {
		return []byte(d.original), nil // A block does not keep the way in which its characters were escaped.
	}
	return parse(text, d.format)
}

// Unread reports whether the draft was saved with other content since the last Read. Many editors go on after their command has ended.
func (d Draft) Unread() bool {
	text, _ := readFile(d.Path) // Read reports the failure.
	return text != d.read
}

// Changed reports whether the draft may hold the owner's changes.
func (d Draft) Changed() bool {
	edit, err := d.Read()
	return !errors.Is(err, fs.ErrNotExist) && (err != nil || string(edit) != d.original)
}

// Remove deletes the draft and its folder.
func (d Draft) Remove() { _ = os.RemoveAll(filepath.Dir(d.Path)) }

func editor() string { return cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi") }

// Editor returns the command that edits the draft.
func (d Draft) Editor() *exec.Cmd {
	// The setting is the owner's own shell text, as it is for git. The path stays an argument.
	return exec.Command("/bin/sh", "-c", editor()+` "$@"`, "sh", d.Path)
}

// EditorFailed explains the failure of an Editor command.
func EditorFailed(err error) error {
	return fmt.Errorf("the editor `%s` failed (%w), so nothing was decided; $VISUAL or $EDITOR selects another", editor(), err)
}

// ReadEdit reads the owner's version of a proposal from a file of their own.
func ReadEdit(path string, format gate.Format) ([]byte, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	edit, err := parse(text, format)
	if err != nil {
		return nil, fmt.Errorf("%s, %w", path, err)
	}
	return edit, nil
}

func parse(text string, format gate.Format) ([]byte, error) {
	if format != gate.FormatJSON {
		return []byte(text), nil
	}
	edit, bad := parseJSON(text)
	if bad != nil {
		return nil, gate.Errorf(gate.CodeInvalid, "line %d is not valid JSON: %s", bad.line, bad.cause)
	}
	return edit, nil
}

func readFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the edit: %w", err)
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxEditBytes+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the edit: %w", err)
	}
	if len(content) > maxEditBytes {
		return "", gate.Errorf(gate.CodeLimit, "%s is larger than %d bytes, the most that can be sent; shorten it", path, maxEditBytes)
	}
	return string(content), nil
}
