// Package clone keeps the agent's own clone of a project, and brings its commits back to the owner.
//
// All of it runs as the owner, who never opens a file of the clone: every command there goes through
// the agent's runner, and what comes back is untrusted. Commits cross as packs, in both
// directions. Nothing is recorded on the owner's side but the refs under refs/remotes/agent/.
package clone

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/export/git/repo"
	"agentapprovals/gate/escape"
)

// Root holds the clones.
const Root = system.AgentHome + "/projects"

// Project is one of the owner's working trees, and the agent's clone of it.
type Project struct {
	// Dir is the top of the working tree, and Clone the top of the clone.
	Dir, Clone string
	// Subfolder is the folder that was named, relative to both.
	Subfolder string

	gitDir, commonDir, objectFormat string
	// own is not set for a clone that was found from the agent's side.
	own, agent repo.Repo
	// config is the owner's.
	config config
	// within is the path of a submodule in the outermost project, with a final slash.
	within string
}

// clonePath keeps neighbouring projects side by side, so that "../library" works, and puts no clone inside another.
func clonePath(dir string) string {
	parent := filepath.Dir(dir)
	sum := sha256.Sum256([]byte(parent))
	return filepath.Join(Root, fmt.Sprintf("%.40s-%x", strings.TrimLeft(filepath.Base(parent), "./"), sum[:4]), filepath.Base(dir))
}

// Open finds the project that dir is in.
func Open(ctx context.Context, dir string, agent repo.Runner) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	p, err := open(ctx, dir, "", agent)
	switch e, _ := errors.AsType[*repo.Error](err); {
	case e != nil && strings.Contains(e.Message, "not a git repository"):
		return nil, fmt.Errorf("%s is not in a git repository, and the agent gets only commits; make one there with `git init && git add . && git commit`, leaving out any secrets", dir)
	case e != nil && strings.Contains(e.Message, "must be run in a work tree"):
		return nil, fmt.Errorf("%s is git's own folder or a bare repository; name a working tree", dir)
	case err != nil:
		return nil, err
	}
	p.Subfolder, err = filepath.Rel(p.Dir, dir)
	return p, err
}

// open puts the clone at the given path, or else at the usual one.
func open(ctx context.Context, dir, clone string, agent repo.Runner) (*Project, error) {
	own, err := system.Git(dir)
	if err != nil {
		return nil, err
	}
	out, err := own.Output(ctx, "rev-parse", "--show-object-format", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
	if err != nil {
		return nil, err
	}
	lines := strings.Split(out, "\n")
	if len(lines) != 4 {
		return nil, fmt.Errorf("cannot use %s: its path has a line break, or git is older than 2.38", dir)
	}
	p := &Project{objectFormat: lines[0], Dir: lines[1], gitDir: lines[2], commonDir: lines[3], Clone: clone}
	if clone == "" {
		p.Clone = clonePath(p.Dir)
	}
	p.agent = agentRepo(own.Git[0], p.Clone, agent)
	if p.own, err = system.Git(p.Dir); err != nil {
		return nil, err
	}
	p.config, err = readConfig(ctx, p.own)
	// Newer versions of git also take hooks from the configuration, whatever core.hooksPath says.
	for _, s := range p.config {
		if hook, ok := strings.CutSuffix(s.key, ".event"); ok && strings.HasPrefix(hook, "hook.") {
			p.own.Git = append(p.own.Git, "-c", hook+".enabled=false")
		}
	}
	return p, err
}

// agentRepo names .git, or git would take a missing submodule for the repository above it.
func agentRepo(git, dir string, agent repo.Runner) repo.Repo {
	return repo.Repo{Git: []string{git, "-C", dir, "--git-dir=.git"}, Env: []string{"GIT_LFS_SKIP_SMUDGE=1"}, Run: agent}
}

// CheckShareable refuses a folder whose repository the owner is unlikely to have meant.
func (p *Project) CheckShareable(ctx context.Context) error {
	if home := system.Resolved(os.Getenv("HOME")); system.Within(home, p.Dir) {
		return fmt.Errorf("the repository in %s covers your whole home; run `git init` in the project's own folder, and commit there", p.Dir)
	}
	if p.Subfolder == "." {
		return nil
	}
	if entry, _ := p.own.Output(ctx, "--literal-pathspecs", "ls-tree", "HEAD", "--", p.Subfolder); entry == "" {
		return fmt.Errorf("%s has no committed file; commit its files, or run `git init` there, or share %s, the repository around it",
			filepath.Join(p.Dir, p.Subfolder), escape.Word(p.Dir))
	}
	return nil
}

// asAgent runs a program other than git.
func (p *Project) asAgent(ctx context.Context, input string, args ...string) error {
	return p.agent.Run.Check(ctx, args[0], repo.Command{Args: args, Stdin: strings.NewReader(input)})
}

// Exists reports whether the agent has the clone.
func (p *Project) Exists(ctx context.Context) (bool, error) {
	err := p.asAgent(ctx, "", "test", "-e", p.Clone+"/.git")
	if repo.IsNo(err) {
		return false, nil
	}
	return err == nil, err
}

// HasSubfolder reports whether the clone has Subfolder. The commit that it is on may be older.
func (p *Project) HasSubfolder(ctx context.Context) bool {
	return p.asAgent(ctx, "", "test", "-d", filepath.Join(p.Clone, p.Subfolder)) == nil
}

// submodule is one that the owner has checked out.
type submodule struct {
	*Project
	// path is relative to the project above, and pinned is the commit that the owner's HEAD names for it.
	path, pinned string
}

func (p *Project) submodules(ctx context.Context) (all []submodule, err error) {
	if _, err := os.Stat(filepath.Join(p.Dir, ".gitmodules")); err != nil {
		return nil, nil //nolint:nilerr // There are none.
	}
	out, _ := p.own.Output(ctx, "ls-tree", "-r", "-d", "-z", "HEAD") // There may be no commit yet.
	for _, record := range repo.Records(out) {
		entry, path, _ := strings.Cut(record, "\t")
		pinned, isSubmodule := strings.CutPrefix(entry, "160000 commit ")
		if _, err := os.Lstat(filepath.Join(p.Dir, path, ".git")); !isSubmodule || err != nil {
			continue
		}
		sub, err := open(ctx, filepath.Join(p.Dir, path), filepath.Join(p.Clone, path), p.agent.Run)
		if err != nil {
			return nil, err
		}
		if sub.Dir == filepath.Join(p.Dir, path) {
			sub.within = p.within + path + "/"
			all = append(all, submodule{sub, path, pinned})
		}
	}
	return all, nil
}

// clonedSubmodules returns the submodules that are checked out in the clone, with no side of the owner's.
func (p *Project) clonedSubmodules(ctx context.Context) (cloned []*Project) {
	out, _ := p.agent.Output(ctx, "config", "-z", "--file=.gitmodules", "--get-regexp", `^submodule\..*\.path$`) // There may be none.
	for _, record := range repo.Records(out) {
		_, path, _ := strings.Cut(record, "\n")
		sub := &Project{Clone: filepath.Join(p.Clone, path), within: p.within + path + "/"}
		sub.agent = agentRepo(p.agent.Git[0], sub.Clone, p.agent.Run)
		if exists, _ := sub.Exists(ctx); exists && filepath.IsLocal(path) && sub.Clone != p.Clone {
			cloned = append(cloned, sub)
		}
	}
	return cloned
}
