package process

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// supervisorFlag makes this program a supervisor. Its standard input is then a socket, on which it
	// reads a Command and writes a result. The end of that input stops the command.
	supervisorFlag = "--supervise"
	// stopGrace is how long a command gets between SIGTERM and SIGKILL.
	stopGrace = 3 * time.Second
	// linger lets a filter such as tee, which the command has not waited for, write its last output.
	linger = time.Second
)

// result is a supervisor's answer. Status counts only if the rest is empty.
type result struct {
	Status     int
	Signal     string
	Stopped    bool
	NotStarted string
}

// SuperviseIfAsked must be called at the start of a program that uses Run. In a supervisor it does not return.
func SuperviseIfAsked() {
	if len(os.Args) != 2 || os.Args[1] != supervisorFlag {
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	var c Command
	if json.UnmarshalDecode(jsontext.NewDecoder(os.Stdin), &c) != nil {
		os.Exit(1)
	}
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	_ = json.MarshalWrite(os.Stdin, supervise(ctx, c), jsontext.AllowInvalidUTF8(true)) // If the caller is gone, nobody needs it.
	os.Exit(0)
}

// supervise runs a command, and returns when all of its processes are gone.
func supervise(ctx context.Context, c Command) (r result) {
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Dir: c.Dir, Env: []string{}, Stdout: os.Stdout, Stderr: os.Stderr}
	for _, variable := range c.Env {
		cmd.Env = append(cmd.Env, string(variable))
	}
	if c.Combined {
		cmd.Stderr = os.Stdout
	}
	t := &Tree{linger: linger}
	err := lock(ctx, c.Lock)
	if err == nil {
		err = t.start(cmd)
	}
	if err != nil {
		return result{NotStarted: err.Error()}
	}
	select {
	case <-t.exited:
	case <-ctx.Done():
		r.Stopped = !isClosed(t.exited)
		t.terminate(stopGrace)
	}
	if <-t.gone; t.status.Signaled() {
		r.Signal = t.status.Signal().String()
	}
	r.Status = t.status.ExitStatus()
	return r
}

// lock holds a file's lock until this process ends. It does nothing for an empty path.
func lock(ctx context.Context, path string) error {
	if path == "" {
		return nil
	}
	fd, err := syscall.Open(path, syscall.O_CREAT|syscall.O_RDWR|syscall.O_CLOEXEC, 0o600)
	for err == nil && ctx.Err() == nil {
		if err = syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		err = nil
		time.Sleep(20 * time.Millisecond)
	}
	return errors.Join(err, ctx.Err())
}
