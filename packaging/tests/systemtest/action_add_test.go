//go:build system

package systemtest

import (
	"strings"
	"testing"
)

const (
	// deployProgram reports what it was given. It waits while a file in /srv says so, with a child that has left its session.
	deployProgram = `#!/bin/sh
echo "$*" >>"$HOME/runs"
echo "deploying $* as $(id -un) with $DEPLOY_KEY"
[ ! -e /srv/hold ] || { (setsid sleep 7777 >/dev/null 2>&1 &); while [ -e /srv/hold ]; do sleep 0.1; done; }
`
	actionPrelude = `
trap '[ $? = 0 ] || { echo "at: $BASH_COMMAND"; cat ~/said; }' EXIT
table=/etc/agentapprovals/upstreams/ops.toml runs=/var/lib/agentapprovals-upstream-ops/runs
said() { "$@" >~/said 2>&1; }
says() { grep -qF -- "$1" ~/said || { echo "this does not say: $1"; false; }; }
lacks() { ! grep -qF -- "$1" ~/said; }
add() { said sudo aactl upstream add "$@"; }
state() { sudo find /etc/agentapprovals /etc/systemd/system/agentapprovals-up* -printf '%p %m\n' -type f -exec sha256sum {} \; | sort; }
refused() { local before=$(state); if add "${@:2}"; then false; fi; says "$1"; [ "$(state)" = "$before" ]; }
agent() { said sudo -u aa-agent -i -- "$@"; }
eventually() { for _ in {1..300}; do "$@" && return; sleep 0.1; done; false; }
propose() { agent aacall --wait 0s ops "$@" || [ $? = 75 ]; id=$(aactl list --json | jq -r '.[0].proposalId'); }
approve() { aactl approve $1 $(aactl show --json $1 | jq -r .digest); }
is() { [ "$(aactl show --json $1 | jq -r .state)" = $2 ]; }
held() { pgrep -fx 'sleep 7777' >/dev/null; }
hold() { sudo touch /srv/hold; propose deploy env=$1; approve $id >/dev/null 2>&1 & eventually held; }
ended() { ! held && ! pgrep -x deploy >/dev/null; }
doctor_says() { if said sudo aactl doctor; then false; fi; says "$1"; }
`
)

