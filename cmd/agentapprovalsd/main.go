// Command agentapprovalsd is the approval gate's daemon.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"agentapprovals/daemon"
	"agentapprovals/daemon/api"
)

const usage = `agentapprovalsd holds what agents propose, and carries out what the owner approves.

Usage:
  agentapprovalsd              as systemd starts it, with activated sockets
  agentapprovalsd --dir DIR    keep the sockets, config, database and exports in DIR

SIGHUP reloads the config. SIGTERM finishes claimed work and stops.

Flags:
`

func main() { os.Exit(run()) }

func run() int {
	flags := pflag.NewFlagSet("agentapprovalsd", pflag.ContinueOnError)
	dir := flags.String("dir", os.Getenv(api.EnvServiceDir), "the state `folder` (default $"+api.EnvServiceDir+")")
	check := flags.Bool("check", false, "check the config file, and start nothing")
	version := flags.Bool("version", false, "print the version")
	flags.Usage = func() { fmt.Print(usage, flags.FlagUsages()) }
	err := flags.Parse(os.Args[1:])
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return 0
	case err != nil:
		fmt.Fprintf(os.Stderr, "agentapprovalsd: %v; see --help\n", err)
		return 2
	case *version:
		fmt.Println("agentapprovalsd", api.Version)
		return 0
	}
	if *dir != "" {
		*dir, err = filepath.Abs(*dir)
	}
	switch layout := api.NewLayout(*dir); {
	case err != nil:
	case *check:
		err = daemon.CheckConfig(layout)
	default:
		err = serve(layout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "agentapprovalsd:", err)
		return 1
	}
	return 0
}
