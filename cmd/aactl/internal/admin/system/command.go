// Package system inspects and changes the installed machine, for the commands that run under sudo.
//
// It uses the machine's own tools, found on a fixed PATH, and never lets root follow a path that an
// agent controls: such work goes to a child process with that account's credentials.
package system

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Path is where programs are looked for, whatever the caller's PATH.
const Path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

const (
	toolTimeout = 3 * time.Minute
	// jobTimeout outlasts the service's own limits for stopping and then starting.
	jobTimeout = 27 * time.Hour
	maxOutput  = 4 << 20
	maxCause   = 600
)

// Find returns the first program of that name on Path. The error is exec.ErrNotFound if there is none.
func Find(name string) (string, error) {
	for _, dir := range filepath.SplitList(Path) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot run %s: %w", name, exec.ErrNotFound)
}

// Run runs one of the machine's tools and returns its standard output.
func Run(ctx context.Context, name string, args ...string) (string, error) {
	return runTool(ctx, process{timeout: toolTimeout}, name, args...)
}

// Run runs a tool as the account, for root. The tool reads that account's own config.
func (a Account) Run(ctx context.Context, name string, args ...string) (string, error) {
	as := &syscall.Credential{Uid: a.UID, Gid: a.GID, Groups: a.Groups}
	return runTool(ctx, process{timeout: toolTimeout, as: as, env: []string{"HOME=" + a.Home}}, name, args...)
}

func runTool(ctx context.Context, p process, name string, args ...string) (string, error) {
	path, err := Find(name)
	if err != nil {
		return "", err
	}
	p.label, p.argv = strings.Join(append([]string{name}, args...), " "), append([]string{path}, args...)
	p.env = append(p.env, "PATH="+Path, "LC_ALL=C")
	return p.run(ctx)
}

// ExitError is a program that ran and failed. Output is untrusted.
type ExitError struct {
	Command string
	Status  int
	Output  string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("`%s` failed with status %d: %.*s", e.Command, e.Status, maxCause, strings.Join(strings.Fields(e.Output), " "))
}

// process shares no terminal, environment, folder or keyring with the caller.
type process struct {
	label     string
	argv, env []string
	input     []byte
	timeout   time.Duration
	// as is nil for the caller's own account.
	as *syscall.Credential
}

func (p process) run(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	var stdout, stderr cappedBuffer
	cmd := exec.CommandContext(ctx, p.argv[0], p.argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", p.env, bytes.NewReader(p.input), &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL, Credential: p.as}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second

	done := make(chan error)
	go func() {
		// A session keyring belongs to a thread. This thread is never unlocked, so it exits with the goroutine.
		runtime.LockOSThread()
		// Where this call is blocked, as in a container, the child cannot use keyrings either.
		_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
		done <- cmd.Run()
	}()
	err := <-done
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return string(stdout), nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "", fmt.Errorf("`%s` did not finish within %s", p.label, p.timeout)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return string(stdout), &ExitError{p.label, exit.ExitCode(), string(stderr) + string(stdout)}
	}
	return "", fmt.Errorf("cannot run `%s`: %w", p.label, err)
}

// cappedBuffer keeps the start of what is written to it.
type cappedBuffer []byte

func (c *cappedBuffer) Write(p []byte) (int, error) {
	*c = append(*c, p[:min(len(p), maxOutput-len(*c))]...)
	return len(p), nil
}

// Require refuses to go on without root and a running systemd. command is what to type after sudo.
func Require(command string) error {
	if os.Geteuid() != 0 {
		return fmt.Errorf("this needs root; run `sudo %s`", command)
	}
	if !IsBooted() {
		return errors.New("this machine was not booted with systemd; run the daemon with `agentapprovalsd --dir DIR` instead")
	}
	return nil
}

// IsBooted reports whether systemd runs this machine.
func IsBooted() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}
