//go:build system

package systemtest

import (
	"regexp"
	"strings"
	"testing"
)

// addPrelude starts a script that may use $fingerprint and $web, the HTTPS address of the repository "site".
// `add` is `aactl upstream add x`, `says TEXT...` checks its output, and `refused TEXT ARGUMENT...` wants it to fail.
const addPrelude = launchChecks + `
rm -rf .ssh; mkdir .ssh; cd "$(mktemp -d ~/XXXX)"; out=$PWD/out; table=/etc/agentapprovals/upstreams/x.toml
add() { sudo aactl upstream add x "$@" >"$out" 2>&1 || { cat "$out"; false; }; }
says() { for text; do grep -qF -- "$text" "$out" || { echo "did not say '$text':"; cat "$out"; exit 1; }; done; }
refused() { ends 1 "$1" sudo aactl upstream add x "${@:2}"; }
list() { aactl upstream list >"$out"; }
remove() { sudo aactl upstream remove x >"$out"; }
register() { sudo tee -a ~git/.ssh/authorized_keys >/dev/null; }
newKey() { ssh-keygen -q -N '' -t ed25519 -f "$@"; }
hostKey() { cut -d' ' -f1,2 /etc/ssh/ssh_host_$1_key.pub; }
trust() { echo "${1-localhost} $(hostKey ed25519)" >>~/.ssh/known_hosts; }
site=git@localhost:site.git
`

// addScripts each leave no upstream behind.
var addScripts = map[string]string{
	"a key is made, and works once it is registered": `
		add --git $site --host-key $fingerprint --yes
		says 'deploy key with write access' 'until the key is registered' "$fingerprint" 'propose_push' 'git clone aa::x'
		key=$(grep -x 'ssh-ed25519 .* agentapprovals-x' out); grep -q "^ttl = .1d.$" $table; grep -qF "$(hostKey ed25519)" $table
		list; says "$key" 'Permission denied'; ends 1 'upstream x cannot use its remote' sudo aactl doctor
		register <<<"$key"; list; says "Git:      $site" 'it can fetch and push'; ends 0 'upstream x can use its remote' sudo aactl doctor
		remove; says "$key"`,
	"host keys": `
		newKey key; register <key.pub; with=(--git $site --secret KEY=@key); newKey other
		refused "--host-key $fingerprint" "${with[@]}" --yes
		refused "it offers ssh-ed25519 $fingerprint" "${with[@]}" --host-key "$(cat other.pub)"
		refused 'no SSH server answers on port 2223' --git ssh://git@localhost:2223/~/site.git
		echo "localhost $(cat other.pub)" >~/.ssh/known_hosts
		refused 'ssh-keygen -f /home/owner/.ssh/known_hosts -R localhost' "${with[@]}" --host-key $fingerprint
		echo "localhost $(hostKey ecdsa)" >~/.ssh/known_hosts; ssh-keygen -qH 2>/dev/null
		add "${with[@]}"; grep -qF "$(hostKey ecdsa)" $table; remove
		rm ~/.ssh/*; echo "localhost $(hostKey rsa)" | sudo tee /etc/ssh/ssh_known_hosts >/dev/null
		add "${with[@]}"; says 'it can fetch and push'; sudo rm /etc/ssh/ssh_known_hosts
		sudo sh -c 'cd /etc/ssh; rm ssh_host_rsa_key*; cp ssh_host_ecdsa_key ssh_host_rsa_key; systemctl restart ssh'
		list; says 'host key is not the one'; ends 1 'upstream x cannot use its remote' sudo aactl doctor; remove`,
	"the owner's own key": `
		trust; newKey key; ssh-keygen -q -N secret -t ed25519 -f locked
		refused 'Permission denied' --git $site --secret KEY=@key
		refused 'has a passphrase' --git $site --secret KEY=@locked
		refused 'is a public key' --git $site --secret KEY=@key.pub
		newKey reader; register <<<"command=\"case \$SSH_ORIGINAL_COMMAND in git-upload*) exec git-upload-pack site.git;; esac; echo The key is read-only. >&2; exit 1\" $(cat reader.pub)"
		sudo usermod -s /bin/sh git; refused 'The key is read-only.' --git $site --secret KEY=@reader; sudo usermod -s /usr/bin/git-shell git
		register <key.pub; { printf '\xef\xbb\xbf'; sed 's/$/\r/' key | head -c -2; } | add --git $site --secret MY_KEY
		says 'it can fetch and push'; grep -q 'secret_env = .MY_KEY' $table; list; says "$(cut -d' ' -f2 key.pub)"; remove`,
	"an alias in the owner's SSH config": `
		newKey key; register <key.pub; trust '[localhost]:2222'
		printf 'Host work\n HostName localhost\n User git\n Port 2222\nMatch exec "id -un >%s"\n' "$PWD/reader" >~/.ssh/config
		add --git work:site.git --secret KEY=@key; says 'git@[localhost:2222]:site.git' 'it can fetch and push'; is owner "$(cat reader)"; remove`,
	"tokens": `
		refused 'is empty' --git $web </dev/null
		refused 'was not added' --git $web <<<made-up-wrong-token
		refused 'This token cannot write.' --git $web <<<` + ReadToken + `
		ends 2 'no password' sudo aactl upstream add x --git "${web/\/\////me:made-up@}"
		printf 'me:` + WriteToken + `\r\n' >token; add --git $web/ --secret T=@token; says "Git:      $web" 'it can fetch and push'; remove`,
	"this repository's origin": `
		refused 'not a git repository' --git .
		git init -q; mkdir below; cd below; refused "No such remote" --git .
		git remote add origin "${web/\/\////me:made-up-password@}"
		add --git . <<<` + WriteToken + `; says "Git:      $web" 'it can fetch and push'
		is '' "$({ grep -rs . "$out" /etc/agentapprovals; sudo journalctl; } | grep made-up-password)"; remove`,
	"a table and a recipe": `
		trust; printf '[upstream.x] # mine\ngit = "%s"\n' $site | sudo tee -a /etc/agentapprovals/config.toml >/dev/null
		add; register <<<"$(grep ^ssh-ed25519 out)"; list; says 'it can fetch and push'
		grep -q '# mine' /etc/agentapprovals/config.toml; remove
		printf '[upstream.x] # theirs\ngit = "%s"\nttl = "2h"\nsecret_env = "T"\ndeny = ["push"]\n' $web >recipe.toml
		add --recipe recipe.toml <<<` + ReadToken + `; says 'it can fetch' 'denies pushes'; is 'theirs 2h' "$(grep -oE 'theirs|2h|1d' $table | xargs)"; remove`,
	"paths": `
		refused 'git init --bare' --git absent.git; refused 'not a git repository' --git /usr
		add --git /srv/git/site.git/; says 'it runs as git' 'it can fetch and push'; ends 0 'cannot write to the remote of upstream x' sudo aactl doctor
		sudo chmod o+x /srv/git; sudo chmod o+w /srv/git/site.git/refs/heads; ends 1 'can change the remote of upstream x' sudo aactl doctor
		sudo chmod o-x /srv/git; sudo chmod o-w /srv/git/site.git/refs/heads; remove
		git init -q --bare mine.git; refused '--user git-x' --git mine.git
		printf '[upstream.x]\ngit = "%s"\ndeny = ["push"]\n' "$PWD/mine.git" >recipe.toml; add --recipe recipe.toml; says 'it can fetch'; remove`,
	"a missing program": `
		for program in git ssh; do
			sudo mv /usr/bin/$program{,.away}; refused "needs $program, which is not on the unit's PATH" --git $site; sudo mv /usr/bin/$program{.away,}
		done`,
}

