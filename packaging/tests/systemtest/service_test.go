//go:build system

package systemtest

import (
	"strings"
	"testing"

	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestServiceBeforeSetup(t *testing.T) {
	t.Parallel()
	m := Boot(t)
	const units = " agentapprovals.service agentapprovals-agent.socket agentapprovals-reviewer.socket"
	m.refuses(t, Root, "systemctl is-active"+units, "inactive")
	m.Must(t, Owner, "sudo systemctl enable --now agentapprovals")
	pid := m.serviceProperty(t, "MainPID")

	t.Run("one command brings up three units", func(t *testing.T) {
		m.prints(t, Root, "systemctl is-active"+units, "active\nactive\nactive")
		m.prints(t, Root, "systemctl is-enabled"+units, "enabled\nenabled\nenabled")
		m.prints(t, Root, "ps -o user:20= "+pid, "agentapprovals")
		m.prints(t, Root, "cd /var/lib/agentapprovals; stat -c '%U %a' . db approved",
			"agentapprovals 711\nagentapprovals 700\nagentapprovals 700")
	})
	t.Run("everyone is told to run setup", func(t *testing.T) {
		for _, user := range []string{Owner, Root, "nobody"} {
			m.refuses(t, user, "aactl list", "sudo aactl setup")
		}
	})
	t.Run("exposure is at most 0.5", func(t *testing.T) {
		report := m.Must(t, Root, "systemd-analyze security --threshold=5 agentapprovals.service")
		t.Log(report[strings.LastIndex(report, "Overall"):])
	})
	t.Run("no network and no capabilities", func(t *testing.T) {
		m.prints(t, Root, "grep -E '^(Cap...|NoNewPrivs|Seccomp):' /proc/"+pid+"/status | cut -f2 | xargs",
			strings.Repeat("0000000000000000 ", 5)+"1 2")
		m.Must(t, Root, "own=$(readlink /proc/"+pid+`/ns/net); [ "$own" != "$(readlink /proc/1/ns/net)" ]`)
		m.prints(t, Root, "systemctl show --value -p RestrictAddressFamilies agentapprovals", "AF_UNIX")
	})
	t.Run("the watchdog is fed, and replaces a frozen daemon", func(t *testing.T) {
		if got := m.serviceProperty(t, "WatchdogUSec"); got != "30s" {
			t.Errorf("the watchdog's limit is %s", got)
		}
		m.Write(t, "/run/systemd/system/agentapprovals.service.d/quick.conf", 0o644,
			[]byte("[Service]\nWatchdogSec=3\nWatchdogSignal=SIGKILL\n"))
		m.Must(t, Root, "systemctl daemon-reload; systemctl restart agentapprovals")
		pid, pings := m.serviceProperty(t, "MainPID"), map[string]bool{}
		daemontest.Eventually(t, "three pings", func() bool {
			pings[m.serviceProperty(t, "WatchdogTimestampMonotonic")] = true
			return len(pings) >= 3
		})
		m.prints(t, Root, "systemctl show --value -p MainPID agentapprovals", pid)
		m.Must(t, Root, "kill -STOP "+pid)
		m.comesTrue(t, `journalctl -u agentapprovals | grep "result 'watchdog'"; systemctl is-active agentapprovals`)
		m.refuses(t, Owner, "aactl list", "sudo aactl setup")
	})
}

func TestServiceAfterSetup(t *testing.T) {
	t.Parallel()
	g := setUpGate(t, Boot(t))
	p := g.propose(t, "Lasting")
	approve := "aactl approve " + p.ID + " " + p.Digest

	t.Run("the agent and root are refused as reviewers", func(t *testing.T) {
		const ask = "curl -sSv --fail-with-body --unix-socket /run/agentapprovals/reviewer.sock http://gate/v1/status"
		g.Must(t, Owner, ask)
		g.refuses(t, gateAgent, ask, "Permission denied")
		g.refuses(t, gateAgent, approve, "owner")
		// The daemon's own check has to hold without the file's mode.
		g.Must(t, Root, "chmod 666 /run/agentapprovals/reviewer.sock")
		for _, user := range []string{gateAgent, Root, "agentapprovals"} {
			g.refuses(t, user, ask, "unauthorized")
			g.refuses(t, user, approve, "owner")
		}
		g.Must(t, Root, "chmod 600 /run/agentapprovals/reviewer.sock")
		g.wantPending(t, p)
	})
	t.Run("journal entries have fields", func(t *testing.T) {
		g.comesTrue(t, "journalctl -q _SYSTEMD_UNIT=agentapprovals.service PRIORITY=6 AA_VERSION="+Version+" | grep ready")
		g.comesTrue(t, "journalctl -q _SYSTEMD_UNIT=agentapprovals.service PRIORITY=4 AA_UID=$(id -u aa-agent) | grep refused")
	})
	t.Run("reload", func(t *testing.T) {
		const config = "/etc/agentapprovals/config.toml"
		pid, host := g.serviceProperty(t, "MainPID"), g.host(t)
		draft := map[string]string{"markdown": daemontest.Document("Zebra"), "requestKey": "zebra"}
		g.Must(t, Root, "cp "+config+" /root/config; "+
			`printf 'owner = "owner"\n[document]\nplaceholders = ["Zebra"]\n' >`+config+"; systemctl reload agentapprovals")
		g.comesTrue(t, "journalctl -u agentapprovals | grep reloaded")
		host.Refused("request_approval", draft, gate.CodeChecksFailed)

		g.refuses(t, Root, `printf 'owner = "owner"\ncolour = 1\n' >`+config+"; systemctl reload agentapprovals", "failed")
		g.comesTrue(t, "journalctl | grep 'config.toml:2'")
		host.Refused("request_approval", draft, gate.CodeChecksFailed)
		g.Must(t, Root, "cp /root/config "+config+"; systemctl reload agentapprovals")
		g.prints(t, Root, "systemctl show --value -p MainPID agentapprovals", pid)
	})
	t.Run("a call during a restart waits and succeeds", func(t *testing.T) {
		host := g.host(t)
		proposeThrough(host, "Before")
		// The new daemon starts only once a call waits at each socket.
		const hold = "/run/systemd/system/agentapprovals.service.d/hold.conf"
		g.Write(t, hold, 0o644, []byte("[Service]\nExecStartPre=+/bin/sh -c "+
			`'until [ $$(grep -c " 02 .*/run/agentapprovals/" /proc/1/net/unix) -ge 2 ]; do sleep 0.05; done'`+"\n"))
		defer g.Must(t, Root, "rm "+hold+"; systemctl daemon-reload")
		g.Must(t, Root, "systemctl daemon-reload; systemctl restart --no-block agentapprovals")
		g.comesTrue(t, "systemctl show -p SubState agentapprovals | grep =start-pre")
		list := g.Command(Owner, "aactl", "list")
		daemontest.Must(t, list.Start())
		proposeThrough(host, "During")
		daemontest.Must(t, list.Wait())
	})
	t.Run("no call is lost across restarts", func(t *testing.T) {
		g.Must(t, Owner, `(for _ in 1 2 3 4 5; do sudo systemctl restart agentapprovals; done) &
			while kill -0 $! 2>/dev/null; do aactl list >/dev/null; done; wait $!`)
	})
	t.Run("a proposal survives SIGKILL", func(t *testing.T) {
		g.Must(t, Root, "systemctl reset-failed agentapprovals; systemctl kill --signal=KILL agentapprovals")
		// No client calls, so this is the restart on failure and not socket activation.
		g.comesTrue(t, "systemctl show -p NRestarts agentapprovals | grep =1; systemctl is-active agentapprovals")
		g.wantPending(t, p)
	})
	t.Run("a proposal survives a reboot", func(t *testing.T) {
		g.Reboot(t)
		g.prints(t, Root, "systemctl is-active agentapprovals", "active")
		g.wantPending(t, p)
		g.prints(t, Owner, "sha256sum <"+g.export(t, p), p.Digest+"  -")
	})
}
