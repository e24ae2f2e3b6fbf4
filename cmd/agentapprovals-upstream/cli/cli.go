// Package cli holds the command line of agentapprovals-upstream. It is not internal, so that the man page can be made from it.
package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/config"
)

// Root returns the program's only command.
func Root() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "agentapprovals-upstream NAME --config FILE",
		Short: "Run one upstream for the AgentApprovals daemon",
		Long: `Run one upstream for the AgentApprovals daemon, which is on standard input and output.

You do not run this program yourself. The upstream's systemd unit does, or
"agentapprovalsd --dir". It starts the command, or connects to the URL, that the
table [upstream.NAME] in FILE gives.`,
		Version:       api.Version,
		Args:          cobra.ExactArgs(1),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(_ *cobra.Command, args []string) error {
			c, err := config.Load(file)
			if err != nil {
				return err
			}
			u := c.Upstreams[args[0]]
			if u == nil {
				return fmt.Errorf("%s has no upstream %q", file, args[0])
			}
			return u.Serve(u.Timeout.Get())
		},
	}
	cmd.Flags().StringVar(&file, "config", "", "the TOML `file` that holds the upstream's table")
	cobra.CheckErr(cmd.MarkFlagRequired("config"))
	return cmd
}
