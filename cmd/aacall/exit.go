package main

import (
	"errors"
	"strconv"
	"syscall"

	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

// exit is an exit status. As an error, it means that all has been said.
type exit int

func (e exit) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// These come from sysexits.h, so that they are unlikely to be an action's own.
const (
	exitUsage       exit = 64
	exitRefused     exit = 65
	exitNoInput     exit = 66
	exitUnavailable exit = 69
	exitFailed      exit = 70
	exitNoOutput    exit = 74
	exitWaiting     exit = 75
	exitUnknown     exit = 76
	exitNotApproved exit = 77
	exitNoToken     exit = 78
)

// usageError is a mistake on the command line.
type usageError struct{ error }

// exitStatus reports how the command ended, and returns its exit status.
func exitStatus(err error) int {
	status, reported := errors.AsType[exit](err)
	if err != nil && !reported {
		sayLines("", describe(err))
		status = statusOf(err)
	}
	if stdout.err != nil {
		say("Cannot write the output: %v", stdout.err)
		if status == 0 {
			status = exitNoOutput
		}
	}
	return int(status)
}

func statusOf(err error) exit {
	switch code := gate.Refusal(err).Code; {
	case errors.As(err, new(usageError)):
		return exitUsage
	case errors.As(err, new(*apiclient.FileError)):
		return exitNoInput
	case code == gate.CodeUnavailable:
		return exitUnavailable
	case code == gate.CodeUnauthorized:
		return exitNoToken
	}
	return exitRefused
}

func describe(err error) string {
	switch {
	case errors.As(err, new(usageError)):
		return err.Error() + "; see `aacall --help`"
	case errors.As(err, new(*apiclient.UnreachableError)) && errors.Is(err, syscall.EPERM):
		return "a sandbox keeps aacall from the approval gate's socket. Run `aacall` as a command of its own, with no pipe, " +
			"redirection, variable or `make`, so that the host lets it out. If that fails too, ask the owner to run `aactl doctor`."
	}
	return apiclient.EndpointFromEnv().Describe(err)
}
