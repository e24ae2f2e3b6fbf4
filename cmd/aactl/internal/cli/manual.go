//go:build manual

package cli

import "agentapprovals/packaging/manual"

// With this build tag the program writes its man pages and does nothing else.
func init() { manual.Main(new(app).root(), "1") }
