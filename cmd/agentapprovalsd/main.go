// Command agentapprovalsd is the approval gate's daemon.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"agentapprovals/daemon"
	"agentapprovals/daemon/api"
)

const help = `agentapprovalsd holds what agents propose, and carries out what the owner approves.
With no options it expects to be started by systemd, with activated sockets.

SIGHUP reloads the config. SIGTERM finishes claimed work and stops.`

func main() {
	cmd, started := newCommand(), false
	cmd.PreRun = func(*cobra.Command, []string) { started = true }
	if err := cmd.Execute(); err != nil && started {
		fmt.Fprintln(os.Stderr, "agentapprovalsd:", err)
		os.Exit(1)
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "agentapprovalsd: %v; see --help\n", err)
		os.Exit(2)
	}
}

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "agentapprovalsd", Short: "The approval gate's daemon", Long: help, Args: cobra.NoArgs,
		SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	dir := cmd.Flags().String("dir", "", "keep the sockets, config, database and exports in `DIR` (default $"+api.EnvServiceDir+")")
	check := cmd.Flags().Bool("check", false, "check the config, and start nothing")
	version := cmd.Flags().Bool("version", false, "print the version")
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		if *version {
			fmt.Println("agentapprovalsd", api.Version)
			return nil
		}
		if !cmd.Flags().Changed("dir") {
			*dir = os.Getenv(api.EnvServiceDir)
		}
		if *dir != "" {
			if *dir, err = filepath.Abs(*dir); err != nil {
				return err
			}
		}
		if *check {
			return daemon.CheckConfig(api.NewLayout(*dir))
		}
		return serve(api.NewLayout(*dir))
	}
	return cmd
}
