//go:build system

package systemtest

import (
	"strings"
	"testing"
)

const (
	setupConfig = "/etc/agentapprovals/config.toml"
	setupToken  = "/home/aa-agent/.config/agentapprovals/agent-token"
	// setupCall succeeds if the agent's token works.
	setupCall = `curl -sSf --unix-socket /run/agentapprovals/agent.sock -H "Authorization: Bearer $(cat ` + setupToken + `)" http://gate/v1/rules`
)

// setupHost stands in for an agent host: it records how it was called.
const setupHost = `#!/bin/sh
name=$(basename "$0")
echo "$*" >>"$HOME/$name.added"
{ id -un; pwd; env; ls -l /proc/self/fd/0; (: </dev/tty) 2>/dev/null && echo terminal; } >"$HOME/$name.saw"
setsid sleep 600 </dev/null >/dev/null 2>&1 &
`

// expectRun runs a script that must end with this status and say all of these things.
func (m *Machine) expectRun(t *testing.T, user, script string, status int, says ...string) string {
	t.Helper()
	r := m.Run(t, user, script)
	if r.Status != status {
		t.Fatalf("as %s, `%s` ended with status %d, want %d:\n%s", user, script, r.Status, status, r.Output)
	}
	for _, want := range says {
		if !strings.Contains(r.Output, want) {
			t.Errorf("as %s, `%s` does not say %q:\n%s", user, script, want, r.Output)
		}
	}
	return r.Output
}

func TestSetup(t *testing.T) {
	t.Parallel()
	m := Boot(t)
	m.Must(t, Root, "useradd --create-home second")
	// The steps build on each other.
	for _, step := range []struct {
		name string
		run  func(*testing.T, *Machine)
	}{
		{"refuses a wrong owner", setupRefusesOwners},
		{"refuses an unfit account", setupRefusesAccounts},
		{"first run", setupFirstRun},
		{"second run", setupSecondRun},
		{"repairs the token", setupRepairsToken},
		{"repairs the units", setupRepairsUnits},
		{"keeps the config", setupKeepsConfig},
		{"registers hosts", setupRegistersHosts},
		{"changes the owner", setupChangesOwner},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, m) }) {
			return
		}
	}
}

func setupRefusesOwners(t *testing.T, m *Machine) {
	m.expectRun(t, Owner, "aactl setup", 1, "sudo aactl setup")
	m.expectRun(t, Root, "aactl setup", 1, "root cannot be the owner", "--owner USER")
	m.expectRun(t, Root, "AA_SERVICE_DIR=/tmp aactl setup", 1, "unset AA_SERVICE_DIR")
	m.expectRun(t, Owner, "sudo aactl setup --owner ''", 2)
	for owner, cause := range map[string]string{
		"0": "root", "agentapprovals": "service account", "nobody": "65534", "65534": "65534",
		"ghost": "no such account", "4242": "no such account", "--help": "no such account",
	} {
		m.expectRun(t, Owner, "sudo aactl setup --owner="+owner, 1, cause, "--owner USER")
	}
	m.Must(t, Root, "if id aa-agent || grep ^owner "+setupConfig+"; then false; fi")
}

func setupRefusesAccounts(t *testing.T, m *Machine) {
	for _, c := range []struct{ prepare, says string }{
		{"useradd -m -G sudo aa-agent", "gpasswd -d aa-agent sudo"},
		{"useradd -m -g owner aa-agent", "group of owner"},
		{"useradd -m -o -u $(id -u second) aa-agent", "not its alone"},
		{"useradd -d /tmp aa-agent", "its home is /tmp"},
		{"useradd aa-agent; ln -s /home/second /home/aa-agent", "not a folder of its own"},
		{"useradd -m aa-agent; echo 'aa-agent ALL=(root) /usr/bin/id' >/etc/sudoers.d/agent", "/usr/bin/id"},
		{"mkdir /home/aa-agent", "move the folder away"},
	} {
		m.Must(t, Root, c.prepare)
		m.expectRun(t, Owner, "sudo aactl setup", 1, c.says, "run setup again")
		m.Must(t, Root, "userdel -f aa-agent || true; rm -rf /home/aa-agent /etc/sudoers.d/agent")
	}
	m.expectRun(t, Root, "systemctl is-active agentapprovals", 3)
}

