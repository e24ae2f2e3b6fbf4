package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"agentapprovals/cmd/aactl/internal/admin/host"
)

// hostChange is what `aactl host` prints as JSON.
type hostChange struct {
	Host   string `json:"host"`
	Plugin string `json:"plugin,omitempty"`
	Server string `json:"server,omitempty"`
}

func (a *app) host() *cobra.Command {
	return group("host", "Connect this account's Claude Code or Codex to the gate", a.hostAdd(), a.hostRemove())
}

func (a *app) hostAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add HOST [UPSTREAM]",
		Short: "Install the plugin in a host, or register an upstream's plans with it",
		Long: `Install the plugin in a host, or register an upstream's plans with it. The host
then runs the gate's tools, and no others, without a prompt of its own.

HOST is claude or codex. It changes the settings of the account that runs it;
for the agent account, "sudo aactl setup" does this.`,
		Example: "  aactl host add claude --plugin packaging/plugin\n  aactl host add codex ads",
		Args:    takes(1, 2),
	}
	given := cmd.Flags().String("plugin", "", "the plugin's folder `DIR` (default: the one installed with aactl)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		h, err := hostOf(args)
		switch {
		case err != nil:
			return err
		case len(args) == 2 && *given != "":
			return usageError("give UPSTREAM or --plugin, not both")
		case len(args) == 2:
			if err := h.AddUpstream(cmd.Context(), args[1]); err != nil {
				return err
			}
			server := host.Server(args[1])
			return a.print(hostChange{Host: h.Program, Server: server}, h.Name+" has "+server+" from its next session.")
		}
		dir, err := pluginFolder(*given)
		if err == nil {
			err = h.AddPlugin(cmd.Context(), dir)
		}
		if err != nil {
			return err
		}
		return a.print(hostChange{Host: h.Program, Plugin: dir}, h.Name+" has the plugin from its next session.")
	}
	return cmd
}

func (a *app) hostRemove() *cobra.Command {
	return &cobra.Command{
		Use: "remove HOST UPSTREAM", Short: "Take an upstream's plans out of a host", Example: "  aactl host remove claude ads", Args: takes(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := hostOf(args)
			if err == nil {
				err = h.RemoveUpstream(cmd.Context(), args[1])
			}
			if err != nil {
				return err
			}
			server := host.Server(args[1])
			return a.print(hostChange{Host: h.Program, Server: server}, h.Name+" no longer has "+server+".")
		},
	}
}

// hostOf reads HOST [UPSTREAM].
func hostOf(args []string) (h host.Host, err error) {
	if len(args) == 2 {
		err = checkUpstreamName(args[1])
	}
	for _, h := range host.All() {
		if h.Program == args[0] {
			return h, err
		}
	}
	return h, usagef("unknown host %q; name claude or codex", args[0])
}

func pluginFolder(dir string) (string, error) {
	if dir == "" {
		self, err := os.Executable()
		if err != nil {
			return "", fmt.Errorf("cannot find the plugin: %w", err)
		}
		dir = filepath.Join(self, "../../share/agentapprovals/plugin")
	}
	if _, err := os.Stat(filepath.Join(dir, ".mcp.json")); err != nil {
		return "", fmt.Errorf("cannot find the plugin: %w; name a clone's packaging/plugin with --plugin", err)
	}
	return filepath.Abs(dir)
}
