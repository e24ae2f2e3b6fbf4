//go:build system

package systemtest

import (
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"agentapprovals/daemon/tests/daemontest"
)

// launchChecks gives a script `is WANT GOT`, and `ends STATUS TEXT COMMAND...`.
const launchChecks = `
is() { [ "$1" = "$2" ] || { printf 'got %q, want %q\n' "$2" "$1"; exit 1; }; }
ends() {
	local status=0 out
	out=$("${@:3}" 2>&1) || status=$?
	[[ $status = "$1" && $out = *"$2"* ]] || { echo "${*:3}: status $status, want $1 and '$2': $out"; exit 1; }
}
await() { for _ in {1..1200}; do "$@" && return; sleep 0.05; done; echo "gave up on $*"; exit 1; }
trap 'echo "failed: $BASH_COMMAND"' ERR
`

func TestRun(t *testing.T) {
	t.Parallel()
	m := Boot(t)
	m.Must(t, Owner, launchChecks+`ends 1 'sudo aactl setup' aactl run -- true; sudo aactl setup`)
	m.Must(t, Root, launchChecks+`
		useradd -m other
		ends 1 'only the owner' aactl run -- true
		ends 1 'only the owner' runuser -u other -- aactl run -- true
		chmod 666 /run/agentapprovals/run.sock
		ends 1 'only the owner' runuser -u other -- aactl run -- true
		chmod 600 /run/agentapprovals/run.sock
		install -d -m 755 /run/user/1000/sockets
		chmod 755 /home/owner
		rm /etc/sudoers.d/owner`)

	for name, script := range map[string]string{
		"an owner without sudo": `ends 1 '' sudo -n true; is aa-agent "$(aactl run -- id -un)"`,
		"environment": `
			is 'EMAIL HOME LANG LOGNAME NO_COLOR PATH PWD SHELL TERM USER' \
				"$(SSH_AUTH_SOCK=/x API_KEY=x NO_COLOR=1 aactl run -- env | cut -d= -f1 | sort | xargs)"
			is /home/aa-agent "$(aactl run pwd)"`,
		"named variables": `
			RANDOM_KEY=key$RANDOM$RANDOM; export KEY=$RANDOM_KEY$'\n=\xff'
			is "$KEY" "$(aactl run --env KEY -- printenv KEY)"
			aactl run --env KEY -- sh -c 'echo up; exec sleep 996' >holding & await test -s holding
			ends 1 '' pgrep -f "$RANDOM_KEY"; kill $!
			ends 2 'no such variable' aactl run --env MISSING -- true
			ends 2 'only a name' aactl run --env KEY=value -- true`,
		"isolation": `
			touch /tmp/owners
			is aa-agent "$(aactl run -- ls /home)"
			is '' "$(aactl run -- find /tmp /run/user -mindepth 1)"
			is '0 1 2 3' "$(aactl run -- ls /proc/self/fd 7<.bashrc | xargs)"
			ends 0 pipe: aactl run -- readlink /proc/self/fd/0 <.bashrc
			ends 0 1 aactl run -- grep NoNewPrivs /proc/self/status`,
		"sandboxes of its own": `is 0 "$(aactl run -- unshare -Urmn sh -c 'mount -t tmpfs x /mnt && id -u')"`,
		"arguments": `
			args=('' 'a b' $'\xff\n' '$HOME' %h --json -- "$(head -c 100000 /dev/zero | tr '\0' x)")
			cmp <(printf '%s\0' "${args[@]}") <(aactl run -- printf '%s\0' "${args[@]}")`,
		"pipes": `
			head -c 5000000 /dev/urandom >noise
			aactl run -- tee /dev/stderr <noise 2>err | cmp - noise
			cmp err noise
			is x "$(echo x | aactl run -- cat)"
			is '1 2 3' "$(aactl run -- sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1 | xargs)"
			aactl run -- yes | head -1; is 141 "${PIPESTATUS[0]}"
			yes | aactl run -- true
			is done "$(aactl run -- sh -c 'sleep 999 & echo done')"
			ends 1 'no space' sh -c 'aactl run -- echo x >/dev/full'`,
		"statuses": `
			ends 42 '' aactl run -- sh -c 'exit 42'
			ends 137 '' aactl run -- sh -c 'kill -9 $$'
			ends 126 'permission denied' aactl run -- /etc/passwd
			ends 127 'sudo aactl setup' aactl run -- codex
			ends 2 usage aactl run
			aactl run -- install -D /bin/echo .local/bin/mine
			is found "$(aactl run -- mine found)"`,
		"signals": `
			yes | aactl run -- sh -c 'trap "exit 7" TERM; echo up; sleep 998 & wait' >up &
			await test -s up; kill $!; status=0; wait $! || status=$?; is 7 $status`,
		"the owner's side dies": `
			aactl run -- sh -c 'trap "" HUP TERM; setsid sleep 997 & sleep 997' &
			sleepers() { [ "$(pgrep -cfx 'sleep 997')" = "$1" ]; }
			await sleepers 2; kill -9 $!; await sleepers 0`,
	} {
		t.Run(name, func(t *testing.T) { m.Must(t, Owner, launchChecks+script) })
	}
	t.Run("terminal", func(t *testing.T) { launchOnTerminal(t, m) })
	t.Run("a home elsewhere is hidden too", func(t *testing.T) {
		m.Must(t, Root, `useradd -m -d '/srv/100% home' far; chmod 755 /srv/100*; aactl setup --owner far`)
		m.Must(t, "far", launchChecks+`test -n "$(ls -A '/srv/100% home')"; is '' "$(aactl run -- ls -A '/srv/100% home' 2>&1)"`)
	})
}

