package doctor

import (
	"context"

	"github.com/go-json-experiment/json"

	"agentapprovals/cmd/aactl/internal/admin/host"
	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/export/git/repo"
)

// sandboxes checks that the hosts' settings in the agent's account let git reach the gate.
func (e *checkup) sandboxes(ctx context.Context, agent repo.Runner) {
	for _, h := range host.All() {
		c := e.check(h.Program+"-sandbox", system.AgentAccount)
		switch state, err := sandboxState(ctx, agent, h); {
		case err != nil:
			c.unknown(err)
		case state == host.Open, state == host.OpenNested:
			c.pass("%s", h.Describe(state))
		case state == host.Forbidden:
			c.fail(Note, "if the agent should push, take that setting out and run `"+e.setup()+"`", "%s", h.Describe(state))
		default:
			c.fail(Broken, e.setup(), "%s", h.Describe(state))
		}
	}
}

// sandboxState has the agent read its own files, since root must not follow the links that it can make.
func sandboxState(ctx context.Context, agent repo.Runner, h host.Host) (host.SandboxState, error) {
	self, err := system.Find("aactl")
	if err != nil {
		return "", err
	}
	var out repo.Buffer
	if err := agent.Check(ctx, "as the agent", repo.Command{Args: []string{self, "host", "sandbox", h.Program, "--check", "--json"}, Stdout: &out}); err != nil {
		return "", err
	}
	var report host.SandboxReport
	err = json.Unmarshal([]byte(out.String()), &report)
	return report.Sandbox, err
}
