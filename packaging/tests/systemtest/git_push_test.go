//go:build system

package systemtest

import (
	"strings"
	"testing"
)

// pushPrelude starts a script in the owner's repository $name. `agent SCRIPT` runs in the agent's clone, and `commit NAME`
// commits a file on either side. `push ARGUMENT...` starts the agent's push, and `approve` lets it through.
const pushPrelude = launchChecks + `
cd "$name"
commit() { echo "$1" >"$1"; git add "$1"; git commit -qm "$1"; }
agent() { aactl run --share . -- bash -ec "$(declare -f commit); $1" 2>>~/agent.log || { cat ~/agent.log; false; }; }
pending() { plan=$(aactl list --json | jq -r --arg name "$name" '.[] | select(.state == "pending" and (.title | startswith($name))) | .proposalId + " " + .digest'); test -n "$plan"; }
push() { agent "git push $*" & pusher=$!; await eval 'pending || ! kill -0 $pusher'; }
approve() { aactl approve $plan >/dev/null; wait $pusher; }
`

// agentLooks prints what the agent can read of the files, the journal, the units and the processes.
const agentLooks = `grep -rsah . /etc/agentapprovals /etc/systemd /run/agentapprovals* /run/credentials /var/lib/agentapprovals* /var/lib/private /var/log /tmp ~
systemctl show 'agentapprovals*'; journalctl; cat /proc/[0-9]*/{cmdline,environ}; true`

// pause holds each push on the remote until the test has looked at the processes that carry it.
const pause = `#!/bin/sh
touch paused; while [ -e paused ]; do sleep 0.05; done
`

func TestGitPush(t *testing.T) {
	eachForge(t, func(t *testing.T, g installedGate, f *Forge) {
		g.Must(t, Owner, "git config --global user.name Olga; git config --global user.email olga@example.org; git config --global init.defaultBranch main")
		for name, route := range map[string]struct {
			address func(string) string
			add     func(t testing.TB, upstream, repo string)
		}{
			"ssh":   {f.SSH, f.AddSSH},
			"https": {f.HTTPS, f.AddHTTPS},
			"path": {f.Path, func(t testing.TB, upstream, repo string) {
				f.Git(t, repo, "init -q --bare --shared=group")
				g.Must(t, Owner, "cd "+repo+"; "+addUpstream+upstream+" --git .")
			}},
		} {
			t.Run(name, func(t *testing.T) {
				script := func(text string) { t.Helper(); g.Must(t, Owner, "name="+name+pushPrelude+text) }
				g.Must(t, Owner, "git init -q "+name)
				script("commit one; git remote add origin " + route.address(name) + `
					agent 'commit two'; ends 128 'aactl upstream add' aactl run --share . -- git push origin main`)
				f.Create(t, name, "~owner/"+name)
				route.add(t, name, name)
				f.Git(t, name, "branch theirs main")
				g.Write(t, f.Path(name)+"/hooks/pre-receive", 0o755, []byte(pause))

				script(`agent 'git fetch -q; git rev-parse origin/theirs'; push origin main; pending
					aactl show ${plan% *} >~/shown; grep -q '^+.* two' ~/shown; grep -q '(23h.* left)' ~/shown
					is one "$(sudo -u git git -C /srv/git/$name.git log -1 --format=%s)"
					approve & await sudo test -e /srv/git/$name.git/paused
					aactl run -- bash -c "` + agentLooks + `" >~/seen 2>&1; sudo -u aa-agent -i bash <<<"` + agentLooks + `" >>~/seen 2>&1
					sudo sh -c 'cat /proc/[0-9]*/cmdline; journalctl' >>~/seen 2>&1 || :
					sudo rm /srv/git/$name.git/{paused,hooks/pre-receive}; wait $pusher; cat ~/agent.log >>~/seen
					is two "$(agent 'git log -1 --format=%s origin/main')"
					aactl pull --yes >/dev/null; test -e two`)
				if got := f.Git(t, name, "log -1 --format=%s main"); got != "two" {
					t.Errorf("the remote's main is at %q", got)
				}
				wantSecretUnseen(t, g, name)

				script(`agent 'commit three'; AA_WAIT=0s ends 1 '' aactl run --share . --env AA_WAIT -- git push origin main
					state=/var/lib/agentapprovals-upstream-$name; sudo test -d $state/mirrors -a -d $state/pending
					pending; sudo aactl upstream remove $name >/dev/null; aactl reject ${plan% *} >/dev/null
					is '' "$(sudo find /var/lib -path "*upstream-$name/*" \( -name mirrors -o -name pending \))"`)
			})
		}
		t.Run("a bare repository in the owner's home", func(t *testing.T) {
			// The refusal has the command that makes an account for it.
			g.Must(t, Owner, "git init -q --bare mine.git; git init -q mine; name=mine"+pushPrelude+`
				commit one; git remote add origin ../mine.git
				eval "$(`+addUpstream+`mine --git . 2>&1 | cut -d$'\x60' -f2)"; `+addUpstream+`mine --git . --user git-mine
				agent 'git switch -qc topic/theirs; commit two'; push origin HEAD; approve
				git push -q origin main:topic/ours; git fetch -q; is 'two one' "$(git log --format=%s origin/topic/theirs | xargs)"`)
		})
		t.Run("a submodule, below a prefix", func(t *testing.T) { pushSubmodule(t, g, f) })
	})
}

