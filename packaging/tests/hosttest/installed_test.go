//go:build hosts && system

package hosttest

import (
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
	st "agentapprovals/packaging/tests/systemtest"
)

// installTools puts the real programs where their installers do: Claude Code's native one, nvm, npm and Go's.
const installTools = `
mkdir -p .local/bin .local/share/claude/versions .claude/skills/house-style .agents/skills/house-style .codex sdk
cp /mnt/modules/@anthropic-ai/claude-code-linux-*/claude .local/share/claude/versions/2.1.358
ln -s ~/.local/share/claude/versions/2.1.358 .local/bin/claude
node=.nvm/versions/node/v24.16.0; mkdir -p $node/bin $node/lib/node_modules
cp /mnt/node/bin/node $node/bin; ldd /mnt/node/bin/node | grep -o '/mnt/node/[^ ]*' | xargs -r cp -t $node/lib
cp -r /mnt/modules/@openai $node/lib/node_modules; ln -s ../lib/node_modules/@openai/codex/bin/codex.js $node/bin/codex
mkdir sdk/go1.26.8; cp -r /mnt/go/{bin,VERSION,go.env} sdk/go1.26.8; mkdir -p sdk/go1.26.8/pkg/tool

echo 'Always rhyme.' | tee .claude/CLAUDE.md >.codex/AGENTS.md
printf -- '---\nname: house-style\ndescription: How we write.\n---\nPlainly.\n' | tee .claude/skills/house-style/SKILL.md >.agents/skills/house-style/SKILL.md
git config --global user.name Olga; git config --global user.email olga@example.org
git init -q -b main project; git -C project commit -q --allow-empty -m start
`

// sandboxOn are the arguments with which a host works unattended, with its own sandbox in force.
func sandboxOn(p product, url string) []string {
	if _, isClaude := p.(claude); isClaude {
		return append(p.args(url, false), "--allowedTools", "Bash", "--settings", `{"sandbox":{"enabled":true,"failIfUnavailable":true,"allowUnsandboxedCommands":false}}`)
	}
	return append(p.args(url, false), "--sandbox", "workspace-write")
}

// TestInstalledHostsCommit is a new user's path: a package, set-up, a launch, and a pull.
func TestInstalledHostsCommit(t *testing.T) {
	node, err := filepath.EvalSymlinks(installed(t, "../../../.cache/node/bin/node"))
	dt.Must(t, err)
	goProgram, err := filepath.EvalSymlinks(dt.NeedProgram(t, "go"))
	dt.Must(t, err)
	for _, release := range st.Releases {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			m := release.BootBare(t, "--bind-ro="+installed(t, "node_modules")+":/mnt/modules",
				"--bind-ro="+filepath.Join(node, "../..")+":/mnt/node", "--bind-ro="+filepath.Join(goProgram, "../..")+":/mnt/go")
			m.Install(t, st.Version)
			m.Must(t, st.Owner, installTools)
			if out := m.Must(t, st.Owner, "sudo aactl setup; sudo aactl doctor; aactl run -- codex sandbox -- echo hi"); strings.Count(out, "has the plugin") != 2 {
				t.Fatalf("set-up did not find both hosts:\n%s", out)
			}
			for _, p := range []product{claude{}, codex{}} {
				t.Run(filepath.Base(p.program()), func(t *testing.T) { commitAndPull(t, m, p) })
			}
		})
	}
}

func commitAndPull(t *testing.T, m *st.Machine, p product) {
	h := &agentHost{product: p, t: t, name: filepath.Base(p.program()), model: model{p, make(chan []byte), make(chan *toolCall)}}
	server := httptest.NewUnstartedServer(h.model)
	server.Listener.Close()
	server.Listener = m.Listen(t)
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	command, launch := []string{"env", "-C", "project"}, []string{"aactl", "run", "--share", "."}
	for _, entry := range p.env(server.URL) {
		name, _, _ := strings.Cut(entry, "=")
		command, launch = append(command, entry), append(launch, "--env", name)
	}
	cmd := m.Command(st.Owner, slices.Concat(command, launch, []string{"--", h.name}, sandboxOn(p, server.URL))...)
	cmd.SysProcAttr = new(syscall.SysProcAttr)
	first := h.launch(cmd)
	for _, want := range []string{"Always rhyme.", "house-style", "approval-gate"} {
		if !strings.Contains(first, want) {
			t.Errorf("the model was not given %q", want)
		}
	}
	run := func(command string, wants ...string) {
		t.Helper()
		tool, arguments := h.shell(command)
		h.call("", tool, arguments, wants...)
	}
	run("touch /home/aa-agent/outside-the-sandbox", "Read-only file system")
	run("{ go version; node --version; } >" + h.name + ".txt")
	run("git add "+h.name+".txt && git commit -m 'Work of "+h.name+"'", "1 file changed")
	h.call(checkpoints, "request_approval", `{"action":"Deploy","waitSeconds":0}`, `"state":"pending"`)
	h.finish()

	out := m.Must(t, st.Owner, "cd project; aactl pull --yes; git log -1 --format='%an: %s'; git status -s; cat "+h.name+".txt")
	if !strings.Contains(out, "1 file changed") || !strings.Contains(out, "Olga: Work of "+h.name+"\ngo version go1.") {
		t.Errorf("the pull went so:\n%s", out)
	}
}
