//go:build system

package systemtest

import (
	"strings"
	"testing"
)

// ownersTools fills the owner's home as installers do, with a credential wherever tools keep one.
const ownersTools = `
program() { install -D /dev/stdin "$1" <<<"#!/bin/sh
$2"; }
secret() { install -D -m 644 /dev/stdin "$1" <<<"${2-CANARY}"; }
program .local/share/claude/versions/2.0.0 'echo claude $DISABLE_AUTOUPDATER'; mkdir -p .local/bin; ln -s ~/.local/share/claude/versions/2.0.0 .local/bin/claude
program .nvm/versions/node/v9.0.0/bin/node 'echo node9'; program .nvm/versions/node/v22.0.0/bin/node 'echo node22'
program sdk/go1.26.8/bin/go 'cat "${0%/*}/../go.env"'; echo go >sdk/go1.26.8/go.env
program .cargo/bin/cargo 'exec "$RUSTUP_HOME/toolchains/stable/bin/cargo"'; program .rustup/toolchains/stable/bin/cargo 'echo cargo'
site=$(python3 -m site --user-site || :); mkdir -p "$site"; echo 'print("python")' >"$site/mine.py"
for file in .cargo/credentials.toml .npmrc .claude/.credentials.json .codex/auth.json .nvm/versions/node/v22.0.0/etc/npmrc .local/bin/.env .claude/skills/mine/.env .ssh/id_ed25519; do secret $file; done
program .local/bin/deploy 'export API_TOKEN=CANARY123'; program .local/bin/tidy 'API_TOKEN=$(pass show api); echo tidy'
mkdir dotfiles; install -m 600 /dev/stdin dotfiles/claude.md <<<brief; ln -s ../dotfiles/claude.md .claude/CLAUDE.md; echo kind >.codex/AGENTS.md
echo skill >.claude/skills/mine/SKILL.md; program .claude/skills/mine/run 'echo ran'; ln -s ~/.npmrc .claude/skills/mine/notes; ln -s ~/.cargo .claude/skills/mine/more
mkdir -p .agents/skills; ln -s ~/.claude/skills/mine .agents/skills/linked
git config --global user.name Olga; git config --global user.email olga@example.org; git config --global github.token CANARY
`

const lendPrelude = launchChecks + `
lend() { sudo sed -i "s|^lend = \[|& \"$1\",|" /etc/agentapprovals/config.toml; }
unlend() { sudo sed -i "s|\"$1\",||" /etc/agentapprovals/config.toml; }
leaks() { aactl run -- sh -c 'grep -Rls CANARY /home; true'; }
`

func TestOwnersTools(t *testing.T) {
	t.Parallel()
	for _, release := range Releases {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			m := release.Boot(t)
			m.Must(t, Owner, ownersTools)
			m.expectRun(t, Owner, "sudo aactl setup && sudo aactl doctor", 0, "~/.nvm/versions", "~/sdk/go1.26.8", "Withheld     ~/.local/bin/.env, ~/.local/bin/deploy", "Claude Code  has the plugin")
			for name, script := range toolScripts {
				t.Run(name, func(t *testing.T) { m.Must(t, Owner, lendPrelude+script) })
			}
			t.Run("servers", func(t *testing.T) { ownersServers(t, m) })
		})
	}
}

