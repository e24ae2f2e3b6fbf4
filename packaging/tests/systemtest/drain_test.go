//go:build system

package systemtest

import (
	"fmt"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
)

// TestRunningCallIsNotKilled holds a call while each command that stops a unit runs.
func TestRunningCallIsNotKilled(t *testing.T) {
	t.Parallel()
	g := setUpGate(t, Boot(t))
	const data = "/var/lib/agentapprovals-upstream-slow/"
	installProgram(t, g.Machine, "agentapprovals/daemon/tests/daemontest/fakeupstream")
	g.Write(t, "/usr/local/bin/slow", 0o755, []byte("#!/bin/sh\necho '"+daemontest.UpstreamTools+"' | tr -d '\\n' >tools; printf 0 >value; exec fakeupstream .\n"))
	g.Must(t, Owner, addUpstream+"slow -- slow; aactl backup copy.db")
	g.Write(t, "/root/next.deb", 0o644, Package(t, "deb", nextVersion))

	holdDuring := func(t *testing.T, value int, command, says string) api.Proposal {
		g.Must(t, Root, "rm -f "+data+"calls out; printf hold >"+data+"on-set")
		p := g.plan(t, "slow", "propose_set", fmt.Sprintf(`{"value":%d}`, value))
		g.Must(t, Owner, "aactl approve "+p.ID+" "+p.Digest+" >/dev/null 2>&1 &")
		g.comesTrue(t, "test -s "+data+"calls")
		g.Must(t, Root, "("+command+"; echo \"status $?\") >out 2>&1 &")
		g.comesTrue(t, "grep '"+says+"' out | grep 'aactl cancel "+p.ID+"'")
		g.prints(t, Owner, "aactl show --json "+p.ID+" | jq -r .state", "running")
		return p
	}

	// The steps build on each other.
	for i, c := range []struct{ name, command, says, after string }{
		{"upgrade", "dpkg --install next.deb", "restarts by itself", "sudo -u owner aactl status --json | grep -F " + nextVersion},
		{"setup", "chmod 666 /run/agentapprovals/reviewer.sock; aactl setup --owner owner", "Waiting for plan", "true"},
		{"restore", "aactl restore ~owner/copy.db", "Waiting for plan", "true"},
		{"remove", "aactl upstream remove slow", "Waiting for plan", "! pgrep fakeupstream"},
	} {
		if !t.Run(c.name, func(t *testing.T) {
			p := holdDuring(t, i+1, c.command, c.says)
			g.Must(t, Root, "rm "+data+"on-set")
			g.comesTrue(t, "grep '^status ' out")
			g.prints(t, Root, "tail -1 out", "status 0")
			g.comesTrue(t, c.after)
			// The backup is older than the plan.
			if c.name != "restore" {
				g.prints(t, Owner, "aactl show --json "+p.ID+" | jq -r .state", "applied")
			}
			g.prints(t, Root, "cat "+data+"value", fmt.Sprint(i+1))
		}) {
			return
		}
	}
	t.Run("cancel ends the wait", func(t *testing.T) {
		g.Must(t, Owner, addUpstream+"slow -- slow")
		p := holdDuring(t, 9, "aactl upstream remove slow", "Waiting for plan")
		g.Run(t, Owner, "aactl cancel "+p.ID)
		g.comesTrue(t, "grep -x 'status 0' out")
		g.prints(t, Owner, "aactl show --json "+p.ID+" | jq -r .state", "unknown")
	})
}
