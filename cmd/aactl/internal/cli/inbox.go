package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"agentapprovals/cmd/aactl/internal/review/inbox"
	"agentapprovals/daemon/api"
)

func (a *app) inbox() *cobra.Command {
	return &cobra.Command{
		Use:   "inbox [ID]",
		Short: "Read and decide all that is waiting, on one live screen",
		Long: `Read and decide all that is waiting, on one live screen. With ID it opens on
that proposal.

It also lists plans that are queued or running, with their output, and approved
documents that nobody has exported.

Space pages, Tab goes to the next proposal, a approves, r rejects, e edits,
c answers a question, f shows what is left out, ? lists every key and q quits.
Approval is offered once the change and the end of the page have been on screen.`,
		Example: `  aactl inbox
  aactl inbox k3x9`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if a.json || !a.interactive() || os.Getenv("TERM") == "dumb" {
				return usageError("the inbox needs a terminal, and prints no JSON; use `aactl list`, `aactl show ID` and `aactl approve ID DIGEST`")
			}
			var start api.Review
			if len(args) == 1 {
				start, err = a.client.Review(cmd.Context(), args[0])
			} else {
				_, err = a.client.Status(cmd.Context())
			}
			if err != nil {
				return err
			}
			record, err := inbox.Run(cmd.Context(), a.client, a.in, a.out.File, a.out.style(), start.Proposal)
			var rows []string
			for _, line := range record {
				rows = append(rows, a.out.style().Hang("- ", line)...)
			}
			return errors.Join(err, a.out.lines(rows...))
		},
	}
}
