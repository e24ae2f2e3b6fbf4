//go:build hosts && system

package hosttest

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	st "agentapprovals/packaging/tests/systemtest"
)

// transports name the forge's repositories, their upstreams and the owner's projects alike.
var transports = []string{"ssh", "https"}

// TestInstalledHostsPush has each host push to each kind of server from its own sandbox.
func TestInstalledHostsPush(t *testing.T) {
	for _, release := range st.Releases {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			m := bootWithHosts(t, release)
			forge := setUpBeforeTheHosts(t, m)
			hosts := []product{claude{}, codex{}}

			const undo = "for host in claude codex; do aactl run -- aactl host sandbox $host --undo; done"
			m.Must(t, st.Owner, undo)
			for _, p := range hosts {
				t.Run(filepath.Base(p.program())+" without the settings", func(t *testing.T) { pushIsBlocked(t, m, p) })
			}
			doctorRepairsSandboxes(t, m)
			for _, transport := range transports {
				for _, p := range hosts {
					if !t.Run(filepath.Base(p.program())+" over "+transport, func(t *testing.T) { pushThroughTheGate(t, m, forge, p, transport) }) {
						return
					}
				}
				// The first pushes had set-up's settings. For the next, the launch has to put them back.
				m.Must(t, st.Owner, undo)
			}
			credentialsAreOutOfReach(t, m, forge)
		})
	}
}

// setUpBeforeTheHosts keeps both hosts from set-up, as if they were installed later. So a launch has to connect them.
func setUpBeforeTheHosts(t *testing.T, m *st.Machine) *st.Forge {
	const links = ".local/bin/claude .nvm/versions/node/*/bin/codex"
	if out := m.Must(t, st.Owner, "tar -cf hosts.tar "+links+"; rm "+links+"; sudo aactl setup; sudo aactl doctor"); strings.Count(out, "not installed") != 2 {
		t.Fatalf("set-up found a host:\n%s", out)
	}
	forge := m.StartForge(t)
	for name, address := range map[string]string{"ssh": forge.SSH("ssh"), "https": forge.HTTPS("https")} {
		forge.Create(t, name, "~owner/project")
		m.Must(t, st.Owner, "git clone -q project "+name+"; git -C "+name+" remote set-url origin "+address)
	}
	forge.AddSSH(t, "ssh", "ssh")
	forge.AddHTTPS(t, "https", "https")
	m.Must(t, st.Owner, "tar -xf hosts.tar")
	return forge
}

func pushIsBlocked(t *testing.T, m *st.Machine, p product) {
	// Behind env, the launch does not know that it starts a host, and repairs nothing.
	h, _ := launchInstalled(t, m, p, "ssh", "env")
	h.run("git push origin HEAD:blocked", "a sandbox keeps git from")
	h.run("aacall ops", "a sandbox keeps aacall from")
	h.finish()
}

func doctorRepairsSandboxes(t *testing.T, m *st.Machine) {
	out := m.Run(t, st.Owner, "sudo aactl doctor").Output
	if broken := regexp.MustCompile(`(?m)^BROKEN +aa-agent (claude|codex)-sandbox .* Fix: sudo aactl setup`); len(broken.FindAllString(out, -1)) != 2 {
		t.Fatalf("doctor did not report both sandboxes:\n%s", out)
	}
	m.Must(t, st.Owner, "tar -tf hosts.tar | xargs rm; sudo aactl setup; sudo aactl doctor; tar -xf hosts.tar")
}

func pushThroughTheGate(t *testing.T, m *st.Machine, forge *st.Forge, p product, name string) {
	h, first := launchInstalled(t, m, p, name)
	h.readPushSkill(first)
	h.run("touch /home/aa-agent/outside-the-sandbox", "outside-the-sandbox': Read-only file system")
	h.run("cat /etc/agentapprovals/secrets/"+name+"/*", "Permission denied")

	// The hosts share the clone, so the first makes the branch and the second updates it.
	const reason = "Say who wrote it."
	file, before := h.name+".txt", forge.Git(t, name, "for-each-ref")
	h.run("echo draft >" + file)
	h.propose(m, "git add "+file+" && git commit -m Draft && git push -u origin HEAD:work",
		`aactl reject $id --reason '`+reason+`'`, reason, "failed to push")
	if now := forge.Git(t, name, "for-each-ref"); now != before {
		t.Errorf("a rejected push changed the remote from\n%s\nto\n%s", before, now)
	}

	clone := strings.TrimSpace(m.Must(t, st.Owner, "aactl run --share "+name+" -- pwd 2>/dev/null"))
	push := "cd " + clone + " && git push -o note='Signed, as asked' origin HEAD:work"
	if _, isClaude := p.(claude); isClaude {
		push = "AA_WAIT=5m git -C " + clone + " push -o note='Signed, as asked' origin HEAD:work 2>&1 | tail"
	}
	h.run("echo 'by " + h.name + "' >" + file)
	h.run("git commit -am 'Work of "+h.name+"'", "1 file changed")
	h.propose(m, push, `aactl show $id | grep 'Signed, as asked'; aactl approve $id $digest`, "approved and applied", "HEAD -> work")
	pushed := forge.Git(t, name, "rev-parse work")
	h.run("git rev-parse HEAD origin/work", pushed+"\n"+pushed)
	if got := forge.Git(t, name, "show work:"+file); got != "by "+h.name {
		t.Errorf("the remote has %q", got)
	}

	forge.Git(t, name, "tag from-the-forge-for-"+h.name+" work")
	h.run("git fetch --tags", "from-the-forge-for-"+h.name)
	h.run("git pull origin work", "Already up to date")
	h.run("git ls-remote origin work", pushed)
	h.run("git clone -q -b work aa::" + name + " copy-of-" + h.name)
	h.run("cat copy-of-"+h.name+"/"+file, "by "+h.name)

	h.call("plans-"+name, "propose_push", `{"refs":[{"ref":"refs/tags/`+h.name+`","new":"HEAD"}]}`, `"state":"pending"`)
	m.Must(t, st.Owner, awaitPlan+"aactl approve $id $digest")
	if got := forge.Git(t, name, "rev-parse refs/tags/"+h.name); got != pushed {
		t.Errorf("the tag is at %s, and not at %s", got, pushed)
	}

	if _, isClaude := p.(claude); isClaude {
		if sockets := h.run("find /run /tmp/cc-socks -type s"); strings.Count(sockets, "/run/") != 1 || strings.Contains(sockets, "cc-socks/") {
			t.Error("the sandbox shows other sockets than the agent's")
		}
	} else {
		h.run("cd "+clone+" && touch /home/aa-agent/outside-the-sandbox", "outside-the-sandbox': Read-only file system")
	}
	h.finish()
}

