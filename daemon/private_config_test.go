package daemon_test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
)

func TestOtherAccountsCannotReadAnUpstreamsTable(t *testing.T) {
	dt.NeedRoot(t)
	for _, fileOwner := range []int{0, dt.ServiceUID} {
		d := dt.New(t, dt.ServiceUID, dt.OwnerUID, "[upstream.u]\ncommand = ['server', '--key=made-up']\n")
		dt.Must(t, os.Chown(d.Config, fileOwner, -1))
		dt.Must(t, os.Chmod(d.Config, 0o644))
		readable := func() bool {
			cat := exec.Command("cat", d.Config)
			cat.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 4242, Gid: 4242}}
			return cat.Run() == nil
		}
		want(t, "the config being readable before the start", readable(), true)
		d.Start()
		want(t, "the config being readable", readable(), false)
	}
}
