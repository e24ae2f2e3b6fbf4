// Command adsandbox is a fake ad account, served over MCP, to try plans on.
//
// It knows nothing of approvals or caps: like a real API, it does whatever it is told.
package main

import (
	"fmt"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"agentapprovals/daemon/api"
	"agentapprovals/gate/escape"
)

func main() {
	cmd := newCommand()
	started := false
	cmd.PreRun = func(*cobra.Command, []string) { started = true }
	switch err := cmd.Execute(); {
	case err == nil:
	case started:
		fmt.Fprintln(os.Stderr, "adsandbox:", escape.Line(err.Error()))
		os.Exit(1)
	default:
		fmt.Fprintf(os.Stderr, "adsandbox: %s\nRun `adsandbox --help` for the usage.\n", escape.Line(err.Error()))
		os.Exit(2)
	}
}

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adsandbox",
		Short: "A sandbox ad account, as an MCP server to try plans on",
		Long: `Serves a sandbox ad account as an MCP server on standard input and output. It spends no money.
The account is a JSON file, which starts with three campaigns and is read again at each call.
Edit it while a plan is pending to see the gate refuse drift.`,
		Example:       "  sudo aactl upstream add ads --recipe adsandbox",
		Args:          cobra.NoArgs,
		SilenceErrors: true, SilenceUsage: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	data := cmd.Flags().String("data", "adsandbox.json", "keep the account in `FILE`")
	version := cmd.Flags().Bool("version", false, "print the version")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *version {
			fmt.Println("adsandbox", api.Version)
			return nil
		}
		file := accountFile(*data)
		if err := file.create(); err != nil {
			return err
		}
		return newServer(file).Run(cmd.Context(), &mcp.StdioTransport{})
	}
	return cmd
}
