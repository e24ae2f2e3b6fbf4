//go:build system

package systemtest

import (
	"strings"
	"testing"

	"agentapprovals/daemon/tests/daemontest"
)

// watchShell reaches the owner's own systemd, as a login would.
const watchShell = `export XDG_RUNTIME_DIR=/run/user/$(id -u)
unit=agentapprovals-watch
await() { for _ in $(seq 300); do eval "$1" && return; sleep 0.1; done; echo "never: $1"; journal; return 1; }
journal() { sudo journalctl --output=cat _SYSTEMD_USER_UNIT=$unit.service; }
dropin() { mkdir -p ~/.config/systemd/user/$unit.service.d; printf '[Service]\n%s\n' "$2" >~/.config/systemd/user/$unit.service.d/$1.conf; systemctl --user daemon-reload; }
`

func TestWatchUnit(t *testing.T) {
	t.Parallel()
	m := Boot(t)
	m.Write(t, "/usr/local/bin/tell", 0o755, []byte("#!/bin/sh\ncat >>~/told\nsleep 1\necho >>~/finished\n"))
	// The image has no pam_systemd, which would tell the user's manager where its runtime folder is.
	m.Write(t, "/etc/systemd/system/user@.service.d/runtime.conf", 0o644, []byte("[Service]\nEnvironment=XDG_RUNTIME_DIR=/run/user/%i\n"))
	m.Must(t, Owner, watchShell+`sudo aactl setup
sudo systemctl daemon-reload
sudo systemctl start user@$(id -u)
dropin exec 'Environment="AA_WATCH_OPTIONS=--exec /usr/local/bin/tell"'
systemctl --user enable --now $unit
await 'journal | grep -q "watching after"'`)

	host := daemontest.Connect(t, m.Command(Owner, "aactl", "run", "--", "agentapprovals-mcp"), nil)
	submit := func(title string) {
		host.Proposal("request_approval", daemontest.Args{Markdown: daemontest.Document("Private " + title), RequestKey: title})
	}
	submit("one")
	m.Must(t, Owner, watchShell+`await 'test -s told'; systemctl --user stop $unit; test -s finished`)
	submit("two")
	told := m.Must(t, Owner, watchShell+`systemctl --user start $unit
await 'grep -q "Private two" told'
await 'journal | grep -q "cannot show a notice"'
jq -r 'select(.type == "proposed").title' told`)
	if told != "Private one\nPrivate two\n" {
		t.Errorf("across a restart the program was told:\n%s", told)
	}

	journal := m.Must(t, Owner, watchShell+`dropin dir 'Environment=AA_SERVICE_DIR=%h/gate'
systemctl --user restart $unit
await 'journal | grep -q "waiting: "'
systemd-run --user --quiet agentapprovalsd --dir ~/gate
export AA_SERVICE_DIR=~/gate
await 'aactl status >/dev/null 2>&1'
aactl agent add local --user owner --token-file token --cooperative >/dev/null 2>&1
await 'grep -q "\"local\"" told'
journal`)
	if strings.Contains(journal, "Private") || !strings.Contains(journal, "restored or replaced") {
		t.Errorf("want a word on the other log and no title in the journal:\n%s", journal)
	}
}
