package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"agentapprovals/cmd/aactl/internal/admin/restore"
	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/gate/escape"
)

func (a *app) restore() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "With sudo: put a backup in the place of the database",
		Long: `Wait for any running plan, stop the service, put a file from "aactl backup" in the
place of its database, and start it. The former database is kept, and put back if the
service does not start. Whatever was ready to be carried out in the copy is closed,
so nothing happens twice.

With AA_SERVICE_DIR it needs no sudo: stop the daemon first, and start it afterwards.`,
		Example: "  sudo aactl restore approvals.db",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var r restore.Result
			if !a.layout.System {
				r, err = restore.Folder(a.layout, args[0])
			} else if err = system.Require("aactl restore " + escape.Word(args[0])); err == nil {
				r, err = restore.Service(cmd.Context(), args[0], a.tell)
			}
			if err != nil {
				return err
			}
			return a.print(r, a.restoreLines(args[0], r)...)
		},
	}
}

func (a *app) restoreLines(file string, r restore.Result) (lines []string) {
	row := func(head, text string) { lines = append(lines, a.out.style().Field(head, text)...) }
	row("Restored", file)
	if r.Kept != "" {
		row("Kept", "the former database, in "+r.Kept)
	}
	for _, e := range r.Closed {
		row("Closed", fmt.Sprintf("%s %s is now %s: %s", e.Kind, e.ProposalID, e.State, e.Title))
	}
	switch {
	case !r.Started:
		row("Closed", "at the next start, whatever was ready to be carried out in the copy; `aactl log` then lists it")
	case len(r.Closed) == 0:
		row("Closed", "nothing was open in the copy")
	default:
		row("Warning", "these may have been carried out after the copy was taken; check before you approve them again")
	}
	row("Agents", "they are as in the copy, except that one you have removed since stays removed, and one whose token you have rotated keeps its newest token")
	if r.Started {
		row("Next", "aactl log --verify && sudo aactl doctor")
	} else {
		row("Next", "agentapprovalsd --dir "+escape.Word(a.layout.State))
	}
	return lines
}
