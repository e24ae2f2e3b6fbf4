package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"agentapprovals/cmd/aactl/internal/review/decision"
	"agentapprovals/daemon/api"
)

func (a *app) output() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "output ID",
		Short: "Print a plan's progress and output",
		Long: `Print what a plan's call has reported so far. Invisible characters are marked.
The plan's state goes to standard error.

With --json it prints one object, or with --follow one line for each update.`,
		Example: `  aactl output k3x9
  aactl output k3x9 --follow`,
		Args: takes(1, 1),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing until the plan has an outcome")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *follow {
			return a.followOutput(cmd, args[0])
		}
		var all strings.Builder
		var last api.Progress
		for more := true; more; more = last.Output != "" && !last.Done {
			var err error
			if last, err = a.client.Progress(cmd.Context(), args[0], "", last.Offset, 0); err != nil {
				return err
			}
			all.WriteString(last.Output)
		}
		if last.Output = all.String(); a.json {
			return a.out.json(last)
		}
		var err error
		a.progressPrinter(func(text string) { err = a.printOutput(text) })(last)
		a.noteState(last)
		return err
	}
	return cmd
}

func (a *app) followOutput(cmd *cobra.Command, id string) error {
	var previous api.Progress
	var printErr error
	show := a.progressPrinter(func(text string) { printErr = a.printOutput(text) })
	last, err := decision.Follow(cmd.Context(), a.client, id, func(p api.Progress) bool {
		if !a.json {
			show(p)
		} else if p.Output != "" || p.Done || p.WaitingFor != previous.WaitingFor || p.Proposal.State != previous.Proposal.State {
			printErr = a.out.json(p)
		}
		previous = p
		return printErr == nil
	})
	if err == nil && !a.json {
		a.noteState(last)
	}
	return cmp.Or(err, printErr)
}

// progressPrinter returns a function that passes on new output, and notes what the plan waits for whenever that changes.
func (a *app) progressPrinter(output func(text string)) func(api.Progress) {
	waitingFor := ""
	return func(p api.Progress) {
		if p.WaitingFor != "" && p.WaitingFor != waitingFor {
			a.note("queued, and waiting for %s", p.WaitingFor)
		}
		waitingFor = p.WaitingFor
		output(p.Output)
	}
}

// printOutput leaves the gutter out for a pipe, where no line of ours could be forged.
func (a *app) printOutput(text string) error {
	if isTerminal(a.out.File) {
		return a.out.lines(a.out.style().Output(text)...)
	}
	var rows []string
	for line := range strings.Lines(text) {
		rows = append(rows, a.out.style().Hang("", strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))...)
	}
	return a.out.lines(rows...)
}

func (a *app) noteState(last api.Progress) {
	switch p := last.Proposal; {
	case p.Redacted:
		a.note("%s is %s, and its output was redacted", p.ID, p.State)
	case last.Offset == 0:
		a.note("%s is %s, and has no output", p.ID, p.State)
	default:
		a.note("%s is %s", p.ID, p.State)
	}
}
