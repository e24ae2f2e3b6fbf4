package system

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentapprovals/export/git/repo"
)

// Git returns the way to run git in dir as the caller, with the caller's configuration.
//
// The caller's PATH may lead into a project, as it does with a .venv, and so to a file that an agent
// wrote. git and its helpers therefore come from the system. The rest of PATH serves filters such as git-lfs.
func Git(dir string) (repo.Repo, error) {
	program, err := Find("git")
	if err != nil {
		return repo.Repo{}, fmt.Errorf("%w; install git with the system's package manager", err)
	}
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		target, err := filepath.EvalSymlinks(folder)
		return err != nil || !filepath.IsAbs(folder) || Within(target, dir)
	})
	// The other variables of git's would send it to another repository or index, or to other programs.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_") && !strings.HasPrefix(entry, "GIT_CONFIG_") && !strings.HasPrefix(entry, "GIT_LFS_") && !strings.HasPrefix(entry, "GIT_SS")
	})
	env = append(env, "PATH="+strings.Join(append([]string{Path}, path...), ":"))
	return repo.Repo{Dir: dir, Git: []string{program}, Run: repo.Local(env)}, nil
}

// GitFolder returns git's own folder of the repository at dir, which may be bare, or "" if dir is no repository.
func GitFolder(dir string) string {
	for _, folder := range []string{filepath.Join(dir, ".git"), dir} {
		_, noHead := os.Stat(filepath.Join(folder, "HEAD"))
		if _, noObjects := os.Stat(filepath.Join(folder, "objects")); noHead == nil && noObjects == nil {
			return folder
		}
	}
	return ""
}
