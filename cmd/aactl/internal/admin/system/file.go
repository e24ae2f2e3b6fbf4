package system

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// WriteFile atomically and durably replaces path with this content and mode, whatever the umask. It creates
// missing folders so that whoever can read the file can enter them. It reports whether anything changed.
func WriteFile(path string, content []byte, mode fs.FileMode) (changed bool, err error) {
	if HasOwnerAndMode(path, uint32(os.Geteuid()), mode) {
		if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
			return false, nil
		}
	}
	if err := replace(path, content, mode); err != nil {
		return false, fmt.Errorf("cannot write %s: %w", path, err)
	}
	return true, nil
}

// HasOwnerAndMode reports whether path itself belongs to uid and has exactly this type and these permissions.
func HasOwnerAndMode(path string, uid uint32, mode fs.FileMode) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode() == mode && info.Sys().(*syscall.Stat_t).Uid == uid
}

func replace(path string, content []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := makeFolder(dir, mode|mode&0o444>>2); err != nil {
		return err
	}
	// The temporary file stays in dir, so that it is as closed to other accounts as the result.
	f, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(mode), renameio.WithTempDir(dir))
	if err != nil {
		return err
	}
	defer f.Cleanup() //nolint:errcheck // It only removes the temporary file after a failure.
	if _, err := f.Write(content); err != nil {
		return err
	}
	if err := f.CloseAtomicallyReplace(); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func makeFolder(dir string, mode fs.FileMode) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(filepath.Dir(dir), mode); err != nil {
		return err
	}
	if err := os.Mkdir(dir, mode); err != nil {
		return err
	}
	return os.Chmod(dir, mode)
}

// Within reports whether path is dir or lies in it. It follows no link.
func Within(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// Resolved returns path with its links resolved, or unchanged if that fails.
func Resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// Lock takes an flock on a folder, which lasts until the result is closed.
func Lock(path string, how int) (*os.File, error) {
	f, err := os.OpenFile(path, syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), how); err != nil {
		f.Close()
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return f, nil
}
