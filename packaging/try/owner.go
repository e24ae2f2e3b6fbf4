package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/term"

	"agentapprovals/daemon/api"
)

// errDeclined is the user's no, which ends a walk-through early with success.
var errDeclined = errors.New("you did not approve it")

// undecided is what aactl says after a no. Its exit status is then 1, as after a failure.
const undecided = "nothing was decided; to say no"

// aactl runs a command as the owner, on the user's own terminal.
func (d *demo) aactl(ctx context.Context, args ...string) error {
	fmt.Printf("owner$ aactl %s\n", commandLine(args))
	cmd := d.command("aactl", args...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, io.MultiWriter(os.Stderr, &stderr)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot run aactl: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	defer fmt.Println()
	if err := cmd.Wait(); err != nil && strings.HasPrefix(stderr.String(), "aactl: "+undecided) {
		return errDeclined
	} else if err != nil {
		return fmt.Errorf("aactl %s ended with %w", args[0], err)
	}
	return nil
}

// review puts a proposal before the user or, with no terminal to ask on, approves it.
func (d *demo) review(ctx context.Context, p api.Proposal) error {
	args := []string{"approve", p.ID}
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd())) {
		if err := d.aactl(ctx, "show", p.ID); err != nil {
			return err
		}
		fmt.Println("There is no terminal to ask you on, so this walk-through runs `aactl approve` itself.")
		args = append(args, p.Digest)
	}
	err := d.aactl(ctx, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil // A plan that drifted also exits 1. The caller checks the proposal's state.
	}
	return err
}
