//go:build system

package systemtest

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"agentapprovals/gate"
)

type doctorFinding struct{ Status, Check, Agent, Message, Fix string }

// doctorFailures runs doctor and returns the findings that are not ok.
func doctorFailures(t *testing.T, m *Machine) []doctorFinding {
	t.Helper()
	r := m.Run(t, Root, "aactl doctor --json 2>/dev/null")
	var report struct {
		OK       bool
		Findings []doctorFinding
	}
	if err := json.Unmarshal([]byte(r.Output), &report); err != nil {
		t.Fatalf("%v in:\n%s", err, r.Output)
	}
	failures := slices.DeleteFunc(report.Findings, func(f doctorFinding) bool { return f.Status == "ok" })
	if want := min(len(failures), 1); r.Status != want || report.OK != (want == 0) {
		t.Fatalf("status %d and ok=%t with the failures %+v", r.Status, report.OK, failures)
	}
	return failures
}

// doctorCase is a hole that root opens, and the finding that must show it.
type doctorCase struct {
	name, open string
	// finding is the status and the check.
	finding, says string
	// close takes the place of a printed fix that needs a person.
	close string
}

const doctorPrelude = `cd /home/owner
dropin() { mkdir -p /etc/systemd/system/$1.d; printf "$2\n" >/etc/systemd/system/$1.d/zz.conf; systemctl daemon-reload; }
`

var doctorCases = []doctorCase{
	{"reviewer socket", "chmod 666 /run/agentapprovals/reviewer.sock", "hole reviewer-socket", "can connect", ""},
	{"launcher socket", "setfacl -m u:aa-agent:rw /run/agentapprovals/run.sock", "hole launcher-socket", "can connect", ""},
	{"sockets' folder", "chmod 777 /run/agentapprovals", "hole reviewer-socket", "replace files in /run/agentapprovals", ""},
	{"database", "chmod 711 /var/lib/agentapprovals/db", "hole database", "can enter", ""},
	{"exports", "setfacl -m u:aa-agent:rx /var/lib/agentapprovals/approved", "hole exports", "can enter", ""},
	{"state's ancestor", "chmod o+w /var/lib", "hole database", "in /var/lib,", ""},
	{"config", "chmod 755 /etc/agentapprovals; chmod 666 /etc/agentapprovals/config.toml", "hole config-files", "can write", ""},
	{"config's folder, owned", "chown aa-agent /etc/agentapprovals; chmod 555 /etc/agentapprovals", "hole config-files", "owns", ""},
	{"config's folder, open", "chmod 755 /etc/agentapprovals", "hole upstream-config", "can enter", ""},
	{"config, closed to the owner", "setfacl -b /etc/agentapprovals", "broken config", "owner cannot read", ""},
	{"journal", "usermod -aG adm aa-agent", "hole groups", "journal", ""},
	{"processes", `dropin agentapprovals-run@.service '[Service]\nProtectProc=default'`, "hole processes", "command lines", "dropin agentapprovals-run@.service ''"},
	{"ended tokens", "sudo -u agentapprovals touch /var/lib/agentapprovals/ended-tokens; chmod o+w /var/lib/agentapprovals/ended-tokens", "hole database", "can write", ""},
	{"unit", "chmod o+w /usr/lib/systemd/system/agentapprovals.service", "hole unit-files", "agentapprovals.service", ""},
	{"drop-in folder", "install -dm 1777 /etc/systemd/system/agentapprovals.service.d", "hole unit-files", "service.d", ""},
	{"running program", "chmod o+w /usr/bin/agentapprovalsd", "hole programs", "can write", ""},
	{"shadowed program, by a group", "chgrp staff /usr/local/bin; chmod g+w /usr/local/bin; gpasswd -a aa-agent staff", "hole programs", "/usr/local/bin", ""},
	{"account file", "chmod o+w /etc/group", "hole account-files", "/etc/group", ""},
	{"start-up file", "setfacl -m u:aa-agent:w .bashrc", "hole start-up-files", ".bashrc", ""},
	{"missing start-up file", "chmod 1777 .config", "hole start-up-files", ".config", ""},
	{"linked start-up file", "install -dm 777 /srv/dots; touch /srv/dots/z; ln -s ../../srv/dots/z .zshrc", "hole start-up-files", "/srv/dots", ""},
	{"link into /tmp", "ln -s /tmp/later .zshenv", "hole start-up-files", "/tmp", "rm .zshenv"},
	{"link in a circle", "ln -s .zlogin .zlogin", "unknown start-up-files", "cannot follow", "rm .zlogin"},
	{"ssh key", "chmod 644 .ssh/deploy", "hole ssh", "can read /home/owner/.ssh/deploy", ""},
	{"odd name", `touch $'.ssh/a\nok \e[2K\xff'`, "hole ssh", "<U+000A>", "rm .ssh/a?ok*"},
	{"authorized_keys", "chmod 666 .ssh/authorized_keys", "hole ssh", "can write", ""},
	{"gh", "chmod 644 .config/gh/hosts.yml", "hole github", "hosts.yml", ""},
	{"git credentials", "echo secret >.git-credentials", "hole github", ".git-credentials", ""},
	{"sudo", "echo 'aa-agent ALL=NOPASSWD: ALL' >/etc/sudoers.d/a", "hole sudo", "NOPASSWD", "rm /etc/sudoers.d/a"},
	{"sudo with a password", "echo '%staff ALL=(owner) /bin/id' >/etc/sudoers.d/a", "hole sudo", "/bin/id", "rm /etc/sudoers.d/a"},
	{"groups", "groupadd docker; groupadd lxd; usermod -aG docker,lxd,disk aa-agent", "hole groups", "lxd", ""},
	{"trusted groups", "usermod -aG owner,agentapprovals aa-agent", "hole groups", "group of agentapprovals", ""},
	{"primary group", "usermod -g disk aa-agent", "hole groups", "disk", ""},
	{"token", "echo aa_wrong >/home/aa-agent/.config/agentapprovals/agent-token", "broken agent-socket", "does not work", ""},
	{"no token", "rm /home/aa-agent/.config/agentapprovals/agent-token", "broken agent-socket", "no token", ""},
	{"cooperative", "sudo -u owner aactl agent add me --user owner --cooperative --token-file me.token", "hole mode", "cooperative", ""},
	{"disabled", "systemctl disable agentapprovals-run.socket", "broken units", "not enabled", ""},
	{"down", "systemctl stop agentapprovals agentapprovals-{agent,reviewer}.socket", "unknown mode", "cannot list the agents", ""},
	{"socket drop-in", `dropin agentapprovals-reviewer.socket '[Socket]\nSocketMode=0666'`, "hole units", "reviewer.socket", ""},
	{"hardening", `dropin agentapprovals.service '[Service]\nPrivateNetwork=no\nReadWritePaths=/etc\nSystemCallFilter='`, "hole hardening", "SystemCallFilter", ""},
	{"user", `dropin agentapprovals.service '[Service]\nUser=root'`, "hole hardening", "User", ""},
	{"unit replaced", `sed /^ProtectHome/d /usr/lib/systemd/system/agentapprovals.service >/etc/systemd/system/agentapprovals.service
		systemctl daemon-reload`, "hole hardening", "ProtectHome", ""},
	{"started unconfined", `dropin agentapprovals.service '[Service]\nCapabilityBoundingSet=CAP_KILL'; systemctl restart agentapprovals
		dropin agentapprovals.service '[Service]\nNice=1'`, "hole hardening", "running daemon", ""},
	{"another agent", `useradd remote; sudo -u owner aactl agent add remote --user remote --token-file remote.token
		sudo -u owner aactl agent add bare --user 4242 --token-file bare.token; setfacl -m u:remote:r .ssh/deploy`, "hole ssh", "deploy", ""},
	{"log", doctorRewrite("UID 4242", "UID 4243"), "hole log", "was changed", doctorRewrite("UID 4243", "UID 4242")},
}

