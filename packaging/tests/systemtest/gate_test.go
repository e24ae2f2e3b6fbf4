//go:build system

package systemtest

import (
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
)

// installedGate is a machine after `aactl setup`, as its owner and its agent use it.
type installedGate struct{ *Machine }

const gateAgent = "aa-agent"

func setUpGate(t *testing.T, m *Machine) installedGate {
	t.Helper()
	m.Must(t, Owner, "sudo aactl setup")
	return installedGate{m}
}

func (g installedGate) host(t *testing.T) *daemontest.Host {
	t.Helper()
	return daemontest.Connect(t, g.Command(gateAgent, "agentapprovals-mcp"), nil)
}

func proposeThrough(host *daemontest.Host, title string) api.Proposal {
	return host.Proposal("request_approval", map[string]string{"markdown": daemontest.Document(title), "requestKey": title})
}

// propose uses an adapter that is gone when it returns, so that a reboot or a removal can follow.
func (g installedGate) propose(t *testing.T, title string) (p api.Proposal) {
	t.Helper()
	if !t.Run("propose "+title, func(t *testing.T) { p = proposeThrough(g.host(t), title) }) {
		t.FailNow()
	}
	return p
}

// export approves p, has the agent export it, and returns the file.
func (g installedGate) export(t *testing.T, p api.Proposal) (file string) {
	t.Helper()
	g.Must(t, Owner, "aactl approve "+p.ID+" "+p.Digest)
	if !t.Run("export "+p.Title, func(t *testing.T) {
		file = g.host(t).Proposal("export_approved_markdown", map[string]string{"proposalId": p.ID}).File
	}) {
		t.FailNow()
	}
	return file
}

func (g installedGate) wantPending(t *testing.T, p api.Proposal) {
	t.Helper()
	g.prints(t, Owner, "aactl show --json "+p.ID+" | jq -r '.state, .digest, .expiresAt'",
		"pending\n"+p.Digest+"\n"+p.ExpiresAt.Format("2006-01-02T15:04:05.999999999Z07:00"))
}

// prints wants script to succeed and print exactly want, space around it aside.
func (m *Machine) prints(t *testing.T, user, script, want string) {
	t.Helper()
	if got := strings.TrimSpace(m.Must(t, user, script)); got != want {
		t.Errorf("as %s, %s\nprinted %q\nwant    %q", user, script, got, want)
	}
}

// refuses wants script to fail and to give the reason.
func (m *Machine) refuses(t *testing.T, user, script, reason string) {
	t.Helper()
	if r := m.Run(t, user, script); r.Status == 0 || !strings.Contains(r.Output, reason) {
		t.Errorf("as %s, %s\nended with status %d and %q\nwant a failure with %q", user, script, r.Status, r.Output, reason)
	}
}

// comesTrue waits for script to succeed as root.
func (m *Machine) comesTrue(t *testing.T, script string) {
	t.Helper()
	daemontest.Eventually(t, script, func() bool { return m.Run(t, Root, script).Status == 0 })
}

// serviceProperty returns what systemd says of the daemon's unit.
func (m *Machine) serviceProperty(t *testing.T, name string) string {
	t.Helper()
	return strings.TrimSpace(m.Must(t, Root, "systemctl show --value -p "+name+" agentapprovals.service"))
}
