package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"

	"github.com/spf13/cobra"

	"agentapprovals/cmd/aactl/internal/review/prompt"
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

func (a *app) edit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "edit ID [DIGEST --file F]",
		Short: "Approve your own version of a proposal",
		Long: `Approve your own version of a proposal. The checks run again, and both
versions are kept.

It opens $VISUAL or $EDITOR, shows the diff and asks. If you save again before
you answer, it shows that version and asks again. With --file it approves F
without asking, in place of the version that DIGEST names.

Of a plan you edit the arguments, as JSON, and the value before is read again.
An action's preview runs again. A text of several lines stands between two """,
and is taken as it is written. The exit status is 1 unless the plan was applied.

Of a checkpoint you edit the action, as JSON, and the agent is given your values.`,
		Example: `  aactl edit k3x9
  aactl edit k3x9 "$digest" --file better.md`,
		Args: takesTarget,
	}
	file := cmd.Flags().String("file", "", "approve the file `F` in the proposal's place")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch hasFile := cmd.Flags().Changed("file"); {
		case hasFile != (len(args) == 2):
			return usageError("DIGEST and --file go together: the digest names the version that the file replaces")
		case hasFile:
			return a.editFromFile(cmd.Context(), args[0], args[1], *file)
		case !a.interactive():
			return usagef("there is no terminal to edit on; use `aactl edit %s DIGEST --file F`", escape.Word(args[0]))
		default:
			return a.editOnTerminal(cmd.Context(), args[0])
		}
	}
	return cmd
}

func (a *app) editFromFile(ctx context.Context, id, digest, file string) error {
	r, err := a.client.Review(ctx, id)
	if err != nil {
		return err
	}
	content, err := prompt.ReadEdit(file, r.EditFormat)
	if err != nil {
		return err
	}
	p, err := a.approveEdit(ctx, r.ID, api.Edit{Digest: digest, Content: content})
	if err != nil {
		return err
	}
	return a.approved(ctx, p)
}

func (a *app) editOnTerminal(ctx context.Context, id string) error {
	r, err := a.pending(ctx, id)
	if err != nil {
		return err
	}
	if r.Can(gate.VerbChoose) {
		return needsOption(r, "is a question, and is not edited")
	}
	if !r.Can(gate.VerbEdit) {
		return gate.Errorf(gate.CodeInvalid, "%s %s has nothing to edit; approve or reject it", r.Kind, r.ID)
	}
	draft, err := prompt.NewDraft(r)
	if err != nil {
		return err
	}
	p, err := a.revise(ctx, r, &draft)
	switch {
	case err != nil && draft.Changed():
		return fmt.Errorf("%w; your edit is kept in %s", err, draft.Path)
	case err != nil:
		draft.Remove()
		return err
	}
	// The call may take long, and the editor may still be open.
	err = a.approved(ctx, p)
	if draft.Unread() {
		a.note("what you saved after your answer is not part of the approval, and is kept in %s", draft.Path)
	} else {
		draft.Remove()
	}
	return err
}

// revise has the owner edit a draft until it passes the checks, then asks and approves what it showed.
func (a *app) revise(ctx context.Context, r api.Review, draft *prompt.Draft) (none api.Proposal, err error) {
	screen := a.screen()
	// The draft is named before each question, because Ctrl-C there ends aactl at once.
	kept := screen.style().Field("Draft", draft.Path)
	for err = a.runEditor(draft); err == nil; {
		var preview api.Review
		edit := api.Edit{Digest: r.Digest}
		if edit.Content, err = draft.Read(); err == nil {
			preview, err = a.client.Preview(ctx, r.ID, edit)
		}
		if err != nil {
			if err = a.offerToMend(err, kept); err == nil {
				err = a.runEditor(draft)
			}
			continue
		}
		preview.CanDrift = false // The preview has only just read the value before.
		question, notes := "Approve your edit of "+r.ID+"?", kept
		if preview.Digest == r.Digest {
			question = "Nothing was changed. Approve " + r.ID + " as it is?"
			notes = slices.Concat(kept, screen.style().Field("Note", "if your editor is still open, save there before you answer, and your edit is shown next"))
		}
		err = a.confirm(ctx, preview, question, notes...)
		if err == nil && draft.Unread() {
			err = screen.lines("", "The draft was saved after this was shown, so nothing was decided. Here is the new version.", "")
		} else if err == nil {
			edit.Expect = preview.Digest
			return a.approveEdit(ctx, r.ID, edit)
		}
	}
	return none, err
}

// offerToMend shows why an edit was refused, and returns nil if the owner wants to edit again.
func (a *app) offerToMend(cause error, notes []string) error {
	screen, refusal := a.screen(), gate.Refusal(cause)
	if refusal.Code == gate.CodeInvalid {
		refusal.Checks = gate.Checks{{Name: "edit", Message: refusal.Message}}
	} else if refusal.Code != gate.CodeChecksFailed {
		return cause
	}
	if err := screen.lines(append(screen.style().Checks(refusal.Checks), notes...)...); err != nil {
		return err
	}
	again, err := prompt.Confirm(a.in, screen, "Edit again?")
	if err != nil || again {
		return err
	}
	return gate.Errorf(gate.CodeChecksFailed, "the edit fails its checks, so nothing was decided")
}

func (a *app) runEditor(draft *prompt.Draft) error {
	editor := draft.Editor()
	editor.Stdin = a.in
	if err := a.runInForeground(editor); err != nil {
		return prompt.EditorFailed(err)
	}
	return nil
}

// runInForeground runs a program that takes over the terminal, Ctrl-C included.
func (a *app) runInForeground(cmd *exec.Cmd) error {
	cmd.Stdout, cmd.Stderr = a.screen().File, a.err.File
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	return cmd.Run()
}
