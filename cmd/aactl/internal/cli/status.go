package cli

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"agentapprovals/daemon/api"
)

// maxStatusGrants is how many of the newest grants the JSON has. `aactl grant list` has all.
const maxStatusGrants = 20

type statusReport struct {
	api.Status
	LiveGrants int         `json:"liveGrants"`
	Grants     []api.Grant `json:"grants"`
}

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
			grants, err := a.client.Grants(cmd.Context())
			if err != nil {
				return err
			}
			style, report := a.out.style(), statusReport{status, len(grants), grants[:min(len(grants), maxStatusGrants)]}
			return a.print(report, slices.Concat(style.Status(status), style.LiveGrants(grants, time.Now()), style.Attention(status))...)
		},
	}
}
