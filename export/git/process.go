package git

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentapprovals/export/git/repo"
)

// processes runs a session's git commands, each in a process group of its own so that ssh ends with it.
type processes struct {
	open context.Context
	end  context.CancelCauseFunc
	// running is read-locked by each command.
	running sync.RWMutex
}

func newProcesses() *processes {
	p := new(processes)
	p.open, p.end = context.WithCancelCause(context.Background())
	return p
}

func (p *processes) stop() {
	p.end(errors.New("the upstream is stopping"))
	p.running.Lock()
	defer p.running.Unlock()
}

// runner gives commands env. A maxMemory other than zero limits the data of each process.
func (p *processes) runner(env []string, maxMemory uint64) repo.Runner {
	return func(ctx context.Context, c repo.Command) (int, error) {
		p.running.RLock()
		defer p.running.RUnlock()
		if p.open.Err() != nil {
			return 0, context.Cause(p.open)
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(p.open, func() { cancel(context.Cause(p.open)) })()

		cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, slices.Concat(env, c.Env), c.Stdin, c.Stdout, c.Stderr
		if _, direct := c.Stdout.(*os.File); !direct {
			cmd.Stdout = cancellingWriter{c.Stdout, cancel}
		}
		// SIGTERM lets git remove its lock files.
		cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}, 2*time.Second
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
		err := cmd.Start()
		if err == nil && maxMemory > 0 {
			if err := unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: maxMemory, Max: maxMemory}, nil); err != nil {
				cancel(err)
			}
		}
		if err == nil {
			err = cmd.Wait()
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return 0, context.Cause(ctx)
		case cmd.ProcessState != nil:
			return cmd.ProcessState.ExitCode(), nil
		}
		return 0, err
	}
}

// cancellingWriter ends a command whose output cannot be written.
type cancellingWriter struct {
	io.Writer
	cancel context.CancelCauseFunc
}

func (w cancellingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		w.cancel(err)
	}
	return n, err
}

// local returns a repository of ours, in which git obeys no configuration but the repository's own.
func (u *Upstream) local(dir string, maxMemory uint64) repo.Repo {
	return repo.Bare(dir, "git", u.processes.runner([]string{"PATH=" + os.Getenv("PATH")}, maxMemory))
}

// online returns a repository of ours, in which git can reach the remote. It obeys the account's
// configuration, which may name a proxy or a certificate authority.
func (u *Upstream) online(dir string) repo.Repo {
	return repo.Repo{
		Dir: dir, Git: slices.Concat([]string{"git", "--git-dir=.", "-c", "core.fsync=committed,reference"}, u.login.options),
		Run: u.processes.runner(slices.Concat(os.Environ(), u.login.env), 0),
	}
}
