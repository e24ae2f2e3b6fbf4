package clone

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/export/git/repo"
)

// List returns the agent's clones. Dir comes from the agent and is untrusted, so the owner's git never runs there. It is
// empty for a clone whose recorded source does not match its path.
func List(ctx context.Context, agent repo.Runner) (all []*Project, err error) {
	git, err := system.Find("git")
	if err != nil {
		return nil, err
	}
	var out repo.Buffer
	const script = `test ! -d "$0" || find "$0" -mindepth 2 -maxdepth 2 -type d ! -path "$0/.new/*" -print0`
	if err := agent.Check(ctx, "find", repo.Command{Args: []string{"sh", "-c", script, Root}, Stdout: &out}); err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(slices.Values(repo.Records(out.String()))) {
		if path != filepath.Clean(path) || filepath.Dir(filepath.Dir(path)) != Root {
			continue
		}
		p := &Project{Clone: path, agent: agentRepo(git, path, agent)}
		if dir, _ := p.agent.Output(ctx, "config", "--local", sourceKey); filepath.IsAbs(dir) && dir == filepath.Clean(dir) && clonePath(dir) == path {
			p.Dir = dir
		}
		all = append(all, p)
	}
	return all, nil
}

// Remove deletes the clone, with whatever work is in it.
func (p *Project) Remove(ctx context.Context) error {
	if p.Dir != "" && p.InUse() {
		return errors.New("an agent is working in this clone; end it first")
	}
	// Build tools leave read-only folders.
	return p.asAgent(ctx, "", "sh", "-c", `rm -rf "$0" 2>/dev/null || { chmod -R u+rwX "$0" && rm -rf "$0"; }`, p.Clone)
}