func doctorRewrite(from, to string) string {
	return `systemctl stop agentapprovals; LC_ALL=C sed -i 's/` + from + `/` + to + `/g' /var/lib/agentapprovals/db/*.db; systemctl start agentapprovals`
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	m := Boot(t)
	m.expectRun(t, Owner, "aactl doctor", 1, "sudo aactl doctor")
	m.expectRun(t, Owner, "sudo aactl doctor", 1, "no owner", "Fix: sudo aactl setup")

	// An open home, with public files open and secret ones closed, is no hole.
	m.Must(t, Owner, "chmod 755 .; sudo aactl setup; sudo aactl doctor")
	m.Must(t, Owner, `umask 022; mkdir -p .ssh .config/gh; touch .ssh/{config,known_hosts,authorized_keys}
		ssh-keygen -qN '' -t ed25519 -f .ssh/deploy; install -m 600 /dev/null .config/gh/hosts.yml`)
	// The log is longer than one page.
	m.Must(t, Owner, `for i in $(seq `+strconv.Itoa(gate.MaxEvents)+`); do
		printf 'next\nunix-socket /run/agentapprovals/reviewer.sock\nurl http://gate/v1/agents/paged/rotate\njson {"tokenHash":"%064d"}\n' $i
	done | sed 1d >rotations; aactl agent add paged --user 4000 --token-file paged.token; curl -sS -K rotations; aactl agent remove paged`)
	const files = "find /home /etc /var/lib/agentapprovals/approved -printf '%p %s %T@\\n'; sudo -u owner aactl log --json"
	before := m.Must(t, Root, files)
	t.Log(m.expectRun(t, Owner, "sudo aactl doctor", 0, "No holes found", "works with its token", "up to event "+strconv.Itoa(gate.MaxEvents+3)))
	if m.Must(t, Root, files) != before {
		t.Error("doctor changed a file or the log")
	}

	for _, c := range doctorCases {
		if !t.Run(c.name, func(t *testing.T) { c.run(t, m) }) && len(doctorFailures(t, m)) > 0 {
			return
		}
	}
	m.Must(t, Owner, "ls /var/lib/agentapprovals/approved; test -s .bashrc; chmod 666 .bashrc")
	m.expectRun(t, Owner, "sudo aactl doctor", 1, "no call was tried",
		"HOLE    remote start-up-files     can write to /home/owner/.bashrc. Fix: sudo chmod go-w /home/owner/.bashrc\n")
}

func (c doctorCase) run(t *testing.T, m *Machine) {
	m.Must(t, Root, doctorPrelude+c.open)
	failures := doctorFailures(t, m)
	if !slices.ContainsFunc(failures, func(f doctorFinding) bool {
		return f.Status+" "+f.Check == c.finding && strings.Contains(f.Message, c.says)
	}) {
		t.Errorf("no %q that says %q in %+v", c.finding, c.says, failures)
	}
	var fixes []string
	for _, f := range failures {
		t.Logf("%+v", f)
		if !slices.Contains(fixes, f.Fix) {
			fixes = append(fixes, f.Fix)
		}
	}
	if c.close != "" {
		m.Must(t, Root, doctorPrelude+c.close)
	} else {
		m.Must(t, Owner, strings.Join(fixes, "\n"))
	}
	if left := doctorFailures(t, m); len(left) > 0 {
		t.Errorf("after %q: %+v", fixes, left)
	}
}
