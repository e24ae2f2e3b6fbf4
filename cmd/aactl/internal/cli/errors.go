package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// usageError is a command line that cannot be right, whatever the daemon holds.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// report prints err and returns its exit status. There is nowhere to report a failure to print.
func (a *app) report(cmd *cobra.Command, err error) int {
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	style := a.err.style()
	if _, ok := errors.AsType[usageError](err); ok {
		_ = a.err.lines(append(style.Hang("aactl: ", err.Error()), "See `"+cmd.CommandPath()+" --help`.")...)
		return exitUsage
	}
	refusal := *gate.Refusal(err)
	refusal.Message = strings.ToValidUTF8(err.Error()+a.advice(err), "\uFFFD")
	if a.json {
		_ = a.err.json(refusal)
	} else {
		_ = a.err.lines(slices.Concat(style.Hang("aactl: ", refusal.Message), style.Checks(refusal.Checks))...)
	}
	return exitFailed
}

// advice says what to do about a daemon that did not answer. A refusal already says what to do.
func (a *app) advice(err error) string {
	if _, ok := errors.AsType[*apiclient.UnreachableError](err); !ok {
		return ""
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "; only the owner may use this socket: run aactl from the owner's account, without sudo"
	case inDoubt(err):
		return "; the request may have been served: `aactl log` shows whether it was"
	case a.layout.System:
		return "; start it with `sudo aactl setup`, or set " + api.EnvServiceDir + "=DIR if you run `agentapprovalsd --dir DIR`"
	default:
		return "; start it with `agentapprovalsd --dir " + escape.Word(a.layout.State) + "`, or correct " + api.EnvServiceDir
	}
}

// inDoubt reports whether a request was sent and got no answer.
func inDoubt(err error) bool {
	lost, ok := errors.AsType[*apiclient.UnreachableError](err)
	return ok && !lost.NotSent()
}
