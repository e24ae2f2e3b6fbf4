package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"agentapprovals/gate/escape"
	"agentapprovals/peercred"
)

const (
	statusCannotRun = 126
	statusNotFound  = 127
	statusSignalled = 128

	// hangUpGrace is how long a command has to save its work once the owner's side is gone.
	hangUpGrace = 2 * time.Second
)

// Serve is the agent's side: it runs the commands that the owner sends on socket, until that closes.
// It takes over the process, which must lead a session, as a service does.
func Serve(socket *os.File) error {
	accepted, err := net.FileConn(socket)
	conn, ok := accepted.(*net.UnixConn)
	if err != nil || !ok {
		return errors.New("--serve is for agentapprovals-run@.service")
	}
	defer conn.Close()
	if err := authorize(conn); err != nil {
		return errors.Join(err, send(conn, refused, 0))
	}
	// An abstract socket has no file mode, so nothing else keeps the agent from the owner's.
	// This fails before Linux 6.12, and doctor then names the sockets that stay open.
	var scoped uint32
	if (landlock.Config{Scoped: landlocksys.ScopeAbstractUnixSocket}).RestrictScoped() == nil {
		scoped = 1
	}
	if err := send(conn, ready, scoped); err != nil {
		return err
	}
	// Closing our terminal hangs up on us too. Unlike ignoring a signal, catching it is not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	var commands errgroup.Group
	for {
		theirs, err := receiveStreams(conn)
		if errors.Is(err, io.EOF) {
			return commands.Wait()
		} else if err != nil {
			return fmt.Errorf("cannot read a request: %w", err)
		}
		commands.Go(func() error { return serveCommand(theirs) })
	}
}

func serveCommand(s streams) error {
	defer s.close()
	req, err := receiveRequest(s[control])
	if err != nil {
		return fmt.Errorf("cannot read the request: %w", err)
	}
	p, err := newCommandIO(req, s)
	if err != nil {
		return fmt.Errorf("cannot make the command's terminal and pipes: %w", err)
	}
	status := statusCannotRun
	pid, err := start(req, p)
	if errors.Is(err, exec.ErrNotFound) {
		status = statusNotFound
		fmt.Fprintf(p.stdio[stderr], notFound, escape.Line(string(req.Args[0])))
	} else if err != nil {
		fmt.Fprintln(p.stdio[stderr], "aactl: "+escape.Line(err.Error()))
	}
	p.started()
	if err == nil {
		running, ended := context.WithCancel(context.Background())
		go handleControl(running, s[control], pid, p.terminal)
		status, err = wait(s[control], pid)
		if ended(); err != nil {
			return err
		}
	}
	p.drain()
	_ = send(s[control], exited, uint32(status)) // There may be nobody left to tell.
	return nil
}

// authorize accepts only the account that owns the socket's file, whatever the file's mode.
func authorize(conn *net.UnixConn) error {
	peer, err := peercred.UID(conn)
	if err != nil {
		return err
	}
	var file syscall.Stat_t
	if err := syscall.Stat(conn.LocalAddr().String(), &file); err != nil {
		return fmt.Errorf("cannot tell who the owner is: %w", err)
	}
	if peer != file.Uid {
		return fmt.Errorf("UID %d is not the owner", peer)
	}
	return nil
}

func start(req request, p *commandIO) (pid int, err error) {
	args, dir := convert[string](req.Args), string(req.Dir)
	if dir == "" {
		dir = os.Getenv("HOME")
	}
	// A failed start would not say whether the folder or the program was at fault.
	if err := unix.Access(dir, unix.X_OK); err != nil {
		return 0, fmt.Errorf("the agent account cannot enter %s: %w", dir, err)
	}
	folders := searchPath(convert[string](req.Path))
	path, err := lookPath(args[0], dir, folders)
	if err != nil {
		return 0, err
	}
	// A group of its own, with its parent in the same session, is what lets Ctrl-Z stop it.
	job := &syscall.SysProcAttr{Setpgid: true}
	if p.terminal != nil {
		job.Foreground, job.Ctty = true, int(p.terminal.slave.Fd())
	}
	process, err := os.StartProcess(path, args, &os.ProcAttr{Dir: dir, Env: environment(convert[string](req.Env), dir, folders), Files: p.stdio[:], Sys: job})
	if err != nil {
		return 0, err
	}
	defer func() { _ = process.Release() }() // wait reaps it, to see it stop too.
	return process.Pid, nil
}

const notFound = `aactl: the agent account cannot find %s.
Of your home it sees only the program folders that are lent to it. To lend those that you have installed since, run:
  sudo aactl setup
If that does not list the program's folder, add it to "lend" in /etc/agentapprovals/config.toml and run it again.
`

// handleControl acts on the owner's messages while the command runs, and ends the command when they end.
func handleControl(running context.Context, conn io.Reader, pid int, t *terminal) {
	for {
		m, err := receive(conn)
		switch {
		case running.Err() != nil:
			return
		case err != nil:
			_ = syscall.Kill(-pid, syscall.SIGHUP)
			_ = syscall.Kill(-pid, syscall.SIGCONT)
			select {
			case <-running.Done():
			case <-time.After(hangUpGrace):
				_ = syscall.Kill(-pid, syscall.SIGKILL)
				_ = syscall.Kill(pid, syscall.SIGKILL) // It may have left its group.
			}
			return
		case m.Kind == signalled:
			_ = syscall.Kill(-pid, syscall.Signal(m.Value))
		case m.Kind == resized && t != nil:
			t.resize(m.Value)
		case m.Kind == wentRaw && t != nil:
			t.ownerRaw.Store(true)
		}
	}
}

func wait(conn io.Writer, pid int) (int, error) {
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(pid, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return 0, fmt.Errorf("cannot wait for the command: %w", err)
		case status.Stopped():
			_ = send(conn, stopped, 0)
		case status.Signaled():
			return statusSignalled + int(status.Signal()), nil
		default:
			return status.ExitStatus(), nil
		}
	}
}
