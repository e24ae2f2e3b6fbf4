package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/cmd/aactl/internal/review/render"
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// driftPatience is how long a slow upstream can hold up a proposal's display.
const driftPatience = 2 * time.Second

func (a *app) show() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a proposal, with all of its source",
		Long: `Show a proposal: its agent, deadline, digest and checks, and all of its source.
Invisible characters are marked, as in <U+200B>.

A revised document comes with its diff from the last version, and a plan with
whether it has drifted. Long output goes through $PAGER, or else less.`,
		Example: `  aactl show k3x9
  aactl show k3x9 --raw | sha256sum`,
		Args: takes(1, 1),
	}
	raw := cmd.Flags().Bool("raw", false, "write the exact bytes that the digest covers, to a pipe or a file")
	noPager := cmd.Flags().Bool("no-pager", false, "print long output straight to the terminal")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *raw && a.json:
			return usageError("give --raw or --json, not both")
		case *raw && isTerminal(a.out.File):
			return fmt.Errorf("raw bytes could control this terminal; send them to a pipe or a file, or read them with `aactl show %s`", escape.Word(args[0]))
		}
		r, err := a.client.Review(cmd.Context(), args[0])
		switch {
		case err != nil:
			return err
		case *raw:
			_, err = a.out.WriteString(r.Payload)
			return err
		case a.json:
			return a.out.json(r)
		}
		rows, err := a.review(cmd.Context(), a.out.style(), r)
		switch {
		case err != nil:
			return err
		case *noPager:
			return a.out.lines(rows...)
		default:
			return a.page(rows)
		}
	}
	return cmd
}

// review lays out r with what came before it and, for a pending plan, whether it has drifted.
func (a *app) review(ctx context.Context, style render.Style, r api.Review) ([]string, error) {
	history, err := a.client.History(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	background := style.History(r, history, time.Local)
	// An edit's preview has only just read the value before.
	if r.Kind == api.KindPlan && r.State == gate.Pending && r.OriginalDigest == "" {
		ctx, cancel := context.WithTimeout(ctx, driftPatience)
		defer cancel()
		drift, err := a.client.Drift(ctx, r.ID)
		if ctx.Err() != nil {
			drift.Message = "the upstream did not answer in " + driftPatience.String()
		} else if err != nil {
			drift.Message = err.Error()
		}
		background = append(background, style.Drift(drift)...)
	}
	rows := style.Review(r, time.Now())
	if len(background) > 0 {
		rows = append(append(rows, ""), background...)
	}
	return rows, nil
}

// page prints rows, through a pager if they overflow a terminal.
func (a *app) page(rows []string) error {
	_, height, err := term.GetSize(int(a.out.Fd()))
	pager, set := os.LookupEnv("PAGER")
	if !set {
		// Not from the caller's PATH, which may lead into a project. With none, the rows are printed.
		pager, _ = system.Find("less")
	}
	if err != nil || len(rows) < height || pager == "" || !a.interactive() || cmp.Or(os.Getenv("TERM"), "dumb") == "dumb" {
		return a.out.lines(rows...)
	}
	// The setting is the owner's own shell text. -R passes our colours, and no other control code.
	cmd := exec.Command("/bin/sh", "-c", pager)
	cmd.Env = append(os.Environ(), "LESS="+cmp.Or(os.Getenv("LESS"), "-FX")+" -R", "LESSSECURE=1")
	cmd.Stdin = strings.NewReader(strings.Join(rows, "\n") + "\n")
	// The shell answers 126 or 127 for a pager that it cannot start. Any other end is the reader's choice.
	if err := a.attend(cmd); err != nil && (cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == 126 || cmd.ProcessState.ExitCode() == 127) {
		return a.out.lines(rows...)
	}
	return nil
}
