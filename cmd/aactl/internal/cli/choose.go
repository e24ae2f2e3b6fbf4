package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

func (a *app) choose() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "choose ID [DIGEST] --option OPTION",
		Short: "Answer a question with one of its options",
		Long: `Answer a question with one of its options. To take none of them, reject it.

Without DIGEST it shows the question and asks, which needs a terminal.
The answer is advice: the agent takes the step itself.`,
		Example: "  aactl choose k3x9 --option staging",
		Args:    takesTarget,
	}
	option := cmd.Flags().String("option", "", "the ID of the `OPTION`, as aactl show prints it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, id := cmd.Context(), escape.Word(args[0])
		switch {
		case *option == "":
			return usagef("name an option with --option; `aactl show %s` lists them", id)
		case len(args) == 2:
			return a.sendChoice(ctx, args[0], api.Choice{Digest: args[1], Option: *option})
		case !a.interactive():
			return usagef("there is no terminal to ask on; read it with `aactl show %[1]s`, then run `aactl choose %[1]s DIGEST --option %s`", id, escape.Word(*option))
		}
		r, err := a.pending(ctx, args[0])
		switch {
		case err != nil:
			return err
		case !r.Can(gate.VerbChoose):
			return gate.Errorf(gate.CodeInvalid, "%s is not a question; answer it with `aactl approve %[1]s`", r.ID)
		case !slices.ContainsFunc(r.Options, func(o api.Option) bool { return o.ID == *option }):
			return needsOption(r, "has no option "+escape.Word(*option))
		}
		if err := a.confirm(ctx, r, "Answer "+r.ID+" with this option?", a.screen().style().Option("Option", r.Options, *option)...); err != nil {
			return err
		}
		return a.sendChoice(ctx, r.ID, api.Choice{Digest: r.Digest, Option: *option})
	}
	return cmd
}

func (a *app) sendChoice(ctx context.Context, id string, choice api.Choice) error {
	p, err := a.send(ctx, api.Approve, id, func(ctx context.Context) (api.Proposal, error) { return a.client.Choose(ctx, id, choice) })
	if err != nil {
		return err
	}
	return a.decided("Answered", p)
}

// needsOption refuses any other answer to a question, and says which it takes.
func needsOption(r api.Review, why string) error {
	ids := make([]string, len(r.Options))
	for i, o := range r.Options {
		ids[i] = escape.Word(o.ID)
	}
	return gate.Errorf(gate.CodeInvalid, "%s %s; answer it with `aactl choose %[1]s --option OPTION`, where OPTION is one of: %[3]s", r.ID, why, strings.Join(ids, ", "))
}