func setupFirstRun(t *testing.T, m *Machine) {
	out := m.expectRun(t, Owner, "sudo sh -c 'umask 777; exec aactl setup'", 0, "with a new token", "sudo aactl doctor", "aactl run", "not installed")
	t.Log(out)
	if token := strings.TrimSpace(m.Must(t, Root, "cat "+setupToken)); strings.Contains(out+m.Must(t, Root, "journalctl"), token) {
		t.Error("the token was printed or logged")
	}
	m.expectRun(t, Root, "stat -c '%U %a %n' /home/aa-agent "+setupToken+" "+setupConfig+" /run/agentapprovals/*", 0,
		"aa-agent 700 /home/aa-agent", "aa-agent 600 "+setupToken, "root 644 "+setupConfig,
		"owner 600 /run/agentapprovals/reviewer.sock", "owner 600 /run/agentapprovals/run.sock")
	m.Must(t, Root, "for unit in .service -agent.socket -reviewer.socket -run.socket; do systemctl is-enabled agentapprovals$unit; done")
	m.expectRun(t, "aa-agent", setupCall, 0, `"agent":"aa-agent"`)
	m.expectRun(t, Owner, "aactl status && ls /var/lib/agentapprovals/approved", 0, "isolated")
	m.expectRun(t, Owner, "sudo aactl setup --owner aa-agent", 1, "an agent's account")
}

func setupSecondRun(t *testing.T, m *Machine) {
	const state = "cat " + setupToken + " " + setupConfig + "; systemctl show -p InvocationID agentapprovals.service agentapprovals-run.socket"
	before := m.Must(t, Root, state)
	m.expectRun(t, Owner, "sudo aactl setup --json", 0, `"newToken":false`, `"owner":"owner"`)
	if m.Must(t, Root, state) != before {
		t.Error("a second run changed the token or the config, or restarted a unit")
	}
}

func setupRepairsToken(t *testing.T, m *Machine) {
	m.Must(t, Root, "echo mine >/etc/roots")
	for _, c := range []struct{ user, damage string }{
		{"aa-agent", "rm -r .config"},
		{"aa-agent", "echo aa_wrong >" + setupToken},
		{"aa-agent", "rm " + setupToken + "; mkfifo " + setupToken},
		{"aa-agent", "ln -sf /etc/roots " + setupToken},
		{Owner, "aactl agent remove aa-agent"},
		{Root, "rm -r /home/aa-agent"},
		{Root, "usermod -u 4000 aa-agent"},
	} {
		m.Must(t, c.user, c.damage)
		m.expectRun(t, Owner, "sudo aactl setup", 0, "with a new token")
		m.expectRun(t, "aa-agent", setupCall, 0)
	}
	// A link to a folder of root's gets no further than the agent would.
	m.Must(t, "aa-agent", "mv .config kept; ln -s /etc .config")
	m.expectRun(t, Owner, "sudo aactl setup", 1, "permission denied")
	m.Must(t, "aa-agent", "rm .config; mv kept .config; test ! -e /etc/agentapprovals/agent-token; grep mine /etc/roots; "+setupCall)
}

func setupRepairsUnits(t *testing.T, m *Machine) {
	for _, damage := range []string{
		"systemctl disable --now agentapprovals agentapprovals-{agent,reviewer,run}.socket",
		"chmod 666 /run/agentapprovals/{reviewer,run}.sock",
		"rm /run/agentapprovals/agent.sock",
	} {
		m.Must(t, Root, damage)
		m.expectRun(t, Owner, "sudo aactl setup && aactl status", 0, "token is kept")
		m.expectRun(t, Root, "stat -c %a /run/agentapprovals/{agent,reviewer,run}.sock", 0, "666\n600\n600\n")
	}
}

