// Package configfile finds and reads the files of a config: config.toml, and upstreams/NAME.toml beside it.
//
// It does not interpret them, so aactl can use it without linking the daemon's rule compiler.
package configfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// File is one file of a config.
type File struct {
	Path string
	// Upstream is the name of the upstream that the file is for. It is empty for the main file.
	Upstream string
	Text     []byte
}

// Folder returns the folder of upstream files that goes with the main file.
func Folder(main string) string { return filepath.Join(filepath.Dir(main), "upstreams") }

// Read returns the main file, which is empty if it is missing, and then the upstream files by name.
// It refuses files that another account could change, since that account could name itself the owner.
func Read(main string) ([]File, error) {
	files := []File{{Path: main}}
	folder := Folder(main)
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	for _, entry := range entries {
		// Editors keep hidden files here, and a --dir daemon keeps the upstreams' working folders.
		if name, ok := strings.CutSuffix(entry.Name(), ".toml"); ok && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, File{Path: filepath.Join(folder, entry.Name()), Upstream: name})
		}
	}
	if len(files) > 1 {
		if err := CheckTrusted(folder); err != nil {
			return nil, err
		}
	}
	for i, f := range files {
		if files[i].Text, err = os.ReadFile(f.Path); i == 0 && errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("cannot read the config: %w", err)
		}
		if err := CheckTrusted(f.Path); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// CheckTrusted refuses a file or folder that an account other than root and the caller could change.
func CheckTrusted(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if uid := int(info.Sys().(*syscall.Stat_t).Uid); uid != os.Geteuid() && uid != 0 {
		return fmt.Errorf("cannot use %s: it belongs to UID %d, who could write to it; give it to UID %d", path, uid, os.Geteuid())
	}
	// An ACL that grants writing shows in the group bits.
	if info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("cannot use %s: it is writable by others (mode %#o); run `chmod go-w` on it", path, info.Mode().Perm())
	}
	return nil
}
