package clone

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/cmd/aactl/internal/run/lend"
	"agentapprovals/export/git/repo"
	"agentapprovals/export/git/review"
)

// Check says why the commits must not reach the owner's files, by a fast-forward or by a merge.
func (pull *Pull) Check(ctx context.Context) error {
	for _, step := range pull.All() {
		if err := step.check(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (pull *Pull) check(ctx context.Context) error {
	r, p := pull.Review, pull.project
	if i := slices.IndexFunc(r.Warnings, func(w review.Warning) bool { return w.Kind == review.EmbeddedRepository }); i >= 0 {
		return fmt.Errorf("refused: %s is a git repository embedded as plain files, and could make your git run any command; have the agent take it out of these commits",
			p.within+r.Warnings[i].Subject)
	}
	if pull.tree == nil && pull.Submodule != "" {
		return nil
	}
	if pull.tree != nil {
		p = pull.tree
	}
	now, err := readRefs(ctx, p.own, heads)
	if err != nil {
		return err
	}
	if now.branches()[pull.Into] != r.Old || pull.tree != nil && now.branch != pull.Into {
		return fmt.Errorf("your %s has moved since the review was made; run `aactl pull` again", pull.Into)
	}
	if pull.tree == nil {
		return nil
	}
	files, err := p.conflictingFiles(ctx, r.Files)
	if len(files) > 0 {
		return fmt.Errorf("refused: that would overwrite changed, untracked or ignored files of yours: %s; commit them or move them away, or have the agent leave them out", Summarize(files))
	}
	return err
}

// Summarize names the first few of a list.
func Summarize(names []string) string {
	const few = 5
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}

// conflictingFiles returns the owner's untracked files at the paths that change. git has such a
// check too, but passes over ignored files in a true merge or a first one, and over a submodule's files.
func (p *Project) conflictingFiles(ctx context.Context, files []*review.File) ([]string, error) {
	index, err := p.own.Output(ctx, "ls-files", "-z")
	if err != nil {
		return nil, err
	}
	changes, err := status(ctx, p.own, "--untracked-files=no", "--ignore-submodules=all")
	if err != nil {
		return nil, err
	}
	tracked, changed := map[string]bool{}, map[string]bool{}
	for _, path := range repo.Records(index) {
		tracked[path] = true
	}
	for _, c := range changes {
		changed[c.path] = true
	}
	var found []string
	for _, f := range files {
		switch {
		case changed[f.Old.Path]:
			found = append(found, p.within+f.Old.Path)
		case changed[f.New.Path]:
			found = append(found, p.within+f.New.Path)
		case f.New.Mode == review.Absent, f.Old.Mode == review.Submodule && f.New.Mode == review.Submodule && f.Old.Path == f.New.Path:
		default:
			if path := p.conflictAt(f.New.Path, tracked); path != "" {
				found = append(found, p.within+path)
			}
		}
	}
	return distinct(found), nil
}

// conflictAt returns an untracked file that writing path would replace, or another repository that it would write into.
func (p *Project) conflictAt(path string, tracked map[string]bool) (found string) {
	at := ""
	for name := range strings.SplitSeq(path, "/") {
		at = filepath.Join(at, name)
		info, err := os.Lstat(filepath.Join(p.Dir, at))
		if err != nil || !info.IsDir() && tracked[at] {
			return ""
		}
		if _, err := os.Lstat(filepath.Join(p.Dir, at, ".git")); !info.IsDir() || err == nil {
			return at
		}
	}
	_ = filepath.WalkDir(filepath.Join(p.Dir, path), func(full string, entry fs.DirEntry, err error) error {
		if name, _ := filepath.Rel(p.Dir, full); err != nil || !entry.IsDir() && !tracked[name] {
			found = name
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// warn adds the warnings that depend on the owner's own configuration.
func (p *Project) warn(ctx context.Context, r *review.Review) {
	obeyed, warned := p.executedPaths(), map[string]bool{}
	for _, w := range r.Warnings {
		warned[w.Subject] = warned[w.Subject] || w.Kind == review.Hook
	}
	var added strings.Builder
	for _, f := range r.Files {
		if slices.ContainsFunc(obeyed, func(path string) bool { return system.Within(filepath.Join(p.Dir, f.New.Path), path) }) && !warned[f.New.Path] {
			r.Warnings = append(r.Warnings, review.Warning{Kind: review.Hook, Subject: f.New.Path, Message: "is a hook, a script or a configuration file that your git uses"})
		}
		if f.Old.Mode == review.Absent || f.Old.Path != f.New.Path {
			added.WriteString("./" + f.New.Path + "\x00")
		}
	}
	// git refuses to say for a path behind a symlink or in a submodule, and the review warns of those anyway.
	out, _ := p.own.Feed(ctx, added.String(), "check-ignore", "--no-index", "-z", "--stdin")
	for _, path := range repo.Records(out) {
		r.Warnings = append(r.Warnings, review.Warning{Kind: review.Ignored, Subject: strings.TrimPrefix(path, "./"), Message: "is added at a path that you ignore"})
	}
}

// commandKey matches the settings that make git run a command in the course of everyday work.
var commandKey = regexp.MustCompile(`^(core\.fsmonitor|diff\.external|(filter|diff|merge|hook)\..+\.(clean|smudge|process|textconv|command|driver))$`)

// executedPaths returns the owner's hooks, the scripts that those and the configuration name, and the included configuration files.
func (p *Project) executedPaths() (paths []string) {
	from := func(dir, path string) string {
		if path = lend.Expand(path, os.Getenv("HOME")); !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		return path
	}
	hooks := filepath.Join(p.commonDir, "hooks")
	for _, s := range p.config {
		switch {
		case s.value == "":
		case s.key == "core.hookspath":
			hooks = from(p.Dir, s.value)
		case commandKey.MatchString(s.key):
			for word := range strings.FieldsSeq(s.value) {
				paths = append(paths, from(p.Dir, strings.Trim(word, `"'`)))
			}
		case strings.HasPrefix(s.key, "include") && strings.HasSuffix(s.key, ".path"):
			paths = append(paths, from(filepath.Dir(from(p.Dir, s.file)), s.value))
		}
	}
	entries, _ := os.ReadDir(hooks)
	for _, entry := range entries {
		paths = append(paths, system.Resolved(filepath.Join(hooks, entry.Name())))
	}
	return append(paths, system.Resolved(hooks))
}
