package host

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"agentapprovals/cmd/aactl/internal/admin/system"
)

// settings is a host's file, in the folder that a variable names or else in one under the home.
type settings struct{ variable, folder, name string }

// edit keeps the file's mode, and a link to it. A file that is missing is edited as an empty one.
func (s settings) edit(change func(text []byte) ([]byte, error)) error {
	dir := os.Getenv(s.variable)
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return fmt.Errorf("cannot find %s: %w", s.name, err)
		}
		dir = filepath.Join(home, s.folder)
	}
	path, mode := system.Resolved(filepath.Join(dir, s.name)), fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read the host's settings: %w", err)
	}
	text, err := change(old)
	if err != nil {
		return fmt.Errorf("cannot edit %s: %w; correct it and try again", path, err)
	}
	if !bytes.Equal(text, old) {
		_, err = system.WriteFile(path, text, mode)
	}
	return err
}