// eachForge runs a test on a machine of each release that is set up, and has a forge.
func eachForge(t *testing.T, test func(*testing.T, installedGate, *Forge)) {
	t.Parallel()
	for _, release := range Releases {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			g := setUpGate(t, release.Boot(t))
			test(t, g, g.StartForge(t))
		})
	}
}

// TestAdd adds actions and git remotes. They share a machine, since a boot is slow.
func TestAdd(t *testing.T) {
	eachForge(t, func(t *testing.T, g installedGate, f *Forge) {
		t.Run("actions", func(t *testing.T) { addActions(t, g) })
		f.Create(t, "site", "")
		const everything = leftovers + "; find /var/lib -name '*upstream-x'"
		before := g.Must(t, Root, everything)
		for name, script := range addScripts {
			t.Run(name, func(t *testing.T) {
				defer g.Run(t, Owner, "sudo aactl upstream remove x")
				g.Must(t, Owner, "fingerprint="+f.Fingerprint+" web="+f.HTTPS("site")+addPrelude+script)
				g.prints(t, Root, everything, strings.TrimSpace(before))
			})
		}
		t.Run("on a terminal", func(t *testing.T) { addOnTerminal(t, g, f) })
	})
}

func addOnTerminal(t *testing.T, g installedGate, f *Forge) {
	const again = "Press Enter to test again"
	g.Must(t, Owner, "rm -rf .ssh")
	sh := openOwnerShell(t, g.Machine)
	sh.start(addUpstream+"asked --git "+f.SSH("site"), f.Fingerprint)
	sh.expect("[y/N] ")
	sh.enter("", "was not accepted")

	sh.start(addUpstream+"asked --git "+f.SSH("site"), "[y/N] ")
	sh.start("y", again)
	sh.start("", again)
	f.Register(t, regexp.MustCompile(`ssh-ed25519 \S+ agentapprovals-asked`).FindString(sh.screen()))
	sh.start("", "it can fetch and push")
	sh.expect("The agent can now")
	sh.expect(ownerPrompt)

	sh.start(addUpstream+"later --git "+f.SSH("site")+" --host-key "+f.Fingerprint, again)
	sh.finish("\x03", "until the key is registered")
	g.Must(t, Owner, "aactl upstream list | grep agentapprovals-later")

	sh.start(addUpstream+"typed --git "+f.HTTPS("site"), "TOKEN or USER:TOKEN: ")
	sh.enter(WriteToken, "it can fetch and push")
	if strings.Contains(sh.screen(), WriteToken) {
		t.Error("the token is on the screen")
	}
}
