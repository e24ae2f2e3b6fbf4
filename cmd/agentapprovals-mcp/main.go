// Command agentapprovals-mcp lets an agent's host reach the approval gate over MCP.
//
// It holds a token and no state, and decides nothing: it runs in the agent's account, so every
// rule is the daemon's to enforce.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/cmd/agentapprovals-mcp/internal/adapter"
	"agentapprovals/cmd/agentapprovals-mcp/internal/loopback"
	"agentapprovals/cmd/agentapprovals-mcp/internal/stdio"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

const usage = `Usage: agentapprovals-mcp [OPTIONS] [documents | checkpoints | plans UPSTREAM]

Serves the approval gate's tools to an agent, as an MCP server on standard input and output.
The agent's host starts it. With --http you start it, and hosts connect to the URL that it prints.

Tool sets:
  documents        propose Markdown, wait for the owner's decision, export it (the default)
  checkpoints      ask the owner before a risky step, or for a choice between options
  plans UPSTREAM   read from an MCP server behind the gate, and propose changes to it

Options:
  --http 127.0.0.1:PORT   serve Streamable HTTP at /mcp, with the agent's token as the bearer; port 0 takes a free one
  --allow-origin ORIGIN   with --http, let in a browser host from this exact origin; may be repeated
  --allow-user USER       with --http, let in callers from this account too, not only from its own; may be repeated
  --claude-hook NAME...   be the hook that lets Claude Code call these servers of the gate's without a prompt
  --help                  print this text
  --version               print the version

Environment:
  AA_AGENT_TOKEN_FILE   the agent's token (default ~/` + apiclient.TokenPath + `)
  AA_SERVICE_DIR        the folder of an "agentapprovalsd --dir" daemon (default: the system service)
  AA_AGENT_SOCKET       a forwarded agent socket, used in place of either

Examples:
  aactl host add claude     registers it with Claude Code; also codex
  agentapprovals-mcp plans ads
  agentapprovals-mcp checkpoints --http 127.0.0.1:8765
`

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	flags := flag.NewFlagSet("agentapprovals-mcp", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	version := flags.Bool("version", false, "")
	hook := flags.Bool("claude-hook", false, "")
	web := httpFlags(flags)
	words, err := parse(flags, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		return 0
	case err != nil:
		return misuse(err)
	case *version:
		fmt.Println("agentapprovals-mcp", api.Version)
		return 0
	case *hook:
		return finish(claudeHook(words, os.Stdin, os.Stdout))
	case len(web.Origins) > 0 && !web.Address.IsValid():
		return misuse(errors.New("--allow-origin needs --http"))
	case len(web.Users) > 0 && !web.Address.IsValid():
		return misuse(errors.New("--allow-user needs --http"))
	}
	set, err := choose(words, adapter.LinkFromEnv())
	if err != nil {
		return misuse(err)
	}
	return finish(serve(adapter.NewServer(set), *web))
}

func finish(err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, "agentapprovals-mcp: cannot serve:", escape.Line(err.Error()))
		return 1
	}
	return 0
}

func serve(server *mcp.Server, web loopback.Config) error {
	if !web.Address.IsValid() {
		// A call passes through several goroutines in turn. On one thread that wakes no other processor.
		runtime.GOMAXPROCS(1)
		return server.Run(context.Background(), stdio.Transport(stdio.Streams()))
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	return loopback.Serve(ctx, server, web, os.Stdout)
}

// httpFlags returns the config that parsing fills in. Its address stays invalid without --http.
func httpFlags(flags *flag.FlagSet) *loopback.Config {
	web := &loopback.Config{TokenFile: apiclient.TokenFile()}
	flags.Func("http", "", func(text string) (err error) {
		web.Address, err = loopback.ParseAddress(text)
		return err
	})
	flags.Func("allow-origin", "", func(text string) error {
		origin, err := loopback.ParseOrigin(text)
		web.Origins = append(web.Origins, origin)
		return err
	})
	flags.Func("allow-user", "", func(name string) error {
		uid, err := api.LookupUID(name)
		web.Users = append(web.Users, uid)
		return err
	})
	return web
}

// parse returns the arguments that are not options, wherever the options stand.
func parse(flags *flag.FlagSet, args []string) (words []string, err error) {
	for {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			return words, err
		}
		words, args = append(words, flags.Arg(0)), flags.Args()[1:]
	}
}

func choose(words []string, link *adapter.Link) (adapter.Set, error) {
	switch name := strings.Join(words, " "); {
	case name == "", name == "documents":
		return adapter.Documents(link), nil
	case name == "checkpoints":
		return adapter.Checkpoints(link), nil
	case words[0] == "plans":
		if len(words) != 2 || !gate.IsName(words[1]) {
			return adapter.Set{}, errors.New("plans takes the name of one upstream, as `aactl upstream list` shows it")
		}
		return adapter.Plans(link, words[1]), nil
	default:
		return adapter.Set{}, fmt.Errorf("unknown tool set %q", name)
	}
}

func misuse(err error) int {
	fmt.Fprintf(os.Stderr, "agentapprovals-mcp: %s\nRun `agentapprovals-mcp --help` for the usage.\n", escape.Line(err.Error()))
	return 2
}
