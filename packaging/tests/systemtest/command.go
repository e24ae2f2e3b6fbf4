//go:build system

package systemtest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"agentapprovals/daemon/tests/daemontest"
)

// Result is how a script ended.
type Result struct {
	// Output is standard output and standard error together.
	Output string
	Status int
}

// Command returns a command that runs in the machine as user, in that user's home and with a
// login's environment. Its process is nsenter, which passes no signal on: signal from inside the
// machine, or through a terminal.
func (m *Machine) Command(user string, argv ...string) *exec.Cmd {
	const become = `exec setpriv --reuid "$0" --regid "$(id -g "$0")" --init-groups --reset-env \
		sh -c 'cd 2>/dev/null; LANG=C.UTF-8 exec "$@"' sh "$@"`
	cmd := exec.Command("nsenter", append([]string{"--target", m.leader, "--all", "sh", "-c", become, user}, argv...)...)
	cmd.Env = []string{"PATH=/usr/bin:/bin", "TERM=xterm"}
	return cmd
}

// Run runs a bash script as user, with no terminal. The script stops at its first failing command.
func (m *Machine) Run(t testing.TB, user, script string) Result {
	t.Helper()
	var out bytes.Buffer
	cmd := m.Command(user, "bash", "-ec", script)
	cmd.Stdout, cmd.Stderr = &out, &out
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// What the script leaves in the background may keep the output open.
	cmd.WaitDelay = time.Second
	daemontest.Must(t, cmd.Start())
	limit := time.AfterFunc(stepTimeout, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	err := cmd.Wait()
	if !limit.Stop() {
		t.Fatalf("as %s, this did not end:\n%s\noutput:\n%s", user, script, &out)
	}
	if exit := new(exec.ExitError); !errors.As(err, &exit) && !errors.Is(err, exec.ErrWaitDelay) {
		daemontest.Must(t, err)
	}
	return Result{out.String(), cmd.ProcessState.ExitCode()}
}

// Must is Run for a script that has to succeed, and returns its output.
func (m *Machine) Must(t testing.TB, user, script string) string {
	t.Helper()
	r := m.Run(t, user, script)
	if r.Status != 0 {
		t.Fatalf("as %s, this ended with status %d:\n%s\noutput:\n%s", user, r.Status, script, r.Output)
	}
	return r.Output
}

// Write makes a file of root's in the machine, and the folders above it.
func (m *Machine) Write(t testing.TB, path string, mode fs.FileMode, data []byte) {
	t.Helper()
	cmd := m.Command(Root, "install", "-D", fmt.Sprintf("--mode=%o", mode), "/dev/stdin", path)
	cmd.Stdin = bytes.NewReader(data)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("cannot write %s: %v\n%s", path, err, out)
	}
}

// Copy is Write for the content of a file of the host's.
func (m *Machine) Copy(t testing.TB, path string, mode fs.FileMode, hostPath string) {
	t.Helper()
	data, err := os.ReadFile(hostPath)
	daemontest.Must(t, err)
	m.Write(t, path, mode, data)
}
