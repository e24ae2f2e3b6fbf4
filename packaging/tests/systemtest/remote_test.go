//go:build system

package systemtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// TestRemote follows the last section of docs/agents.md to the letter. The account "far" stands for the agent's machine.
func TestRemote(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(repo, "docs/agents.md"))
	daemontest.Must(t, err)
	_, section, _ := strings.Cut(string(page), "## Agents on other machines")
	parts := strings.Split(strings.ReplaceAll(section, "```sh", "```"), "```")
	makeKey, sshdConfig, enrol, forward := parts[1], parts[3], parts[5], parts[7]

	g := setUpGate(t, Boot(t))
	g.Must(t, Root, "useradd --create-home far; systemctl start ssh")
	g.Must(t, "far", makeKey+"ssh-keyscan 127.0.0.1 >.ssh/known_hosts")
	g.Write(t, "/etc/ssh/sshd_config.d/agentapprovals.conf", 0o644, []byte(sshdConfig))
	g.Must(t, Owner, "sudo cp ~far/.ssh/agentapprovals.pub .\n"+enrol)
	g.Must(t, Root, "install -o far -m 600 ~owner/laptop.token ~far/.config/agentapprovals/agent-token")
	const ssh = "ssh -i ~/.ssh/agentapprovals -o BatchMode=yes -o ExitOnForwardFailure=yes aa-laptop@127.0.0.1 "
	// sshd listens anew after a reload.
	g.comesTrue(t, "ssh-keyscan 127.0.0.1 | grep ed25519")

	t.Run("the adapter works through the forward", func(t *testing.T) {
		host := daemontest.Connect(t, g.Command("far", "env",
			"AA_AGENT_SOCKET=/home/far/.config/agentapprovals/agent.sock", "agentapprovals-mcp"), nil)
		host.Refused("approval_status", map[string]string{"proposalId": "none"}, gate.CodeUnavailable)
		g.Must(t, "far", "exec >ssh.log 2>&1"+strings.ReplaceAll(forward, "GATE", "127.0.0.1"))
		p := proposeThrough(host, "Remote")
		g.Must(t, Owner, "aactl approve "+p.ID+" "+p.Digest)
		file := host.Proposal("export_approved_markdown", map[string]string{"proposalId": p.ID}).File
		g.prints(t, Owner, "sha256sum <"+file, p.Digest+"  -")
	})
	t.Run("the token is worthless under another UID", func(t *testing.T) {
		host := daemontest.Connect(t, g.Command("far", "agentapprovals-mcp"), nil)
		host.Refused("approval_status", map[string]string{"proposalId": "none"}, gate.CodeUnauthorized)
	})
	t.Run("no shell", func(t *testing.T) {
		for _, session := range []string{"", "id", "-s sftp"} {
			g.refuses(t, "far", ssh+session, "open failed")
		}
	})
	t.Run("no TCP and no listeners", func(t *testing.T) {
		g.refuses(t, "far", ssh+"-W 127.0.0.1:22", "administratively prohibited")
		g.refuses(t, "far", ssh+"-fN -R 2222:127.0.0.1:22", "remote port forwarding failed")
		g.refuses(t, "far", ssh+"-fN -R /tmp/planted.sock:127.0.0.1:22", "remote port forwarding failed")
	})
	t.Run("no reviewer socket, at any of three layers", func(t *testing.T) {
		const ask = ssh + `-fN -o StreamLocalBindUnlink=yes -L ~/r.sock:/run/agentapprovals/reviewer.sock >/dev/null 2>&1
			curl -sS --fail-with-body --unix-socket r.sock http://gate/v1/status`
		g.Must(t, Root, "chmod 666 /run/agentapprovals/reviewer.sock")
		g.refuses(t, "far", ask, "curl: (5")
		g.comesTrue(t, "journalctl | grep 'reviewer.sock.*request was denied'")

		g.Must(t, Root, "sed -i /PermitOpen/d /etc/ssh/sshd_config.d/agentapprovals.conf; systemctl restart ssh")
		g.refuses(t, "far", ask, "unauthorized")

		g.Must(t, Root, "chmod 600 /run/agentapprovals/reviewer.sock")
		g.refuses(t, "far", ask, "curl: (5")
	})
}
