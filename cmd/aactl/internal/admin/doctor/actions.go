package doctor

import (
	"context"
	"slices"
	"strings"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/apiclient"
)

// actions checks the programs and secrets of each upstream with actions: as root sees them, and then as its unit does.
func (e *checkup) actions(ctx context.Context, client *apiclient.Reviewer) {
	ctx, cancel := context.WithTimeout(ctx, upstreamTimeout)
	defer cancel()
	for _, u := range system.Upstreams() {
		table, err := u.Table()
		if err != nil || table == nil || len(table.Actions) == 0 {
			continue // The config check reports an error.
		}
		c := e.check("actions", "")
		settings, err := u.Settings(ctx)
		if err != nil {
			c.unknown(err)
			continue
		}
		for _, variable := range slices.Concat(table.Secrets, table.SecretFiles) {
			if !settings.Has(variable) {
				c.fail(Broken, table.SupplyCommand(u, variable), "upstream %s has no value for its secret %s", u, variable)
			}
		}
		edit := "sudoedit " + table.File.Path + " && " + reloadService
		if _, err := table.Programs(e.owner, settings.Write); err != nil {
			c.failProgram(u, err, "install the program, or run `"+edit+"`")
		}
		// The unit would only repeat a finding.
		if c.failed {
			continue
		}
		if err := client.CheckAccess(ctx, string(u)); err != nil {
			c.failProgram(u, err, "let the unit's account run the program; if it is in a home, run `sudo aactl upstream add "+string(u)+" --read DIR`")
		}
		c.pass("upstream %s can run its programs, which only root and the owner can change, and has its secrets", u)
	}
}

// failProgram reports an error of package program. One about a change ends with its own fix.
func (c *check) failProgram(u system.Upstream, err error, fix string) {
	cause, status := err.Error(), Broken
	if at := strings.LastIndex(cause, "; "); at > 0 && strings.Contains(cause, "an agent could change") {
		cause, fix, status = cause[:at], cause[at+len("; "):], Hole
		if command, ok := strings.CutPrefix(fix, "run `"); ok {
			fix = strings.TrimSuffix(command, "`")
		}
	}
	c.fail(status, fix, "upstream %s: %s", u, cause)
}
