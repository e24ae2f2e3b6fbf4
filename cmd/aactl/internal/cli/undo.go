package cli

import (
	"time"

	"github.com/spf13/cobra"
)

func (a *app) undo() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo ID [DIGEST]",
		Short: "Put back what an applied plan changed",
		Long: `Put back what an applied plan changed.

It makes a new plan from the undo in the tool's write table, shows it, and asks
as aactl approve does. Nothing changes until you approve that plan. Without a
terminal, or with --json, it prints the plan and leaves it pending.

For a batch it undoes the calls that applied, in reverse order, and names those
that it cannot undo. DIGEST is that of the plan to undo.`,
		Example: "  aactl undo k3x9",
		Args:    takesTarget,
	}
	cmd.Flags().BoolVar(&a.full, "full", false, fullUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		t, err := a.target(ctx, args)
		if err != nil {
			return err
		}
		p, err := a.client.Undo(ctx, t.id, t.digest)
		if err != nil {
			return err
		}
		if a.json {
			return a.print(p)
		}
		r, err := a.pending(ctx, p.ID)
		if err != nil {
			return err
		}
		if !a.interactive() {
			layout, drift, err := a.layOut(a.out.style(), r, a.driftCheck(ctx, r.ID))
			if err != nil {
				return err
			}
			defer a.note("nothing is undone yet; to approve this, run `aactl approve %s %s`", r.ID, r.Digest)
			return a.out.lines(layout.Show(drift, time.Now())...)
		}
		if err := a.confirm(ctx, r, "Approve "+r.ID+"?"); err != nil {
			return err
		}
		return a.approveTarget(ctx, r.ID, r.Digest)
	}
	return cmd
}
