package repo

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// Bare returns the bare repository at dir, in which git obeys no configuration or attributes from outside it.
func Bare(dir, git string, run Runner) Repo {
	return Repo{Dir: dir, Git: []string{git, "-c", "core.attributesFile=/dev/null"}, Run: run, Env: []string{
		"GIT_DIR=" + dir, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_DIFF_OPTS=",
		// A few bytes of delta can claim any size.
		"GIT_ALLOC_LIMIT=1g",
	}}
}

// IsSHA256 reports whether ids, which are of one repository, are SHA-256 hashes.
func IsSHA256(ids ...string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return len(id) == 64 })
}

// InitBare makes an empty bare repository for objects with IDs like ids.
func InitBare(dir string, ids ...string) error {
	config := "[core]\nbare = true\n"
	if IsSHA256(ids...) {
		config += "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	return errors.Join(
		os.MkdirAll(filepath.Join(dir, "objects/pack"), 0o700),
		os.MkdirAll(filepath.Join(dir, "refs"), 0o700),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600),
	)
}