// wantSecretUnseen searches what the agent saw while its push was under way.
func wantSecretUnseen(t *testing.T, g installedGate, upstream string) {
	t.Helper()
	seen := g.Must(t, Owner, "cat seen")
	if !strings.Contains(seen, "agentapprovals-upstream\x00"+upstream) || !strings.Contains(seen, "receive-pack") {
		t.Errorf("the search missed the processes of the push")
	}
	// The first line of a key's body is the same in all keys.
	secrets := strings.Fields(g.Must(t, Root, "grep -hsv -e ^--- -e ^b3BlbnNzaC1rZXk /etc/agentapprovals/secrets/"+upstream+"/* || true"))
	if (len(secrets) == 0) != (upstream == "path") {
		t.Errorf("upstream %s has %d lines of secrets", upstream, len(secrets))
	}
	for _, secret := range secrets {
		if before, _, found := strings.Cut(seen, secret); found && len(secret) > 16 {
			t.Errorf("the agent reads the secret, after %q", before[max(len(before)-200, 0):])
		}
	}
}

func pushSubmodule(t *testing.T, g installedGate, f *Forge) {
	script := func(text string) { t.Helper(); g.Must(t, Owner, "name=top"+pushPrelude+text) }
	g.Must(t, Owner, "git init -q top; git init -q top/lib")
	script(`(cd lib; commit old; git remote add origin ` + f.HTTPS("lib") + `)
		git submodule -q add ` + f.HTTPS("lib") + ` lib; git commit -qm lib; git remote add origin ` + f.HTTPS("top") + `
		agent true; (cd lib; commit new); git commit -qam bump`)
	f.Create(t, "top", "~owner/top")
	f.Create(t, "lib", "~owner/top/lib")
	script(`git reset -q --hard HEAD~; git -C lib reset -q --hard HEAD~
		` + addUpstream + `all --git ` + strings.TrimSuffix(f.HTTPS(""), ".git") + ` <<<` + WriteToken + ` | grep 'aa::all/REPO'
		agent 'git pull -q --ff-only --no-recurse-submodules origin main; git submodule -q update; test -e lib/new; cd lib; git switch -qc fix; commit fix'
		agent 'git -C lib push -q origin fix' & pusher=$!; name=all; await pending; approve`)
	if got := f.Git(t, "lib", "log -1 --format=%s fix"); got != "fix" {
		t.Errorf("the submodule's branch is at %q", got)
	}
}
