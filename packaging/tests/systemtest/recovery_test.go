//go:build system

package systemtest

import "testing"

func TestRecovery(t *testing.T) {
	t.Parallel()
	g := setUpGate(t, Boot(t))
	const db = "/var/lib/agentapprovals/db"
	stopped := func(script string) {
		g.Must(t, Root, "systemctl stop agentapprovals; "+script+"; systemctl start agentapprovals")
	}
	doctor := func(status int, says ...string) {
		t.Helper()
		g.expectRun(t, Owner, "set -o pipefail; sudo aactl doctor | grep -E '^\\w+ +log '", status, says...)
	}
	p := g.propose(t, "Open in the copy")
	const call = `curl -sS --fail-with-body --unix-socket /run/agentapprovals/agent.sock -H "Authorization: Bearer $(cat ~/token)" http://gate/v1/rules`
	g.Must(t, Root, "useradd --create-home ended")
	g.Must(t, Owner, "aactl agent add ended --user ended --token-file token; sudo install -o ended token ~ended; aactl backup copy.db")
	g.Must(t, "ended", call)
	stopped("cp -a " + db + " /root/early")
	g.export(t, p)
	g.Must(t, Owner, "aactl agent remove ended")
	doctor(0, "every head")

	// A copy that the daemon refuses is rolled back, and sets no head aside.
	g.Must(t, Owner, "cp copy.db bad.db; yes | head -c 20000 | dd of=bad.db bs=4096 seek=2 conv=notrunc")
	g.refuses(t, Owner, "aactl restore copy.db", "sudo aactl restore copy.db")
	g.refuses(t, Owner, "sudo aactl restore bad.db", "runs on the former database again")
	g.prints(t, Owner, "aactl show --json "+p.ID+" | jq -r .state", "exported")

	// A plain copy is put back, which the daemon treats as a restore. The log then grows past its former length.
	stopped("cp -a /root/early/. " + db)
	doctor(1, "--accept-log")
	g.prints(t, Owner, "aactl show --json "+p.ID+" | jq -r .state", "expired")
	g.refuses(t, "ended", call, "unauthorized")
	g.Must(t, Owner, "for i in 1 2 3 4 5; do aactl agent add a$i --user 400$i --token-file $i.token; aactl agent remove a$i; done")
	stopped("true")
	doctor(1, "the journal saw")
	g.Must(t, "agentapprovals", `printf 'MESSAGE=log accepted\nAA_MARK=log\n_UID=0\n' | logger --journald`)
	doctor(1, "the journal saw")
	g.Must(t, Owner, "sudo aactl doctor --accept-log")
	doctor(0, "every head")

	// A damaged database has taken the service down.
	g.Must(t, Root, "systemctl stop agentapprovals; echo junk >"+db+"/agentapprovals.db; ! systemctl start agentapprovals")
	g.expectRun(t, Owner, "sudo aactl restore copy.db", 0, p.ID+" is now expired", "db.before-", "stays removed")
	g.prints(t, Root, "cat "+db+".before-*/agentapprovals.db; stat -c '%U %a' "+db+" "+db+"/*.db", "junk\nagentapprovals 700\nagentapprovals 600")
	g.refuses(t, "ended", call, "unauthorized")
	g.expectRun(t, Owner, "aactl log --verify", 0, "from before the last restore", p.ID)
	g.export(t, g.propose(t, "After the restore"))
	doctor(0, "every head")

	stopped("rm -r " + db + "/*")
	g.Must(t, Owner, "sudo aactl setup")
	// A restart leaves no head still to be reported once the journal is emptied.
	stopped("true")
	doctor(1, "replaced")

	g.Must(t, Root, "journalctl --rotate; journalctl --vacuum-time=1us")
	doctor(1, "the journal has no head")
	g.Must(t, Root, `echo Storage=volatile >>/etc/systemd/journald.conf; systemctl restart systemd-journald agentapprovals`)
	stopped("true")
	doctor(0, "lost at each reboot")
}
