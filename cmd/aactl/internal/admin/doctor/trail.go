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

// target is a path without links, and what must not be done to it.
type target struct {
	action action
	path   string
	// guards is the protected path that depends on this one.
	guards string
	// vacancy is where a link leads to nothing in a folder like /tmp, whose mode is not to be changed.
	vacancy string
}

// area is what one check protects. Root draws it up from names and links alone, and opens no file.
type area struct {
	name, holds string
	targets     []target
	seen        map[target]bool
	err         error
}

func (a *area) put(t target) {
	key := target{action: t.action, path: t.path}
	if len(a.targets) == maxTargets {
		a.err = fmt.Errorf("cannot try more than %d files", maxTargets)
	} else if !a.seen[key] {
		a.seen[key] = true
		a.targets = append(a.targets, t)
	}
}

// trail follows path as the kernel would, and lists every folder in which a step of the way could be
// replaced or, if it is missing, supplied. It returns where the way ends, or a nil info.
func (a *area) trail(path string) (end string, info fs.FileInfo) {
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
			a.put(target{action: add, path: dir, guards: path})
		case err != nil:
			a.put(target{action: add, path: dir, guards: path, vacancy: end})
		default:
			a.put(target{action: own, path: dir, guards: path})
			a.put(target{action: own, path: end, guards: path})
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
		a.note(path, err)
		return "", nil
	}
	return end, info
}

func (a *area) note(path string, err error) {
	if !errors.Is(err, fs.ErrNotExist) {
		a.err = fmt.Errorf("cannot follow %s: %w", path, err)
	}
}

// unchangeable protects files, and folders with all that is in them, from being made, changed or replaced.
func (a *area) unchangeable(paths ...string) {
	for _, path := range paths {
		switch end, info := a.trail(path); {
		case info == nil:
		case info.Mode().IsRegular():
			a.put(target{action: write, path: end, guards: path})
		case info.IsDir() && !a.seen[target{guards: end}]:
			// Links can lead in a circle.
			a.seen[target{guards: end}] = true
			a.put(target{action: add, path: end, guards: path})
			a.unchangeable(a.entries(end)...)
		}
	}
}

func (a *area) entries(dir string) (paths []string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		a.note(dir, err)
	}
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}

// closed protects paths from being replaced, and from one action.
func (a *area) closed(to action, paths ...string) {
	for _, path := range paths {
		if end, info := a.trail(path); info != nil && (to != read || info.Mode().IsRegular()) {
			a.put(target{action: to, path: end, guards: path})
		}
	}
}