// actionSteps build on each other.
var actionSteps = []struct{ name, script string }{
	{"one command gates a script", `
		add ops --action deploy --secret DEPLOY_KEY -- /usr/local/bin/deploy '--env={env}' <<<made-up-deploy-key
		says propose_deploy; says "/usr/local/bin/deploy '--env={env}'"; says 'aacall ops deploy env=VALUE'
		propose deploy env=prod; said approve $id; is $id applied
		said aactl run -- aacall --resume $id; says 'deploying --env=prod as upstream with [masked-secret]'`},
	{"what is refused changes nothing", `
		refused 'already has the action deploy' ops --action deploy -- true
		refused 'name it with --action' ops -- true
		refused '--action adds an action' ops
		refused 'pass the value to it as an argument' ops --action a -- sh -c 'echo {x}'
		refused 'no argument has the slot {y}' ops --action a --param y=integer -- echo '{x}'
		refused 'not on the PATH' new --action a -- absent
		refused 'DEPLOY_KEY has another value' ops --action a --secret DEPLOY_KEY=@.profile -- true
		sudo useradd --system deployer; sudo install -do deployer /srv/site; sudo install -d /srv/open
		for mode in '-m 777' '-o aa-agent' '-o deployer'; do
			sudo install $mode /bin/true /srv/open/tool; refused 'an agent could change /srv/open/tool' new --user deployer --action a -- timeout 5 /srv/open/tool
		done
		sudo install /bin/true /srv/open/tool; sudo chmod 1777 /srv/open
		refused 'the actions may write to /srv/open' ops --write /srv/open --action a -- /srv/open/tool
		# Only the unit finds this one out, after the files were written.
		sudo install -m 700 /bin/true /usr/local/bin/private
		refused 'was not changed' ops --action a --secret MORE --read /srv/site -- /usr/local/bin/private <<<made-up
		refused 'was not added' new --action a --secret MORE -- /usr/local/bin/private <<<made-up`},
	{"a second action leaves a running and a pending plan alone", `
		sudo sed -i 's/^secrets.*/& # mine/' $table; cp $table before
		propose deploy env=pending; pending=$id; hold running; running=$id
		propose deploy env=queued; approve $id >/dev/null 2>&1 & eventually is $id approved
		printf '\xef\xbb\xbfmade-up\0-file-key\xff\r\n' >cert
		add ops --action sum --no-approval --secret DEPLOY_KEY --secret-file CERT=cert --param 'n=1,2' -- sh -c 'cksum <"$CERT"; echo "n=$1"' sh '{n}'
		says 'Added sum to ops'; [ -z "$(diff before $table | grep '^<')" ]
		agent aacall ops sum n=2; says "$(cksum <cert)"; says n=2
		is $running running; sudo rm /srv/hold; eventually is $id applied; is $running applied
		said approve $pending; is $pending applied`},
	{"the agent finds no secret", `
		hold secret
		look='cat /proc/[0-9]*/{cmdline,environ}; grep -rsah . /etc/agentapprovals /run/credentials /run/agentapprovals* /var/lib/{,private/}agentapprovals-up*/ /tmp /var/tmp; journalctl; systemctl cat "agentapprovals*"; true'
		{ sudo -u aa-agent bash -c "$look"; aactl run -- bash -c "$look"; sudo journalctl --all; aactl output $id; } >seen 2>&1
		grep -aq LoadCredential=CERT seen; [ "$(grep -ac 'made-up-deploy-ke[y]\|-file-ke[y]' seen)" = 0 ]`},
	{"cancel ends the whole tree", `
		id=$(aactl list --all --json | jq -r '.[] | select(.state == "running").proposalId')
		said aactl cancel $id || true; eventually is $id unknown; ended`},
	{"a killed daemon ends the whole tree, and repeats nothing", `
		hold killed; sudo systemctl kill --signal=KILL agentapprovals
		eventually ended; eventually is $id unknown; sudo rm /srv/hold
		propose deploy env=after; said approve $id; [ "$(sudo grep -c killed $runs)" = 1 ]`},
	{"a folder in a home, with a program", `
		mkdir -m 700 'my site'; echo hello >'my site/page'; chmod 644 my*/page
		printf '#!/bin/sh\ncd "${0%%/*}"; cat page; touch new; ls /home/owner\nfor d in "$HOME" "$TMPDIR"; do cp /bin/echo "$d"; "$d/echo" ran; done | xargs\n' >'my site/look'
		chmod 755 my*/look
		refused 'with --read' ops --action look -- ~/my*/look
		refused 'the folder inside it' ops --action look --read ~ -- ~/my*/look
		refused 'chmod o+rx' ops --action look --read my* -- ~/my*/look
		chmod 755 my*; add ops --action look --no-approval --read my* -- ~/my*/look; lacks Note
		agent aacall ops look; says hello; says Read-only; says 'ran ran'; lacks before
		add ops --action again -- ~/my*/look
		add ops --read /srv/open; says 'not part of what you approve'`},
	{"doctor", `
		said sudo aactl doctor; says 'upstream ops can run its programs'
		sudo chmod o+w /usr/local/bin/deploy; doctor_says 'Fix: sudo chmod go-w /usr/local/bin/deploy'
		said aactl upstream show ops; says 'an agent could change'; sudo chmod go-w /usr/local/bin/deploy
		sudo chown aa-agent /usr/local/bin/deploy; doctor_says 'neither root nor the owner'
		sudo chown root /usr/local/bin/deploy; sudo chmod 700 /usr/local/bin/deploy; doctor_says 'permission denied'
		sudo chmod 755 /usr/local/bin/deploy`},
	{"a secret that was named by hand, and its replacement", `
		sudo sed -i 's/^secrets = \[/&"LATER", /' $table
		printf '[upstream.ops.action.size]\nrun = ["sh", "-c", "echo ${#LATER} bytes"]\n' | sudo tee -a $table >/dev/null
		sudo sed -i 's/^read = \[/&"size", /' $table; sudo systemctl reload agentapprovals
		doctor_says 'Fix: sudo aactl upstream add ops --secret LATER'
		add ops --secret LATER <<<made-up; agent aacall ops size; says '7 bytes'
		echo made-up-too >key; hold replaced; sudo aactl upstream add ops --secret LATER=@key >waiting 2>&1 & adding=$!
		eventually grep -q "Waiting for plan $id" waiting; sudo rm /srv/hold; wait $adding; is $id applied
		agent aacall ops size; says '11 bytes'`},
	{"a recipe by name", `
		recipe=/usr/share/agentapprovals/recipes/mine.toml
		printf '%s\n' '[upstream.mine]' 'needs = ["absent"]' 'read = ["where"]' 'env = { PLACE = "" } # Where.' 'secrets = ["TOKEN"]' 'secret_files = ["CERT"]' \
			'[upstream.mine.action.where]' 'run = ["printenv", "PLACE"]' | sudo tee $recipe >/dev/null
		said aactl __complete upstream add x --recipe mi; says mine
		refused 'there is no recipe mime' other --recipe mime
		refused 'absent is not on the PATH' other --recipe mine; sudo sed -i s/absent/jq/ $recipe
		refused '--env PLACE=VALUE' other --recipe mine
		refused '--secret-file CERT=PATH' other --recipe mine --env PLACE=here <<<made-up
		sed 's/^run/rnu/' $recipe >wrong.toml; refused 'wrong.toml:8:' other --recipe wrong.toml
		add other --recipe mine --env 'PLACE=a "b"' --secret CERT=@cert <<<made-up
		grep -q '# Where.' ${table/ops/other}; sudo cmp cert /etc/agentapprovals/secrets/other/CERT
		agent aacall other where; says 'a "b"'`},
	{"a table that was written by hand, with an account of its own", `
		printf '[upstream.hand.action.put] # mine\nrun = ["sh", "-c", "cp $CERT /srv/site/copy"]\n' | sudo tee -a /etc/agentapprovals/config.toml >/dev/null
		add hand --user deployer --write /srv/site --secret-file CERT <cert
		refused 'the actions may write to /srv/open' hand --write /srv/open --action a -- /srv/open/tool
		refused '--user cannot change' hand --user nobody --action a -- true
		add hand --action who --no-approval --env A=b -- sh -c 'id -un; echo $A'; agent aacall hand who; says deployer
		sudo install /bin/true /srv/site/tool; refused 'belongs to UID' hand --action a -- /srv/site/tool
		grep -q '# mine' /etc/agentapprovals/config.toml`},
}

// addActions takes an upstream with actions through its life.
func addActions(t *testing.T, g installedGate) {
	// A table leaves its blank lines in config.toml.
	const leftovers = "{ " + leftovers + "; } | grep ."
	before := g.Must(t, Root, leftovers)
	g.Write(t, "/usr/local/bin/deploy", 0o755, []byte(deployProgram))
	g.Write(t, "/usr/local/lib/prelude.sh", 0o644, []byte(actionPrelude))
	for _, step := range actionSteps {
		t.Run(step.name, func(t *testing.T) { g.Must(t, Owner, ". /usr/local/lib/prelude.sh"+step.script) })
	}
	sh := openOwnerShell(t, g.Machine)
	sh.start(addUpstream+"typed --recipe mine", "Value of PLACE: ")
	sh.start("there", "Value of TOKEN: ")
	sh.start("made-up", "Path of the file for CERT: ")
	sh.enter("~/cert", "aacall typed where")
	g.prints(t, gateAgent, "aacall typed where", "there")

	g.Must(t, Owner, "for name in ops other typed hand; do sudo aactl upstream remove $name; done")
	g.prints(t, Root, leftovers, strings.TrimSpace(before))
}