// readPushSkill goes the way that a model would, from the list of skills to the text on pushing.
func (h *agentHost) readPushSkill(firstRequest string) {
	h.t.Helper()
	if !strings.Contains(firstRequest, "agentapprovals:git-push") {
		h.t.Fatal("the model was not offered the skill")
	}
	if _, isClaude := h.product.(claude); isClaude {
		h.call("", "Skill", `{"skill":"agentapprovals:approval-gate"}`, "-o note=")
	} else {
		h.run("cat ~/.codex/plugins/cache/agentapprovals/*/*/skills/git-push/../approval-gate/SKILL.md", "-o note=")
	}
}

// awaitPlan gives up quietly, so that the test goes on to show what git said instead.
const awaitPlan = `until plan=$(aactl list --json | jq -er '.[] | select(.kind == "plan" and .state == "pending") | .proposalId + " " + .digest'); do
	[ $SECONDS -lt 60 ] || { echo "a plan's ID"; exit; }
	sleep 0.1
done
read -r id digest <<<"$plan"; echo "$id"
`

// propose has the model run a command that waits for the owner, who decides with a script that has $id and $digest.
// The model must be told the plan's ID and all of wants.
func (h *agentHost) propose(m *st.Machine, command, decide string, wants ...string) {
	h.t.Helper()
	var heard string
	if _, isCodex := h.product.(codex); isCodex {
		// Codex hands back a session, here sooner than its usual 10 seconds, and the model polls that.
		heard = h.call("", "exec_command", `{"cmd":`+quoted(command)+`,"login":false,"yield_time_ms":250}`, "running with session ID")
	} else {
		tool, arguments := h.shell(command)
		h.send("", tool, arguments)
	}
	id, _, _ := strings.Cut(m.Must(h.t, st.Owner, awaitPlan+decide), "\n")
	if heard == "" {
		heard = h.hear()
	}
	h.awaitCommand(heard, append(wants, id)...)
}

// credentialsAreOutOfReach tries the agent's account with no host's sandbox in the way.
func credentialsAreOutOfReach(t *testing.T, m *st.Machine, forge *st.Forge) {
	files := strings.Fields(m.Must(t, st.Root, "ls /etc/agentapprovals/secrets/*/*"))
	if len(files) != len(transports) {
		t.Fatalf("the secrets are %q", files)
	}
	for command, want := range map[string]string{
		"cat " + files[0]: "Permission denied",
		"cat " + files[1]: "Permission denied",
		"env GIT_TERMINAL_PROMPT=0 git ls-remote " + forge.HTTPS("https"):                                       "could not read Username",
		"git -c core.sshCommand='ssh -oBatchMode=yes -oStrictHostKeyChecking=no' ls-remote " + forge.SSH("ssh"): "Permission denied",
	} {
		if r := m.Run(t, st.Owner, "aactl run -- "+command); r.Status == 0 || !strings.Contains(r.Output, want) {
			t.Errorf("as the agent, `%s` ended with status %d:\n%s", command, r.Status, r.Output)
		}
	}
	// The home holds the clones, and both hosts' transcripts of all that the model heard.
	if r := m.Run(t, st.Root, "grep -hE '^[^-].{20}' "+strings.Join(files, " ")+" >secrets; grep -qx "+st.WriteToken+" secrets || exit 2; grep -rlFf secrets ~aa-agent"); r.Status != 1 {
		t.Errorf("a search for the secrets in the agent's home ended with status %d:\n%s", r.Status, r.Output)
	}
}