func launchOnTerminal(t *testing.T, m *Machine) {
	sh := openOwnerShell(t, m)
	sh.enter(`modes=$(stty -g)`, "")
	sh.enter(`aactl run -- sh -c 'test -t 0 -a -t 1 -a -t 2 && stty size && stat -Lc %U /dev/stdin'`, "24 80\naa-agent\n")
	sh.enter(`aactl run -- seq 20000`, "19999\n20000\n")
	sh.enter(`echo piped | aactl run -- sh -c 'tr a-z A-Z; echo E >&2' 2>err; cat err`, "PIPED\nE\n")

	sh.start(`aactl run -- sh -c 'trap "stty size" WINCH; echo $((6*7)); while :; do sleep 0.1; done'`, "42\n")
	daemontest.Must(t, pty.Setsize(sh.master, &pty.Winsize{Rows: 30, Cols: 100}))
	sh.expect("30 100\n")
	sh.finish("\x03", "")
	sh.enter("echo status $?", "status 130")

	sh.start(`aactl run -- sh -c 'echo $((6*7)); exec tr a-z A-Z'`, "42\n")
	sh.finish("\x1a", "Stopped")
	sh.start("fg", "tr a-z")
	sh.start("again", "AGAIN")
	sh.finish("\x04", "")

	// In a pipeline the terminal stays cooked, until the command wants single keys.
	sh.start(`aactl run -- sh -c 'echo $((6*7)); exec tr a-z A-Z' | cat`, "42\n")
	sh.finish("line\r\x04", "LINE\n")
	sh.start(`echo | aactl run -- bash -c 'read -rsn1 -p $((6*7)) key </dev/tty; echo "key $key"'`, "42")
	sh.finish("k", "key k")

	// The last answers would be in front of the next command line.
	sh.enter(`aactl run -- printf '\033[5n\033[6n\033[c'`, "")
	sh.enter(`echo $((6*7))`, "\n42\n")
	sh.enter(`aactl run -- sh -c 'stty raw; kill -9 $$'; [ "$modes" = "$(stty -g)" ]; echo restored $?`, "restored 0")
}

// ownerShell is the owner's interactive shell. The test plays the person and a slow emulator.
type ownerShell struct {
	t      *testing.T
	master *os.File

	mu   sync.Mutex
	text []byte
	seen int
}

const ownerPrompt = "ready> "

func openOwnerShell(t *testing.T, m *Machine) *ownerShell {
	master, err := pty.StartWithSize(m.Command(Owner, "env", "PS1="+ownerPrompt, "bash", "--norc", "--noediting"), &pty.Winsize{Rows: 24, Cols: 80})
	daemontest.Must(t, err)
	sh := &ownerShell{t: t, master: master}
	t.Cleanup(func() {
		master.Close()
		if screen := sh.screen(); t.Failed() {
			t.Logf("the end of the screen: %q", screen[max(len(screen)-1500, 0):])
		}
	})
	go sh.emulate()
	sh.expect(ownerPrompt)
	return sh
}

func (sh *ownerShell) emulate() {
	answers := map[string]string{"\x1b[5n": "\x1b[0n", "\x1b[6n": "\x1b[3;1R", "\x1b[c": "\x1b[?62c"}
	query := regexp.MustCompile(`\x1b\[(5n|6n|c)`)
	for buf, answered := make([]byte, 4096), 0; ; {
		n, err := sh.master.Read(buf)
		if err != nil {
			return
		}
		sh.mu.Lock()
		sh.text = append(sh.text, buf[:n]...)
		for at := query.FindIndex(sh.text[answered:]); at != nil; at = query.FindIndex(sh.text[answered:]) {
			time.Sleep(5 * time.Millisecond)
			_, _ = sh.master.WriteString(answers[string(sh.text[answered+at[0]:answered+at[1]])])
			answered += at[1]
		}
		sh.mu.Unlock()
	}
}

func (sh *ownerShell) screen() string {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	return strings.ReplaceAll(string(sh.text), "\r", "")
}

// expect waits for text that comes after whatever was expected before.
func (sh *ownerShell) expect(text string) {
	sh.t.Helper()
	daemontest.Eventually(sh.t, text, func() bool { return strings.Contains(sh.screen()[sh.seen:], text) })
	sh.seen += strings.Index(sh.screen()[sh.seen:], text) + len(text)
}

func (sh *ownerShell) press(keys, want string) {
	sh.t.Helper()
	_, err := sh.master.WriteString(keys)
	daemontest.Must(sh.t, err)
	sh.expect(want)
}

func (sh *ownerShell) start(line, want string) {
	sh.t.Helper()
	sh.press(line+"\r", want)
}

func (sh *ownerShell) finish(keys, want string) {
	sh.t.Helper()
	sh.press(keys, want)
	sh.expect(ownerPrompt)
}

func (sh *ownerShell) enter(line, want string) {
	sh.t.Helper()
	sh.finish(line+"\r", want)
}
