// Command agentapprovals-mcp lets an agent's host reach the approval gate over MCP.
//
// It stores nothing and decides nothing. It runs in the agent's account, so the daemon has to
// enforce every rule.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"agentapprovals/cmd/agentapprovals-mcp/internal/adapter"
	"agentapprovals/cmd/agentapprovals-mcp/internal/loopback"
	"agentapprovals/cmd/agentapprovals-mcp/internal/stdio"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

const help = `Serves the approval gate's tools to an agent, as an MCP server on standard input and output.
The agent's host starts it. With --http you start it, and hosts connect to the URL that it prints.

Tool sets:
  documents        propose Markdown, wait for the owner's decision, export it (the default)
  checkpoints      ask the owner before a risky step, or for a choice between options
  plans UPSTREAM   read from an MCP server behind the gate, and propose changes to it

Environment:
` + apiclient.EnvironmentHelp

const examples = `  aactl host add claude     # registers it with Claude Code; also codex
  agentapprovals-mcp plans ads
  agentapprovals-mcp checkpoints --http 127.0.0.1:8765`

// serveError is a failure while serving. Any other error is a mistake on the command line.
type serveError struct{ error }

func main() {
	switch err := newCommand().Execute(); {
	case err == nil:
	case errors.As(err, new(serveError)):
		fmt.Fprintln(os.Stderr, "agentapprovals-mcp: cannot serve:", escape.Line(err.Error()))
		os.Exit(1)
	default:
		fmt.Fprintf(os.Stderr, "agentapprovals-mcp: %s\nRun `agentapprovals-mcp --help` for the usage.\n", escape.Line(err.Error()))
		os.Exit(2)
	}
}

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agentapprovals-mcp [documents | checkpoints | plans UPSTREAM]",
		Short: "The approval gate's tools, as an MCP server",
		Long:  help, Example: examples,
		Args:          cobra.ArbitraryArgs,
		SilenceErrors: true, SilenceUsage: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	web := httpFlags(cmd)
	hook := cmd.Flags().Bool("claude-hook", false, "act as the hook that lets Claude Code call the servers named in the arguments without a prompt")
	version := cmd.Flags().Bool("version", false, "print the version")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		switch {
		case *version:
			fmt.Println("agentapprovals-mcp", api.Version)
		case *hook:
			err = claudeHook(args, os.Stdin, os.Stdout)
		case len(web.Origins) > 0 && !web.Address.IsValid():
			return errors.New("--allow-origin needs --http")
		case len(web.Users) > 0 && !web.Address.IsValid():
			return errors.New("--allow-user needs --http")
		default:
			tools, usageErr := toolSet(args, adapter.ClientFromEnv())
			if usageErr != nil {
				return usageErr
			}
			err = serve(tools, *web)
		}
		if err != nil {
			return serveError{err}
		}
		return nil
	}
	return cmd
}

// httpFlags returns the config that parsing fills in. Its address stays invalid without --http.
func httpFlags(cmd *cobra.Command) *loopback.Config {
	web, flags := &loopback.Config{TokenFile: apiclient.TokenFile()}, cmd.Flags()
	flags.Func("http", "serve Streamable HTTP at /mcp on `127.0.0.1:PORT`, with the agent's token as the bearer; port 0 takes a free one", func(text string) (err error) {
		web.Address, err = loopback.ParseAddress(text)
		return err
	})
	flags.Func("allow-origin", "with --http, let in a browser host from this exact `ORIGIN`; may be repeated", func(text string) error {
		origin, err := loopback.ParseOrigin(text)
		web.Origins = append(web.Origins, origin)
		return err
	})
	flags.Func("allow-user", "with --http, let in callers from the account `USER` as well as from its own; may be repeated", func(name string) error {
		uid, err := api.LookupUID(name)
		web.Users = append(web.Users, uid)
		return err
	})
	return web
}

func toolSet(args []string, client *adapter.Client) (adapter.ToolSet, error) {
	switch name := strings.Join(args, " "); {
	case name == "", name == "documents":
		return adapter.Documents(client), nil
	case name == "checkpoints":
		return adapter.Checkpoints(client), nil
	case args[0] == "plans":
		if len(args) != 2 || !gate.IsName(args[1]) {
			return adapter.ToolSet{}, errors.New("plans takes the name of one upstream, as `aactl upstream list` shows it")
		}
		return adapter.Plans(client, args[1]), nil
	default:
		return adapter.ToolSet{}, fmt.Errorf("unknown tool set %q", name)
	}
}

func serve(tools adapter.ToolSet, web loopback.Config) error {
	server := adapter.NewServer(tools)
	if !web.Address.IsValid() {
		// A call passes through several goroutines in turn, which is faster if they share one thread.
		runtime.GOMAXPROCS(1)
		in, out := stdio.Streams()
		return server.Run(context.Background(), stdio.Transport(in, out, tools.TooLarge))
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	return loopback.Serve(ctx, server, web, os.Stdout)
}
