//go:build manual

package main

import (
	"agentapprovals/cmd/agentapprovals-upstream/cli"
	"agentapprovals/packaging/manual"
)

// With this build tag the program writes its man pages and does nothing else.
func init() { manual.Main(cli.Root(), "8") }
