package watch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// keptOutput is how much of the end of a failed run's output is reported.
const keptOutput = 500

// Program is the owner's own handler of events.
type Program struct {
	Path    string
	Timeout time.Duration
}

// Run starts the program with no arguments and gives it input. Only the time-out ends it early:
// a watch that is told to stop lets it finish, so that the event is neither lost nor repeated.
func (p Program) Run(input []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), p.Timeout)
	defer cancel()
	var output tail
	cmd := exec.CommandContext(ctx, p.Path)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &output, &output
	// In a session of its own, Ctrl-C does not reach it and the time-out reaches its children.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("it was killed after %s; see --exec-timeout", p.Timeout)
	}
	if text := strings.TrimSpace(string(output)); text != "" {
		return fmt.Errorf("%w: %s", err, text)
	}
	return err
}

type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	all := append(*t, p...)
	*t = all[max(0, len(all)-keptOutput):]
	return len(p), nil
}
