package cli

import "github.com/spf13/cobra"

func (a *app) status() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show whether the daemon runs, is isolated, and has work for you",
		Example: "  aactl status\n  aactl status --json | jq .pending",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := a.client.Status(cmd.Context())
			if err != nil {
				return err
			}
			style := a.out.style()
			return a.print(status, append(style.Status(status), style.Attention(status)...)...)
		},
	}
}
