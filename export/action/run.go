package action

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"agentapprovals/daemon/api"
	"agentapprovals/export/process"
	"agentapprovals/export/upstream/command"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
)

// ends is how much of the start and of the end of an output is kept.
type ends struct{ head, tail int }

var (
	planOutput = ends{4 << 20, 512 << 10}
	// These two fit in one reply together, even if JSON makes six bytes of each.
	readOutput = ends{384 << 10, 128 << 10}
	readErrors = ends{16 << 10, 16 << 10}
)

func (u *Upstream) keep(limit ends, to io.Writer) func(io.Reader) {
	return func(output io.Reader) { u.masker.CopyEnds(to, output, limit.head, limit.tail) }
}

// Read runs a read, a preview or a check.
func (u *Upstream) Read(ctx context.Context, r wire.Request) (*api.Exit, error) {
	var stdout, stderr strings.Builder
	status, err := u.run(ctx, r, process.Command{Combined: r.Step != ""}, u.keep(readOutput, &stdout), u.keep(readErrors, &stderr))
	return &api.Exit{Status: status, Stdout: stdout.String(), Stderr: stderr.String()}, err
}

// Write runs an approved plan.
func (u *Upstream) Write(ctx context.Context, r wire.Request, output io.Writer) (*api.Exit, error) {
	// After a crash, the last plan may still be ending under another session.
	c := process.Command{Combined: true, Lock: filepath.Join(u.home, ".plan.lock")}
	status, err := u.run(ctx, r, c, u.keep(planOutput, output), func(crash io.Reader) { u.masker.Copy(os.Stderr, crash) })
	return &api.Exit{Status: status}, err
}

// run completes c from the request, and runs it in a new folder that holds only the inputs.
func (u *Upstream) run(ctx context.Context, r wire.Request, c process.Command, stdout, stderr func(io.Reader)) (int, error) {
	u.running.RLock()
	defer u.running.RUnlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(u.open, cancel)()

	dir, err := u.prepare(r, &c)
	defer os.RemoveAll(dir)
	if err != nil {
		return 0, err
	}
	switch status, err := process.Run(ctx, c, stdout, stderr); {
	case errors.Is(err, process.ErrNotStarted) && ctx.Err() != nil:
		return 0, &wire.Failure{NotSent: true, Message: process.ErrNotStarted.Error()}
	case errors.Is(err, process.ErrNotStarted):
		u.logf("action %s: %v", r.Tool, err)
		// The cause comes last, after the program's path.
		return 0, &wire.Failure{NotSent: true, Message: process.ErrNotStarted.Error() + err.Error()[strings.LastIndex(err.Error(), ": "):]}
	case errors.Is(err, process.ErrLost):
		return 0, &wire.Failure{MayBeRunning: true, Message: err.Error()}
	default:
		return status, err
	}
}

// prepare completes c, and returns the folder that it has made for it.
func (u *Upstream) prepare(r wire.Request, c *process.Command) (dir string, err error) {
	call, err := u.parse(r)
	if err != nil {
		return "", notSent(err)
	}
	step := cmp.Or(r.Step, api.StepRun)
	if c.Args = call.lines[step]; len(c.Args) == 0 {
		return "", notSent(fmt.Errorf("the action has no %s", step))
	}
	if c.Path, err = u.locate(r, call.action.Line(step)); err != nil {
		return "", u.unusable(r, err)
	}
	if dir, err = os.MkdirTemp(u.private, "run-"); err != nil {
		return "", notSent(err)
	}
	temporary := filepath.Join(dir, "tmp")
	c.Dir, c.Env = filepath.Join(dir, "work"), [][]byte{[]byte("TMPDIR=" + temporary)}
	for name, value := range u.env {
		c.Env = append(c.Env, []byte(name+"="+value))
	}
	err = errors.Join(os.Mkdir(temporary, 0o700), os.Mkdir(c.Dir, 0o700))
	for _, name := range call.inputs() {
		if path := filepath.Join(c.Dir, name); err == nil && call.action.Params[name].Kind() == command.Text {
			err = os.WriteFile(path, []byte(call.values[name]), 0o600)
		} else if err == nil {
			err = receive(path, call.files[name], r.Stream)
		}
	}
	return dir, cmp.Or(notSent(err), notSent(u.open.Err()))
}

// receive writes the next file on the stream, and fails unless those are the bytes that the call names.
func receive(path string, want api.File, stream io.Reader) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	sum := sha256.New()
	if _, err = io.CopyN(io.MultiWriter(f, sum), stream, want.Size); err == nil && hex.EncodeToString(sum.Sum(nil)) != want.Digest {
		err = errors.New("it does not have its digest")
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return fmt.Errorf("cannot take in the file %s: %w", filepath.Base(path), err)
	}
	return nil
}

// notSent marks an error that came before the program's start, and keeps its code if it is a refusal.
func notSent(err error) error {
	if err == nil {
		return nil
	}
	failure := &wire.Failure{NotSent: true, Message: err.Error()}
	if refusal, ok := errors.AsType[*gate.Error](err); ok {
		failure.Code = refusal.Code
	}
	return failure
}
