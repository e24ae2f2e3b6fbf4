//go:build system

package systemtest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
)

const (
	addUpstream = "sudo aactl upstream add "
	adsKey      = "made-up-ads-key"
	adsData     = "/var/lib/agentapprovals-upstream-ads/"
	// leftovers prints all that an upstream can leave behind, but for its data.
	leftovers = `cat /etc/agentapprovals/config.toml; find /etc/agentapprovals /etc/systemd /run/agentapprovals/ \
		\( -name '*upstream-*' -o -path '/etc/agentapprovals/*' -o -path '*/upstream/*' \) | sort`
)

// nosyServer records what its unit lets it do, and then is adsandbox.
const nosyServer = `#!/bin/sh
try() { name=$1; shift; if "$@" >/dev/null 2>&1; then echo "$name: yes"; else echo "$name: no"; fi; }
{
	echo "key: $ADS_KEY"
	try home touch "$HOME/mine"
	try database ls /var/lib/agentapprovals/db
	try reviewer curl -s --unix-socket /run/agentapprovals/reviewer.sock http://gate/v1/status
	try agent curl -s --unix-socket /run/agentapprovals/agent.sock http://gate/v1/rules
	try secrets ls /etc/agentapprovals/secrets
	try homes test -e /home/owner
} >report
exec adsandbox
`

// plan proposes a call through `aactl run`, with an adapter that is gone when it returns.
func (g installedGate) plan(t *testing.T, upstream, tool, arguments string) (p api.Proposal) {
	t.Helper()
	if !t.Run(tool, func(t *testing.T) {
		host := daemontest.Connect(t, g.Command(Owner, "aactl", "run", "--", "agentapprovals-mcp", "plans", upstream), nil)
		p = host.Proposal(tool, json.RawMessage(arguments))
	}) {
		t.FailNow()
	}
	return p
}

// apply proposes a call, approves it, and returns what aactl said.
func (g installedGate) apply(t *testing.T, upstream, tool, arguments string) string {
	t.Helper()
	p := g.plan(t, upstream, tool, arguments)
	out := g.Must(t, Owner, "aactl approve "+p.ID+" "+p.Digest)
	g.prints(t, Owner, "aactl show --json "+p.ID+" | jq -r .state", "applied")
	return out
}

