// Command aacall calls an upstream's tools through the approval gate, from a shell or a Makefile.
//
// It runs in the agent's account and holds no secret, so the daemon and the upstream enforce every rule.
package main

import (
	"errors"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
)

const help = `Calls a tool of an upstream through the approval gate: one of the owner's actions, or a tool of an
MCP server. With no TOOL, it lists the tools and their parameters.

A read answers at once. Any other call becomes a plan: aacall prints its ID, waits while the owner
reviews it, and streams its output. If it stops waiting, the plan stays, and --resume waits again.
The tool's output goes to standard output, and aacall's own words to standard error.

Each VALUE is read as the type that its parameter has. An object or an array is written as JSON.
A file is given by its path, which may be /dev/stdin, and is read once, when the call is made.

Exit status, unless it is the action's own:
  64   the command line is wrong
  65   the call was refused: a wrong name or value, one of the owner's rules, or a limit
  66   a file cannot be read, or is too large
  69   the daemon or the upstream is not available
  70   the call failed, and has no exit status of its own
  74   the output cannot be written
  75   the plan is still pending, queued or running
  76   the outcome is unknown, so do not repeat the call
  77   the plan was not approved: it was rejected, revoked or withdrawn, or it expired
  78   the agent's token is missing or wrong

Environment:
  AA_WAIT               the default for --wait
` + apiclient.EnvironmentHelp

const examples = `  aacall ops                # lists the tools
  aacall ops status
  aacall --note 'Ships the new footer' ops deploy env=staging manifest=site.yaml
  aacall --wait 0s ops deploy env=prod manifest=site.yaml     # proposes, and does not wait
  aacall --resume ID`

func main() {
	// A request passes through several goroutines in turn, which is faster if they share one thread.
	runtime.GOMAXPROCS(1)
	os.Exit(exitStatus(newCommand().Execute()))
}

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "aacall [--note TEXT] [--wait TIME] UPSTREAM [TOOL [NAME=VALUE]...]",
		Short: "Call an action or another tool through the approval gate",
		Long:  help, Example: examples, Version: api.Version,
		SilenceErrors: true, SilenceUsage: true, DisableFlagsInUseLine: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	flags := cmd.Flags()
	note := flags.String("note", "", "give the owner `TEXT` as the reason for the call")
	limit := flags.String("wait", "", "wait this `TIME` for a plan's outcome, such as 0s or 1h (default 9m)")
	resume := flags.String("resume", "", "wait again for the plan `ID`, and show its output from the start")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		wait, err := apiclient.WaitFromEnv()
		if flags.Changed("wait") {
			wait, err = apiclient.ParseWait("--wait", *limit)
		}
		c := caller{agent: apiclient.EndpointFromEnv().Agent(), wait: wait}
		switch {
		case err != nil:
			return usageError{err}
		case flags.Changed("resume") && (*resume == "" || len(args) > 0 || *note != ""):
			return usageError{errors.New("--resume takes a plan's ID, and goes with nothing but --wait")}
		case *resume != "":
			return c.resume(cmd.Context(), *resume)
		case len(args) == 0:
			return usageError{errors.New("name an upstream, as in `aacall ops`, which lists its tools")}
		case len(args) == 1:
			return c.list(cmd.Context(), args[0])
		}
		return c.call(cmd.Context(), args[0], args[1], args[2:], *note)
	}
	return cmd
}