var toolScripts = map[string]string{
	"programs run": `
		is 'claude 1 node22 go cargo python tidy' "$(aactl run -- sh -ec 'claude; node; go; cargo; python3 -c "import mine"; tidy' | xargs)"
		is node9 "$(PATH=~/.nvm/versions/node/v9.0.0/bin:$PATH aactl run -- node)"
		is '' "$(aactl run -- find . -type f -name cargo -o -name node -o -name go)"`,
	"read-only, with no credential": `
		chmod 777 .cargo/bin; ends 1 Read-only aactl run -- touch ~/.cargo/bin/git
		chmod 755 .; ends 1 'replace files in /home/owner/.cargo/bin' sudo aactl doctor; chmod 700 .; chmod 755 .cargo/bin
		is '' "$(leaks)"; is 'bin' "$(aactl run -- ls -A ~/.cargo)"; ends 1 '' aactl run -- test -e ~/dotfiles`,
	"instructions and skills": `
		is 'brief kind skill skill ran Olga' "$(aactl run -- sh -ec 'cat .claude/CLAUDE.md .codex/AGENTS.md .claude/skills/mine/SKILL.md .agents/skills/linked/SKILL.md
			.claude/skills/mine/run; git config user.name' | xargs)"
		aactl run -- install -D /dev/null .claude/skills/own/SKILL.md
		echo again >.claude/skills/new.md; aactl run -- grep -q again .claude/skills/new.md
		echo edited >.claude/skills/new.md; aactl run -- grep -q edited .claude/skills/new.md
		rm .claude/skills/new.md; is 'mine own' "$(aactl run -- ls .claude/skills | xargs)"`,
	"a credential that is saved later": `
		echo CANARY >.cargo/bin/token.key; ends 1 'sudo aactl setup' aactl run -- true; ends 1 'can read ~/.cargo/bin/token.key' sudo aactl doctor
		sudo aactl setup >/dev/null; is '' "$(leaks)"; rm .cargo/bin/token.key; sudo aactl doctor >/dev/null`,
	"the list is the owner's": `
		unlend '~/.rustup'; ends 1 'no longer in the config' sudo aactl doctor
		install -D /bin/true .bun/bin/bun; install -D /bin/true 'my tools/100%/mine'; lend '~/my tools/100%'; ends 1 'not lent yet' sudo aactl doctor
		sudo aactl setup >/dev/null; sudo aactl setup >/dev/null; sudo aactl doctor >/dev/null
		aactl run -- bun; PATH="$HOME/my tools/100%:$PATH" aactl run -- mine; ends 1 '' aactl run -- test -e ~/.rustup
		rm -r .bun; aactl run -- true; lend '~/.rustup'; sudo aactl setup >/dev/null
		for entry in '~' /home '~/.ssh' '~/.cargo' '~/.claude' tools; do
			lend "$entry"; ends 1 "cannot lend $entry" sudo aactl setup; ends 1 "cannot lend $entry" sudo aactl doctor; unlend "$entry"
		done
		chmod 700 .rustup; ends 1 'chmod -R o+rX' sudo aactl doctor; ends 0 'mode of ~/.rustup' sudo aactl setup; chmod 755 .rustup`,
	"proxy and certificates": `
		printf 'export HTTPS_PROXY="http://machine:3128"\nno_proxy=localhost\nOTHER=x\n' | sudo tee /etc/environment >/dev/null
		is 'http://machine:3128 localhost' "$(aactl run -- sh -c 'echo $HTTPS_PROXY $no_proxy $OTHER')"
		is http://shell:1 "$(HTTPS_PROXY=http://shell:1 aactl run -- printenv HTTPS_PROXY)"; sudo truncate -s 0 /etc/environment
		printf -- '-----BEGIN %s-----\nAAAA\n-----END %s-----\n' CERTIFICATE CERTIFICATE 'PRIVATE KEY' 'PRIVATE KEY' >corporate.pem
		is "$(head -3 corporate.pem)" "$(NODE_EXTRA_CA_CERTS=~/corporate.pem aactl run -- sh -c 'cat $NODE_EXTRA_CA_CERTS')"
		is /etc/ssl/x.pem "$(SSL_CERT_FILE=/etc/ssl/x.pem aactl run -- printenv SSL_CERT_FILE)"`,
	"bubblewrap": `is hi "$(aactl run -- bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all echo hi)"`,
}

func ownersServers(t *testing.T, m *Machine) {
	out := m.Must(t, Owner, launchChecks+`
		socat TCP-LISTEN:8888,bind=127.0.0.1,fork EXEC:true >/dev/null 2>&1 & tcp=$!
		socat ABSTRACT-LISTEN:editor,fork EXEC:true >/dev/null 2>&1 & abstract=$!
		await socat -u /dev/null TCP:127.0.0.1:8888 2>/dev/null; await socat -u /dev/null ABSTRACT-CONNECT:editor 2>/dev/null
		sudo aactl doctor; aactl run -- socat -u /dev/null ABSTRACT-CONNECT:editor || echo refused; kill $tcp $abstract`)
	for _, want := range []string{"agents can connect to 127.0.0.1:8888, where the owner's socat", "abstract socket @editor", "but see the notes"} {
		if !strings.Contains(out, want) {
			t.Errorf("doctor does not say %q:\n%s", want, out)
		}
	}

	if !strings.Contains(out, "is closed to") || !strings.HasSuffix(out, "refused\n") {
		t.Errorf("the abstract socket is not closed, which takes Linux 6.12 with Landlock:\n%s", out)
	}
}
