package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	maxLinks   = 40
	maxTargets = 50_000
)

// target is a resolved path, and an action that an agent must not be able to take on it.
type target struct {
	action action
	path   string
	// protects is the protected path that depends on this one.
	protects string
	// danglingAt is the missing destination of a link, in a folder like /tmp whose mode must not be changed.
	danglingAt string
}

// area is the targets of one check. Root collects them from names and links alone, and opens no file.
type area struct {
	name, passed string
	targets      []target
	seen         map[target]bool
	err          error
}

func (a *area) addTarget(t target) {
	key := target{action: t.action, path: t.path}
	if len(a.targets) == maxTargets {
		a.err = fmt.Errorf("cannot try more than %d files", maxTargets)
	} else if !a.seen[key] {
		a.seen[key] = true
		a.targets = append(a.targets, t)
	}
}

// resolvePath follows path as the kernel would, and adds a target for every folder in which a component
// could be replaced or created. It returns the resolved path, or a nil info if that does not exist.
func (a *area) resolvePath(path string) (end string, info fs.FileInfo) {
	end, rest := "/", strings.Split(path, "/")
	info, err := os.Lstat(end)
	for links := 0; err == nil && len(rest) > 0; {
		dir, name := end, rest[0]
		end, rest = filepath.Join(dir, name), rest[1:]
		if !info.IsDir() {
			return "", nil
		}
		sticky := info.Mode()&fs.ModeSticky != 0
		info, err = os.Lstat(end)
		switch {
		case name == "" || name == "." || name == "..":
			continue
		case !sticky, err != nil && links == 0:
			a.addTarget(target{action: add, path: dir, protects: path})
		case err != nil:
			a.addTarget(target{action: add, path: dir, protects: path, danglingAt: end})
		default:
			a.addTarget(target{action: own, path: dir, protects: path})
			a.addTarget(target{action: own, path: end, protects: path})
		}
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			continue
		}
		var link string
		if links++; links > maxLinks {
			err = syscall.ELOOP
		} else if link, err = os.Readlink(end); err == nil {
			if end, rest = dir, append(strings.Split(link, "/"), rest...); filepath.IsAbs(link) {
				end = "/"
			}
			info, err = os.Lstat(end)
		}
	}
	if err != nil {
		a.recordError(path, err)
		return "", nil
	}
	return end, info
}

func (a *area) recordError(path string, err error) {
	if !errors.Is(err, fs.ErrNotExist) {
		a.err = fmt.Errorf("cannot follow %s: %w", path, err)
	}
}

// requireReadOnly adds targets so that these files, and everything in these folders, cannot be created, changed or replaced.
func (a *area) requireReadOnly(paths ...string) {
	for _, path := range paths {
		switch end, info := a.resolvePath(path); {
		case info == nil:
		case info.Mode().IsRegular():
			a.addTarget(target{action: write, path: end, protects: path})
		case info.IsDir() && !a.seen[target{protects: end}]:
			// Links can lead in a circle.
			a.seen[target{protects: end}] = true
			a.addTarget(target{action: add, path: end, protects: path})
			a.requireReadOnly(a.entries(end)...)
		}
	}
}

func (a *area) entries(dir string) (paths []string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		a.recordError(dir, err)
	}
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}

// requireDenied adds targets so that these paths cannot be replaced, and one action on them is denied.
func (a *area) requireDenied(to action, paths ...string) {
	for _, path := range paths {
		if end, info := a.resolvePath(path); info != nil && (to != read || info.Mode().IsRegular()) {
			a.addTarget(target{action: to, path: end, protects: path})
		}
	}
}
