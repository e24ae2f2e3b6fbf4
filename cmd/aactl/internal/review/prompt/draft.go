package prompt

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// maxEditBytes is the most that fits in a request as base64.
const maxEditBytes = api.MaxBodyBytes / 4 * 3

// Draft is the owner's private copy of a proposal, to edit.
type Draft struct {
	Path     string
	original string
}

// NewDraft writes what can be edited of r to a new file.
func NewDraft(r api.Review) (Draft, error) {
	// A folder of its own keeps the editor's swap and backup files private too.
	dir, err := os.MkdirTemp("", "aactl-edit-")
	if err != nil {
		return Draft{}, fmt.Errorf("cannot make a folder for the edit: %w", err)
	}
	extension := map[gate.Format]string{gate.FormatJSON: ".json", gate.FormatMarkdown: ".md"}[r.EditFormat]
	d := Draft{Path: filepath.Join(dir, r.ID+cmp.Or(extension, ".txt")), original: r.Editable}
	text := r.Editable
	if r.EditFormat == gate.FormatJSON {
		text = toBlocks(text)
	}
	if err := os.WriteFile(d.Path, []byte(text), 0o600); err != nil {
		d.Remove()
		return Draft{}, fmt.Errorf("cannot write the text to edit: %w", err)
	}
	return d, nil
}

// Changed reports whether the draft may hold the owner's changes.
func (d Draft) Changed() bool {
	content, err := ReadEdit(d.Path)
	return err != nil || string(content) != d.original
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

// ReadEdit reads the owner's version of a proposal.
func ReadEdit(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the edit: %w", err)
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxEditBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the edit: %w", err)
	}
	if len(content) > maxEditBytes {
		return nil, gate.Errorf(gate.CodeLimit, "%s is larger than %d bytes, the most that can be sent; shorten it", path, maxEditBytes)
	}
	if filepath.Ext(path) == ".json" {
		content = fromBlocks(content)
	}
	return content, nil
}
