package apiclient

import (
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"agentapprovals/gate"
)

const (
	shortCommitLength = 12
	maxGitFileBytes   = 8 << 10
)

// FindOrigin returns the origin of a client that works in the absolute folder dir, on behalf of the
// program named host. Either may be empty if it is not known.
//
// The project is the git working tree that holds dir, or else dir itself. The branch is read from
// git's files at each call. No git program is run, since a repository's config can make git run others.
func FindOrigin(dir, host string) gate.Origin {
	origin := gate.Origin{Host: fit(host, gate.MaxLabelBytes)}
	if dir == "" {
		return origin
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for top := dir; ; top = filepath.Dir(top) {
		if head, ok := readHead(top); ok {
			dir, origin.Branch = top, fit(branchName(head), gate.MaxLabelBytes)
			break
		}
		if top == filepath.Dir(top) {
			break
		}
	}
	origin.Project = fit(dir, gate.MaxProjectBytes)
	return origin
}

// readHead reports whether dir is the top of a working tree, and returns its HEAD if that can be read.
func readHead(dir string) (head string, ok bool) {
	dotGit := filepath.Join(dir, ".git")
	// In a linked worktree or a submodule, .git is a file that names the real folder.
	gitDir, linked := strings.CutPrefix(readGitFile(dotGit), "gitdir: ")
	if !linked {
		gitDir = dotGit
	} else if !filepath.IsAbs(gitDir) {
		gitDir = filepath.Join(dir, gitDir)
	}
	head = readGitFile(filepath.Join(gitDir, "HEAD"))
	return head, linked || head != ""
}

// readGitFile returns the text of a small regular file, and nothing for anything else.
func readGitFile(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxGitFileBytes {
		return ""
	}
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

func branchName(head string) string {
	ref, symbolic := strings.CutPrefix(head, "ref: ")
	switch {
	case !symbolic:
		return head[:min(len(head), shortCommitLength)]
	case ref == "refs/heads/.invalid":
		return "" // A repository in the reftable format keeps only this placeholder in the file.
	}
	return strings.TrimPrefix(ref, "refs/heads/")
}

// fit makes text valid UTF-8 of at most limit bytes. If that changes it, a hash of the original is
// added, so that different texts stay different. The end is kept, since it says most about a path.
func fit(text string, limit int) string {
	if len(text) <= limit && utf8.ValidString(text) {
		return text
	}
	const ellipsis = "…"
	hash := " #" + gate.Digest([]byte(text))[:16]
	text = strings.ToValidUTF8(text, "\uFFFD")
	if excess := len(text) + len(hash) - limit; excess > 0 {
		text = ellipsis + strings.ToValidUTF8(text[excess+len(ellipsis):], "")
	}
	return text + hash
}
