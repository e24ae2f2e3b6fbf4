package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"agentapprovals/cmd/aactl/internal/review/inbox"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
)

func (a *app) inbox() *cobra.Command {
	var options inbox.Options
	cmd := &cobra.Command{
		Use:   "inbox [ID]",
		Short: "Read and decide all that is waiting, on one live screen",
		Long: `Read and decide all that is waiting, on one live screen. With ID it opens on
that proposal.

It also lists plans that are queued or running, with their output, approved
documents that nobody has exported, and what has expired or failed, until you
dismiss it. It rings the bell when a proposal arrives.

Space pages, n goes to the next change, Tab to the next proposal, a approves,
r rejects, e edits, m allows more like this, ? lists every key and q quits.
If some changes have not been on screen, approving takes the word yes.`,
		Example: `  aactl inbox
  aactl inbox k3x9
  aactl inbox --project shop`,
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
			options.Start, options.StateFile = start.Proposal, inbox.StateFile(a.layout)
			options.Project = strings.TrimRight(options.Project, "/")
			if dir, err := os.Getwd(); err == nil && options.Project == "." {
				// An agent's clone has the name of the owner's folder, and another path.
				options.Project = filepath.Base(apiclient.FindOrigin(dir, "").Project)
			}
			record, err := inbox.Run(cmd.Context(), a.client, a.in, a.out.File, a.out.style(), options)
			var rows []string
			for _, line := range record {
				rows = append(rows, a.out.style().Hang("- ", line)...)
			}
			return errors.Join(err, a.out.lines(rows...))
		},
	}
	cmd.Flags().StringVar(&options.Project, "project", "", "list only the project with this `NAME` or path; . is the one that you are in")
	return cmd
}