// installProgram builds a Go package into the machine's /usr/local/bin.
func installProgram(t *testing.T, m *Machine, pkg string) {
	t.Helper()
	program := filepath.Join(t.TempDir(), filepath.Base(pkg))
	build := exec.Command("go", "build", "-o", program, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	daemontest.Must(t, build.Run())
	m.Copy(t, "/usr/local/bin/"+filepath.Base(pkg), 0o755, program)
}

// startWebServer serves MCP on the machine's port 8080, to callers with the header "Authorization: Bearer made-up".
func startWebServer(t *testing.T, m *Machine) {
	t.Helper()
	installProgram(t, m, "./testdata/webserver")
	m.Must(t, Root, "systemd-run --setenv 'WANT=Bearer made-up' webserver 127.0.0.1:8080")
	m.comesTrue(t, "curl -s 127.0.0.1:8080")
}

func TestUpstreamLife(t *testing.T) {
	t.Parallel()
	g := setUpGate(t, Boot(t))
	before := g.Must(t, Root, leftovers)
	g.Write(t, "/usr/local/bin/nosy", 0o755, []byte(nosyServer))
	g.Write(t, "/usr/local/bin/claude", 0o755, []byte("#!/bin/sh\n[ \"$2\" != get ] && echo \"$*\" >>~/host.log\n"))
	g.Must(t, Owner, `printf '\xef\xbb\xbf`+adsKey+`\r\n' >key; `+addUpstream+
		"ads --secret ADS_KEY=@key --recipe /usr/share/agentapprovals/recipes/adsandbox.toml -- nosy")
	g.prints(t, gateAgent, "cat host.log", "mcp add --transport stdio --scope user plans-ads -- agentapprovals-mcp plans ads")
	g.Must(t, gateAgent, "grep 'claude-hook plans-ads' .claude/settings.json")
	g.apply(t, "ads", "propose_budget_change", `{"campaign_id":"1001","daily_budget":55}`)
	g.refuses(t, Owner, addUpstream+"ads -- adsandbox", "upstream remove ads")

	g.prints(t, Root, "cat "+adsData+"report", "key: "+adsKey+"\nhome: yes\ndatabase: no\nreviewer: no\nagent: no\nsecrets: no\nhomes: no")
	g.refuses(t, gateAgent, "cat /etc/agentapprovals/secrets/ads/ADS_KEY", "Permission denied")
	g.refuses(t, gateAgent, "cat "+adsData+"report", "Permission denied")
	g.refuses(t, gateAgent, "curl -v --unix-socket /run/agentapprovals/upstream/ads.sock http://ads/", "Permission denied")
	g.prints(t, Root, "{ journalctl; cat /etc/agentapprovals/upstreams/*; systemctl cat 'agentapprovals*'; } | grep -c "+adsKey+" || true", "0")
	g.prints(t, Owner, "sudo aactl doctor | grep -c '^ok .* upstream-'", "3")
	g.Must(t, Root, "chmod 666 /run/agentapprovals/upstream/ads.sock; chmod -R go+rX /etc/agentapprovals")
	g.prints(t, Owner, "sudo aactl doctor 2>&1 | grep -c '^HOLE .* upstream-'", "5")
	g.Must(t, Root, "chmod -R go= /etc/agentapprovals/secrets")
	g.Must(t, Owner, "sudo aactl setup; sudo aactl doctor")

	g.Must(t, Root, "dpkg --remove agentapprovals")
	wantRemoved(t, g.Machine)
	g.Install(t, Version)
	g.Must(t, Owner, "sudo aactl setup")
	g.Reboot(t)
	if out := g.apply(t, "ads", "propose_budget_change", `{"campaign_id":"1001","daily_budget":60}`); !strings.Contains(out, "55") {
		t.Errorf("the budget did not last:\n%s", out)
	}

	g.Must(t, Owner, "sudo aactl upstream remove ads | grep 'data stays in /var/lib/private/agentapprovals-upstream-ads'")
	g.prints(t, Root, leftovers, strings.TrimSpace(before))
	g.prints(t, Root, "pgrep -c adsandbox || true", "0")
	g.refuses(t, Owner, "sudo aactl upstream remove ads", "no upstream ads")
}

func TestUpstreamOptions(t *testing.T) {
	t.Parallel()
	g := setUpGate(t, Boot(t))
	before := g.Must(t, Root, leftovers)
	g.Write(t, "/usr/local/bin/dies", 0o755, []byte("#!/bin/sh\nprintf 'bad key %s \\033[2J\\n' \"$KEY\" >&2\n"))
	g.Write(t, "/usr/local/bin/script", 0o755, []byte("#!/usr/bin/env absent\n"))
	g.Must(t, Owner, "cp /usr/bin/adsandbox .; mkdir 'my 100% data'; sudo useradd --system files")
	for args, reason := range map[string]string{
		"x -- ~/adsandbox":                      "is in a home",
		"x -- absent":                           "not on the unit's PATH",
		"x -- script":                           "absent, the interpreter of script",
		"x --secret KEY -- dies <<<made-up-key": "│ bad key [masked-secret] <U+001B>[2J",
		"x --user owner -- adsandbox":           "cannot run as owner",
		"x --user aa-agent -- adsandbox":        "cannot run as aa-agent",
		"x --url ftp://localhost":               "not an https:// address",
		"x --write my* -- adsandbox":            "add --user",
		"x --write my* --user files -- true":    "setfacl",
	} {
		g.refuses(t, Owner, addUpstream+args, reason)
	}
	g.prints(t, Root, leftovers+"; find /var/lib -name '*upstream-x'", strings.TrimSpace(before))

	g.Must(t, Owner, "setfacl -m u:files:rwX my*; "+addUpstream+`my.ads --yes --write my* --user files -- adsandbox --data ~/'my 100% data/"$a".json'`)
	g.prints(t, Owner, `aactl upstream list --json | jq -r '.[0].tools[] | select(.mode == "read").name' | sort`, "get_campaign\nlist_campaigns")
	g.apply(t, "my.ads", "propose_set_status", `{"campaign_id":"1002","status":"PAUSED"}`)
	g.prints(t, Owner, `stat -c %U my*/'"$a".json'`, "files")
	g.Must(t, Owner, addUpstream+"quiet -- adsandbox | grep 'none becomes a read'")

	g.Must(t, Owner, "mkdir tools; cp adsandbox tools; "+addUpstream+"home --read tools -- ~/tools/adsandbox")

	sh := openOwnerShell(t, g.Machine)
	sh.start(addUpstream+"asked --secret KEY -- adsandbox", "Value of KEY: ")
	sh.start("typed-key", "[y/N] ")
	sh.enter("y", "plans asked")
	g.prints(t, Root, "cat /etc/agentapprovals/secrets/asked/KEY; grep -c ^read /etc/agentapprovals/upstreams/asked.toml", "typed-key1")

	startWebServer(t, g.Machine)
	const web = addUpstream + "web --url http://127.0.0.1:8080/mcp --header Authorization"
	g.refuses(t, Owner, web+" <<<'Bearer wrong'", "Unauthorized")
	g.Must(t, Owner, web+" <<<'Bearer made-up'")
	if out := g.apply(t, "web", "propose_post", `{"text":"hello"}`); !strings.Contains(out, `text: "posted hello"`) {
		t.Errorf("the reply is missing:\n%s", out)
	}

	g.Must(t, Root, "dpkg --purge agentapprovals")
	g.prints(t, Root, "find /etc -name 'agentapprovals*'", "")
}
