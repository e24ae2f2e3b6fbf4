package daemontest

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

// Inject makes strace act on system calls of the running daemon, which so needs no test hooks.
// With paths, only calls on those count. It lasts until lift is called or the test ends.
func (d *Daemon) Inject(calls, action string, paths ...string) (lift func()) {
	d.t.Helper()
	Need(d.t, Self() == 0, "root, to trace the daemon")
	args := []string{"-f", "-o", os.DevNull, "-p", fmt.Sprint(d.PID()), "-e", "trace=" + calls, "-e", "inject=" + calls + ":" + action}
	for _, path := range paths {
		args = append(args, "-P", path)
	}
	cmd := exec.Command(NeedProgram(d.t, "strace"), args...)
	stderr, err := cmd.StderrPipe()
	Must(d.t, err)
	Must(d.t, cmd.Start())
	lift = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	d.t.Cleanup(lift)
	if line, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.Contains(line, "attached") {
		d.t.Fatalf("strace says %q", line)
	}
	return lift
}
