package provision

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/export/action/program"
)

const installIt = "install it for all accounts, such as in /usr/local or /opt"

var temporaryFolders = []string{"/tmp", "/var/tmp"}

func within(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(dir string) bool { return system.Within(path, dir) })
}

// hidden reports whether the unit sees an empty folder in the place of path.
func (d *Draft) hidden(path string) bool {
	return d.inHiddenFolder(path) && !within(path, slices.Concat(d.Write, d.readOnly, d.settings.Write, d.settings.Read))
}

func (d *Draft) inHiddenFolder(path string) bool {
	return within(path, d.homes) || within(path, temporaryFolders)
}

// visible refuses a program's file that the unit does not see.
func (d *Draft) visible(file string) error {
	for _, path := range []string{file, system.Resolved(file)} {
		if d.hidden(path) {
			return fmt.Errorf("%s is in a home or temporary folder, which the unit does not see; %s, or show the unit its folder with --read", path, installIt)
		}
	}
	return nil
}

// reachable checks for the usual reasons why a program that works for the owner fails in the unit.
func (d *Draft) reachable(name string) error {
	path, err := d.find(name)
	if err != nil {
		return fmt.Errorf("the upstream's unit cannot run %s: %w", name, err)
	}
	for _, interpreter := range program.Interpreters(path) {
		if _, err := d.find(interpreter); err != nil {
			return fmt.Errorf("the upstream's unit cannot run %s, the interpreter of %s: %w", interpreter, name, err)
		}
	}
	return nil
}

func (d *Draft) find(name string) (path string, err error) {
	switch {
	case filepath.IsAbs(name):
		path, err = exec.LookPath(name)
	case strings.Contains(name, "/"):
		return "", errors.New("it starts in a folder of its own; give the whole path")
	default:
		if path, err = system.Find(name); err != nil {
			return "", fmt.Errorf("it is not on the unit's PATH, %s; %s, or give its whole path", system.Path, installIt)
		}
	}
	if err != nil {
		return "", fmt.Errorf("%w; %s", errors.Unwrap(err), installIt)
	}
	return path, d.visible(path)
}
