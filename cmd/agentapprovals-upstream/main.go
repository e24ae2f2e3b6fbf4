// Command agentapprovals-upstream runs one upstream for the daemon, and keeps that upstream's secrets from leaving it.
package main

import (
	"fmt"
	"os"

	"agentapprovals/cmd/agentapprovals-upstream/cli"
)

func main() {
	if err := cli.Root().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "agentapprovals-upstream:", err)
		os.Exit(1)
	}
}
