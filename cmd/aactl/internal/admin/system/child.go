package system

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

const childTimeout = 30 * time.Second

// Job is work that a copy of this program does with an account's credentials.
type Job[In, Out any] struct {
	// Args is the hidden command that calls Serve.
	Args []string
	Do   func(context.Context, Account, In) (Out, error)
}

type jobRequest[In any] struct {
	Account Account
	Input   In
}

// As does the job as the account. The input travels on a pipe, so it may hold a secret.
func (j Job[In, Out]) As(ctx context.Context, a Account, in In) (out Out, err error) {
	input, err := json.Marshal(jobRequest[In]{a, in})
	if err != nil {
		return out, err
	}
	text, err := process{
		label: "aactl " + strings.Join(j.Args, " "), argv: append([]string{"/proc/self/exe"}, j.Args...),
		env: []string{}, input: input, timeout: childTimeout,
	}.run(ctx)
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return out, fmt.Errorf("%.*s", maxCause, strings.TrimPrefix(strings.TrimSpace(exit.Output), "aactl: "))
	} else if err != nil {
		return out, err
	}
	err = json.Unmarshal([]byte(text), &out)
	return out, err
}

// Serve is the child's side of As. It starts as root and drops privileges itself, because the kernel
// then keeps that account's other processes from tracing it and forging its answer.
func (j Job[In, Out]) Serve(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	var o jobRequest[In]
	if err := json.UnmarshalRead(stdin, &o); err != nil {
		return fmt.Errorf("cannot read the job: %w", err)
	}
	if err := dropPrivileges(o.Account); err != nil {
		return fmt.Errorf("cannot act as UID %d: %w", o.Account.UID, err)
	}
	out, err := j.Do(ctx, o.Account, o.Input)
	if err != nil {
		return err
	}
	return json.MarshalWrite(stdout, out)
}

func dropPrivileges(a Account) error {
	groups := make([]int, len(a.Groups))
	for i, gid := range a.Groups {
		groups[i] = int(gid)
	}
	if err := syscall.Setgroups(groups); err != nil {
		return err
	}
	if err := syscall.Setgid(int(a.GID)); err != nil {
		return err
	}
	return syscall.Setuid(int(a.UID))
}