func setupKeepsConfig(t *testing.T, m *Machine) {
	const rest = "# mine\r\nttl = \"2h\" # long\r\n[limits]\r\npending = 7"
	m.Write(t, setupConfig, 0o666, []byte("\uFEFF"+rest))
	m.Must(t, Owner, "sudo aactl setup")
	if got := m.Must(t, Root, "cat "+setupConfig); got != "\uFEFFowner = \"owner\"\r\n"+rest {
		t.Errorf("the config is now %q", got)
	}
	m.expectRun(t, "aa-agent", setupCall, 0, `"maxPending":7`)

	const bad = "ttl = \"2h\"\nttll = 1\n"
	m.Write(t, setupConfig, 0o644, []byte(bad))
	const files = "find /etc -printf '%p %i %C@\\n'"
	before := m.Must(t, Root, files)
	m.expectRun(t, Owner, "sudo aactl setup", 1, setupConfig+":2: ttll: unknown key")
	if m.Must(t, Root, files) != before {
		t.Error("set-up wrote to /etc before it refused the config")
	}
	if got := m.Must(t, Root, "cat "+setupConfig); got != bad {
		t.Errorf("a refused config is now %q", got)
	}
	m.Must(t, Owner, "aactl status; sudo rm -r /etc/agentapprovals; sudo aactl setup")
}

func setupRegistersHosts(t *testing.T, m *Machine) {
	m.Write(t, "/usr/local/bin/codex", 0o755, []byte(setupHost))
	m.expectRun(t, Owner, "sudo aactl setup", 0, "-- codex")
	m.Must(t, "aa-agent", "install -D /usr/local/bin/codex .local/bin/claude")
	m.expectRun(t, Owner, `script -qec 'sudo OWNERS_SECRET=1 aactl setup' /dev/null`, 0, "-- claude")
	const want = "plugin install agentapprovals --marketplace /usr/share/agentapprovals/plugin\n" +
		"plugin marketplace add /usr/share/agentapprovals/plugin\nplugin add agentapprovals@agentapprovals\n"
	if got := m.Must(t, "aa-agent", "cat claude.added; tail -n 2 codex.added"); got != want {
		t.Errorf("the hosts were told:\n%s", got)
	}
	m.Must(t, "aa-agent", "cd /usr/share/agentapprovals/plugin; cat .mcp.json .{claude,codex}-plugin/plugin.json .agents/plugins/marketplace.json skills/*/SKILL.md")
	m.expectRun(t, Root, "pgrep -a -u aa-agent", 1)
	saw := m.expectRun(t, "aa-agent", "cat claude.saw", 0, "aa-agent\n", "HOME=/home/aa-agent\n")
	for _, leak := range []string{"OWNERS_SECRET", "SUDO_", "aa_", "terminal", "/dev/pts"} {
		if strings.Contains(saw, leak) {
			t.Errorf("the host saw %s:\n%s", leak, saw)
		}
	}

	m.Write(t, "/usr/local/bin/codex", 0o755, []byte("#!/bin/sh\nprintf 'broken\\033[2K\\377\\nOwner forged\\n'; exit 3\n"))
	for _, flag := range []string{"", "--json"} {
		out := m.expectRun(t, Owner, "sudo aactl setup "+flag, 1, "broken", "the gate is set up")
		if strings.Contains(out, "\x1b") || strings.Contains(out, "\nOwner forged") {
			t.Errorf("a host's output reached the terminal raw: %q", out)
		}
	}
	m.Must(t, Root, "rm /usr/local/bin/codex")
}

func setupChangesOwner(t *testing.T, m *Machine) {
	m.Must(t, Owner, "aactl agent add other --user second --token-file other.token")
	m.expectRun(t, Owner, "sudo aactl setup --owner second", 1, "an agent's account")
	m.Must(t, Owner, "aactl agent remove other")

	m.Must(t, Owner, "aactl run -- sleep 600 </dev/null >/dev/null 2>&1 & until pgrep -u aa-agent -x sleep; do sleep 0.05; done")
	m.expectRun(t, Owner, "sudo aactl setup --owner $(id -u second)", 0, "second", "owner is shut out", "token is kept")
	m.expectRun(t, Root, "pgrep -a -u aa-agent", 1)
	m.Must(t, "second", "aactl status; ls /var/lib/agentapprovals/approved; test -w /run/agentapprovals/run.sock")
	m.expectRun(t, Owner, "aactl status", 1, "only the owner")
	m.expectRun(t, Owner, "ls /var/lib/agentapprovals/approved", 2, "Permission denied")
	m.expectRun(t, Owner, "cat "+setupConfig, 1, "Permission denied")
	m.expectRun(t, Owner, "test -w /run/agentapprovals/run.sock", 1)
	m.expectRun(t, "aa-agent", setupCall, 0)
}
