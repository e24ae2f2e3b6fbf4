package provision

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/gate/escape"
)

const installIt = "install it for all accounts, such as in /usr/local or /opt"

var temporaryFolders = []string{"/tmp", "/var/tmp"}

func within(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(dir string) bool { return system.Within(path, dir) })
}

// hidden reports whether the unit sees an empty folder in the place of path.
func (d *Draft) hidden(path string) bool {
	return (within(path, d.homes) || within(path, temporaryFolders)) && !within(path, d.Write)
}

// reachable checks for the usual reasons why a program that works for the owner fails in the unit.
func (d *Draft) reachable(program string) error {
	path, err := d.find(program)
	if err != nil {
		return fmt.Errorf("the upstream's unit cannot run %s: %w", program, err)
	}
	for _, interpreter := range interpreters(path) {
		if _, err := d.find(interpreter); err != nil {
			return fmt.Errorf("the upstream's unit cannot run %s, the interpreter of %s: %w", interpreter, program, err)
		}
	}
	return nil
}

func (d *Draft) find(program string) (path string, err error) {
	switch {
	case filepath.IsAbs(program):
		path, err = exec.LookPath(program)
	case strings.Contains(program, "/"):
		return "", errors.New("it starts in a folder of its own; give the whole path")
	default:
		if path, err = system.Find(program); err != nil {
			return "", fmt.Errorf("it is not on the unit's PATH, %s; %s, or give its whole path", system.Path, installIt)
		}
	}
	if err != nil {
		return "", fmt.Errorf("%w; %s", errors.Unwrap(err), installIt)
	}
	target, err := filepath.EvalSymlinks(path)
	if err == nil && (d.hidden(path) || d.hidden(target)) {
		err = fmt.Errorf("%s is in a home or temporary folder, which the unit does not see; %s", target, installIt)
	}
	return target, err
}

// interpreters returns the programs that a script's first line names.
func interpreters(path string) []string {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	first, _ := bufio.NewReader(f).ReadSlice('\n') // As much as there is will do.
	line, ok := strings.CutPrefix(string(first), "#!")
	// A CR is part of the name, to the kernel.
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' })
	switch {
	case !ok || len(words) == 0:
		return nil
	case len(words) == 2 && filepath.Base(words[0]) == "env":
		return words
	}
	return words[:1]
}

// writable returns the folder's real path, once the kernel says that the account can write there.
func (d *Draft) writable(ctx context.Context, given string) (string, error) {
	dir, err := filepath.Abs(given)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", fmt.Errorf("cannot open the folder for --write: %w", err)
	}
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() {
		return "", fmt.Errorf("--write takes a folder, and %s is not one", dir)
	}
	// A dynamic account has no groups and owns nothing, so an unused UID stands in for it.
	as, target := []string{"--reuid=65533", "--regid=65533", "--clear-groups"}, dir
	if d.User != "" {
		as = []string{fmt.Sprint("--reuid=", d.account.UID), fmt.Sprint("--regid=", d.account.GID), "--init-groups"}
	}
	if within(dir, d.homes) || within(dir, temporaryFolders) {
		target = "." // The unit bind-mounts it, so the modes of its parent folders do not matter.
	}
	_, err = system.Run(ctx, "env", slices.Concat([]string{"--chdir=" + dir, "setpriv"}, as, []string{"test", "-w", target, "-a", "-x", target})...)
	if _, refused := errors.AsType[*system.ExitError](err); !refused {
		return dir, err
	}
	grant := func(user string) string {
		entries := fmt.Sprintf("u:%[1]s:rwX,d:u:%[1]s:rwX", user)
		if d.table.Git != "" && info.Sys().(*syscall.Stat_t).Uid == d.owner.UID {
			// The owner's own pushes add files to the folders that the upstream makes.
			entries += ",d:u:" + d.owner.Name + ":rwX"
		}
		return "sudo setfacl -R -m " + escape.Word(entries) + " " + escape.Word(dir)
	}
	if d.User != "" {
		return "", fmt.Errorf("%s cannot write to %s; run `%s`, and see that it can enter the folders above", d.account.Name, dir, grant(d.account.Name))
	}
	kind := "mcp-"
	if d.table.Git != "" {
		kind = "git-"
	}
	user := kind + strings.ToLower(d.Name[:min(len(d.Name), 24)])
	return "", fmt.Errorf("the upstream cannot write to %s; files need a permanent account, so run `sudo useradd --system %s && %s`, and add --user %[2]s", dir, user, grant(user))
}
