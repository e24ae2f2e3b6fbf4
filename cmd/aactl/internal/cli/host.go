package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"agentapprovals/cmd/aactl/internal/admin/host"
	"agentapprovals/daemon/apiclient"
)

// hostChange is what `aactl host` prints as JSON.
type hostChange struct {
	Host   string `json:"host"`
	Plugin string `json:"plugin,omitempty"`
	Server string `json:"server,omitempty"`
}

func (a *app) host() *cobra.Command {
	return group("host", "Connect this account's Claude Code or Codex to the gate", a.hostAdd(), a.hostRemove(), a.hostSandbox(), a.hostRepair())
}

func (a *app) hostAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add HOST [UPSTREAM]",
		Short: "Install the plugin in a host, or register an upstream's plans with it",
		Long: `Install the plugin in a host, or register an upstream's plans with it. The host
then runs the gate's tools, and no others, without a prompt of its own.

HOST is claude or codex. It changes the settings of the account that runs it;
for the agent account, "sudo aactl setup" does this. It leaves the host's sandbox
as it is: see "aactl host sandbox".`,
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

func (a *app) hostSandbox() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sandbox HOST",
		Short: "Let git and aacall reach the gate from a host's own sandbox",
		Long: `Let git and aacall reach the gate from a host's own sandbox, which blocks Unix sockets.
It does not turn the sandbox on or off.

Claude Code keeps every command in its sandbox and allows Unix sockets there, but hides
/run apart from the gate's socket. Where /proc/sys is read-only, that takes its weaker
mode for containers. Codex runs git push, fetch, pull, clone and ls-remote outside its
sandbox, to any address, and aacall too.

It changes the settings of the account that runs it; for the agent account,
"sudo aactl setup" does this.`,
		Example: "  aactl host sandbox claude\n  aactl host sandbox codex --undo",
		Args:    takes(1, 1),
	}
	undo := cmd.Flags().Bool("undo", false, "take the settings out again")
	check := cmd.Flags().Bool("check", false, "change nothing, and say whether the settings are there")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		h, err := hostOf(args)
		switch {
		case err != nil:
			return err
		case *undo && *check:
			return usageError("give --undo or --check, not both")
		case !*check:
			if err := h.SetSandbox(apiclient.EndpointFromEnv().Socket, !*undo); err != nil {
				return err
			}
		}
		state, err := h.Sandbox(apiclient.EndpointFromEnv().Socket)
		if err != nil {
			return err
		}
		return a.print(host.SandboxReport{Host: h.Program, Sandbox: state}, h.Describe(state)+".")
	}
	return cmd
}

// hostRepair is run as the agent before `aactl run` starts a host, which may have been installed since set-up.
func (a *app) hostRepair() *cobra.Command {
	return &cobra.Command{
		Use: "repair HOST", Hidden: true, Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := hostOf(args)
			if err != nil {
				return err
			}
			dir, err := pluginFolder("")
			if err != nil {
				return err
			}
			return h.Repair(cmd.Context(), dir, apiclient.EndpointFromEnv().Socket)
		},
	}
}

// hostOf reads HOST [UPSTREAM].
func hostOf(args []string) (h host.Host, err error) {
	h, known := host.Find(args[0])
	if !known {
		err = usagef("unknown host %q; name claude or codex", args[0])
	} else if len(args) == 2 {
		err = checkUpstreamName(args[1])
	}
	return h, err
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
