// Command git-remote-aa lets git fetch and push through the approval gate.
//
// It runs in the agent's account and holds no key, so the daemon and the upstream enforce every rule.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/export/git/client"
	"agentapprovals/gate/escape"
)

const help = `Lets git fetch and push through the approval gate, with no key. git runs it for these remotes:

  aa::NAME        the git upstream NAME
  aa::NAME/REPO   a repository below an upstream whose address ends in "/"
  aa::URL         the upstream that covers URL; so does a plain URL with remote.origin.vcs=aa

A fetch needs no approval. A push becomes one plan, and waits while the owner reviews it. It succeeds
once the remote has the commits. If it stops waiting, the plan stays, and the same push joins it again.

Environment:
  AA_WAIT               how long a push waits, such as 0s or 1h (default 9m)
` + apiclient.EnvironmentHelp

const examples = `  git clone aa::site
  git push -o note='Fixes the broken link' origin main
  AA_WAIT=0s git push     # proposes, and does not wait`

func main() {
	if err := newCommand().Execute(); err != nil {
		say("%s", describe(err))
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "git-remote-aa REMOTE ADDRESS",
		Short: "Fetch and push through the approval gate",
		Long:  help, Example: examples, Version: api.Version,
		SilenceErrors: true, SilenceUsage: true, DisableFlagsInUseLine: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("git runs this program, as in `git clone aa::NAME`; see `git-remote-aa --help`")
			}
			return run(cmd.Context(), args[0], args[1])
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func run(ctx context.Context, name, address string) error {
	dir, _ := syscall.Getwd() // If the folder has been deleted, the plan names no project.
	agent := apiclient.EndpointFromEnv().Agent().From(apiclient.FindOrigin(dir, "git"))
	in := bufio.NewReader(os.Stdin)
	remote, err := client.Find(ctx, agent, address)
	if errors.As(err, new(*client.NoUpstreamError)) {
		return fetchDirectly(ctx, in, name, address, err)
	} else if err != nil {
		return err
	}
	return (&helper{agent: agent, remote: remote, in: in, leased: map[string]bool{}}).serve(ctx)
}

// say writes one line for whoever ran git.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "aa:", escape.Line(fmt.Sprintf(format, args...)))
}

func describe(err error) string {
	if errors.As(err, new(*apiclient.UnreachableError)) && errors.Is(err, syscall.EPERM) {
		return "a sandbox keeps git from the approval gate's socket. Run `git push` or `git fetch` as a command of its own, " +
			"with no pipe, redirection, variable or `-C`, so that the host lets it out. If that fails too, ask the owner to run `aactl doctor`."
	}
	return apiclient.EndpointFromEnv().Describe(err)
}
