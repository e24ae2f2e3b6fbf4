package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/config/configfile"
)

// prepareFolders creates the state folders, and refuses any that another account could change.
func prepareFolders(layout api.Layout) error {
	if err := makeEnterable(layout.State); err != nil {
		return fmt.Errorf("cannot create the state folder: %w", err)
	}
	if err := checkOurs(layout.State, os.Stat); err != nil {
		return err
	}
	for _, dir := range []string{layout.Database(), layout.Exports()} {
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("cannot create the state folder: %w", err)
		}
		if err := checkOurs(dir, os.Lstat); err != nil {
			return err
		}
	}
	return os.Chmod(layout.Database(), 0o700)
}

// makeEnterable creates dir so that other accounts can reach the sockets, whatever the umask.
func makeEnterable(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeEnterable(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	return os.Chmod(dir, 0o711)
}

func checkOurs(dir string, stat func(string) (fs.FileInfo, error)) error {
	info, err := stat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("cannot use %s: it must be a folder, and not a link to one", dir)
	}
	return configfile.CheckTrusted(dir)
}
