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

// read returns the file's path, with links resolved, and its text. A file that is missing reads as an empty one.
func (s settings) read() (path string, text []byte, err error) {
	dir := os.Getenv(s.variable)
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", nil, fmt.Errorf("cannot find %s: %w", s.name, err)
		}
		dir = filepath.Join(home, s.folder)
	}
	path = system.Resolved(filepath.Join(dir, s.name))
	if text, err = os.ReadFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("cannot read the host's settings: %w", err)
	}
	return path, text, nil
}

// edit keeps the file's mode, and a link to it. A change to no text removes the file.
func (s settings) edit(change func(text []byte) ([]byte, error)) error {
	path, old, err := s.read()
	if err != nil {
		return err
	}
	text, err := change(old)
	switch {
	case err != nil:
		return fmt.Errorf("cannot edit %s: %w; correct it and try again", path, err)
	case bytes.Equal(text, old):
		return nil
	case len(text) == 0:
		return os.Remove(path)
	}
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	_, err = system.WriteFile(path, text, mode)
	return err
}
