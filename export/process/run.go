package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Command is a command for Run.
type Command struct {
	Path, Dir string
	Args      []string
	// Env is in bytes, since a secret need not be UTF-8.
	Env [][]byte
	// Combined sends standard error to standard output, which keeps their order.
	Combined bool
	// Lock, unless empty, is a file whose lock the command waits for, and holds until all its processes are gone.
	Lock string
}

// The ways in which Run can fail, other than by a signal.
var (
	ErrNotStarted = errors.New("the program was not started")
	ErrStopped    = errors.New("the program was stopped, with every process that it had started")
	ErrLost       = errors.New("the program's supervisor was killed, so processes that it had started may be left")
)

// Run runs a command, and returns its exit status once all its processes are gone. They are stopped when ctx
// ends, or this program does. stdout and stderr must read to the end.
//
// Many commands can run at once, since each is the Tree of a supervisor: a new process of this program.
func Run(ctx context.Context, c Command, stdout, stderr func(io.Reader)) (int, error) {
	s, err := startSupervisor()
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	defer s.close()
	var readers sync.WaitGroup
	defer readers.Wait()
	readers.Go(func() { stdout(s.stdout) })
	readers.Go(func() { stderr(s.stderr) })

	var r result
	if err := ctx.Err(); err != nil {
		r.NotStarted = err.Error()
	} else if err := json.MarshalWrite(s.control, c); err != nil {
		r.NotStarted = err.Error()
	}
	if r.NotStarted != "" {
		s.stop()
	} else {
		defer context.AfterFunc(ctx, s.stop)()
		err = json.UnmarshalDecode(jsontext.NewDecoder(s.control), &r)
	}
	switch {
	case err != nil:
		// What is left may hold the pipes open for good.
		_, _ = s.stdout.SetReadDeadline(time.Now().Add(linger)), s.stderr.SetReadDeadline(time.Now().Add(linger))
		return 0, ErrLost
	case r.NotStarted != "":
		return 0, fmt.Errorf("%w: %s", ErrNotStarted, r.NotStarted)
	case r.Stopped:
		return 0, ErrStopped
	case r.Signal != "":
		return 0, fmt.Errorf("the program was ended by a signal: %s", r.Signal)
	}
	return r.Status, nil
}

// supervisor is the caller's end of a supervisor.
type supervisor struct {
	cmd                     *exec.Cmd
	control, stdout, stderr *os.File
}

func startSupervisor() (*supervisor, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	s, theirs := &supervisor{control: os.NewFile(uintptr(pair[0]), "supervisor")}, os.NewFile(uintptr(pair[1]), "caller")
	defer theirs.Close()
	outRead, outWrite, errOut := os.Pipe()
	defer outWrite.Close()
	errRead, errWrite, errErr := os.Pipe()
	defer errWrite.Close()
	s.stdout, s.stderr = outRead, errRead
	// This path still leads to the same program after an upgrade has replaced its file.
	s.cmd = &exec.Cmd{Path: "/proc/self/exe", Args: []string{os.Args[0], supervisorFlag}, Stdin: theirs, Stdout: outWrite, Stderr: errWrite}
	if err = errors.Join(errOut, errErr); err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		s.close()
	}
	return s, err
}

// stop ends the supervisor's input, and leaves the socket open for its result.
func (s *supervisor) stop() {
	if raw, err := s.control.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	}
}

func (s *supervisor) close() {
	_, _, _ = s.control.Close(), s.stdout.Close(), s.stderr.Close()
	_ = s.cmd.Wait() // Its result has told how the command ended.
}
