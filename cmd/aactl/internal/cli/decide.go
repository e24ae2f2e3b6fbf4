package cli

import (
	"context"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"agentapprovals/cmd/aactl/internal/review/prompt"
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// takesTarget accepts ID [DIGEST].
func takesTarget(cmd *cobra.Command, args []string) error {
	if len(args) == 2 && !gate.IsDigest(args[1]) {
		return usageError("a DIGEST is given whole: the 64 lower-case hex digits that `aactl show` prints")
	}
	return takes(1, 2)(cmd, args)
}

// target reads ID [DIGEST], and looks the digest up if it is not given.
func (a *app) target(ctx context.Context, args []string) (gate.Target, error) {
	if len(args) == 2 {
		return gate.Target{ID: args[0], Digest: args[1]}, nil
	}
	r, err := a.client.Review(ctx, args[0])
	return gate.Target{ID: r.ID, Digest: r.Digest}, err
}

func (a *app) decide(ctx context.Context, verb api.Verb, done string, t gate.Target) error {
	p, err := a.client.Decide(ctx, verb, t.ID, t.Digest)
	if err != nil {
		return err
	}
	return a.decided(done, p)
}

func (a *app) decided(done string, p api.Proposal) error {
	return a.print(p, a.out.style().Decision(done, p, time.Now())...)
}

// pending returns a proposal that is worth asking about.
func (a *app) pending(ctx context.Context, id string) (api.Review, error) {
	r, err := a.client.Review(ctx, id)
	switch {
	case err != nil || r.State == gate.Pending:
		return r, err
	case r.State == gate.Expired && r.Kind == api.KindDocument:
		return r, gate.Errorf(gate.CodeWrongState, "%s is expired; reopen it with `aactl renew %s`", r.ID, r.ID)
	default:
		return r, gate.Errorf(gate.CodeWrongState, "%s is %s, not pending; `aactl log %s` shows how", r.ID, r.State, r.ID)
	}
}

// confirm shows r, then notes, and returns nil only for a clear yes.
func (a *app) confirm(ctx context.Context, r api.Review, question string, notes ...string) error {
	screen := a.screen()
	style := screen.style()
	rows, err := a.review(ctx, style, r)
	if err != nil {
		return err
	}
	if err := screen.lines(slices.Concat(rows, style.Recap(r), notes)...); err != nil {
		return err
	}
	yes, err := prompt.Confirm(a.in, screen, question)
	if err != nil || yes {
		return err
	}
	return gate.Errorf(gate.CodeInvalid, "nothing was decided; to say no, use `aactl reject %s`", r.ID)
}

func (a *app) approve() *cobra.Command {
	return &cobra.Command{
		Use:   "approve ID [DIGEST]",
		Short: "Approve the exact bytes of a proposal",
		Long: `Approve the exact bytes of a proposal.

Without DIGEST it shows the proposal and asks, which needs a terminal. Only a
yes typed after the question appeared counts, and only for what was shown.

For a plan it waits for the outcome, and exits 1 unless the plan was applied.
The daemon makes the call, so that goes on if aactl is interrupted.`,
		Example: `  aactl approve k3x9
  aactl approve k3x9 "$(sha256sum < reviewed.md | cut -c1-64)"`,
		Args: takesTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 {
				return a.approveTarget(cmd.Context(), args[0], args[1])
			}
			if !a.interactive() {
				return usagef("there is no terminal to ask on; read it with `aactl show %[1]s`, then run `aactl approve %[1]s DIGEST`", escape.Word(args[0]))
			}
			r, err := a.pending(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if r.Options != nil {
				return needsOption(r, "is a question")
			}
			if err := a.confirm(cmd.Context(), r, "Approve "+r.ID+"?"); err != nil {
				return err
			}
			return a.approveTarget(cmd.Context(), r.ID, r.Digest)
		},
	}
}

func (a *app) reject() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "reject ID [DIGEST]",
		Short:   "Reject a pending proposal",
		Example: `  aactl reject k3x9 --reason "Say how you tested it"`,
		Args:    takesTarget,
	}
	reason := cmd.Flags().String("reason", "", "`TEXT` that tells the agent why")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !utf8.ValidString(*reason) {
			return usageError("the reason is not UTF-8")
		}
		t, err := a.target(cmd.Context(), args)
		if err != nil {
			return err
		}
		p, err := a.client.Reject(cmd.Context(), t.ID, api.Rejection{Digest: t.Digest, Reason: *reason})
		if err != nil {
			return err
		}
		return a.decided("Rejected", p)
	}
	return cmd
}

func (a *app) revoke() *cobra.Command {
	return a.verb(api.Revoke, "Revoked", "Take back an approval that has not been carried out")
}

func (a *app) renew() *cobra.Command {
	return a.verb(api.Renew, "Renewed", "Reopen an expired document, for a new approval")
}

func (a *app) reconcile() *cobra.Command {
	return a.verb(api.Reconcile, "Reconciled", "Settle an unknown outcome, if its effect stands exactly as approved")
}

func (a *app) abandon() *cobra.Command {
	return a.verb(api.Abandon, "Abandoned", "Close an unknown outcome for good")
}

// verb returns a decision that sets nothing going, and so needs no question.
func (a *app) verb(verb api.Verb, done, short string) *cobra.Command {
	return &cobra.Command{
		Use:     string(verb) + " ID [DIGEST]",
		Short:   short,
		Long:    short + ".\n\nWithout DIGEST it names the proposal's current digest.",
		Example: "  aactl " + string(verb) + " k3x9",
		Args:    takesTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := a.target(cmd.Context(), args)
			if err != nil {
				return err
			}
			return a.decide(cmd.Context(), verb, done, t)
		},
	}
}
