package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

// answerTimeout is longer than any upstream's `timeout`, so only a hung daemon reaches it.
const answerTimeout = 5 * time.Minute

// caller carries out one command line.
type caller struct {
	agent *apiclient.Agent
	wait  apiclient.Wait
}

func (c caller) tools(ctx context.Context, upstream string) ([]api.Tool, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	tools, err := c.agent.Tools(ctx, upstream)
	if slices.ContainsFunc(tools, func(t api.Tool) bool { return t.Stream }) {
		return nil, gate.Errorf(gate.CodeInvalid, "%s is a git upstream, so use git: `git clone aa::%[1]s`, then `git fetch` and `git push`", upstream)
	}
	return tools, err
}

func (c caller) find(ctx context.Context, upstream, name string) (api.Tool, error) {
	tools, err := c.tools(ctx, upstream)
	if err != nil {
		return api.Tool{}, err
	}
	var names []string
	for _, t := range tools {
		if t.Original == name {
			return t, nil
		}
		names = append(names, t.Original)
	}
	if len(names) == 0 {
		return api.Tool{}, noTools(upstream)
	}
	return api.Tool{}, gate.Errorf(gate.CodeNotFound, "upstream %s offers no tool %.130q; `aacall %[1]s` describes those that it has: %[3]s", upstream, name, strings.Join(names, ", "))
}

func noTools(upstream string) error {
	return gate.Errorf(gate.CodeUnavailable, "upstream %s offers no tools; `aactl upstream list` tells the owner why", upstream)
}

func (c caller) call(ctx context.Context, upstream, name string, words []string, note string) error {
	given, err := splitArguments(words)
	if err != nil {
		return err
	}
	tool, err := c.find(ctx, upstream, name)
	if err != nil {
		return err
	}
	if !tool.Read {
		dir, _ := syscall.Getwd() // If the folder has been deleted, the plan names no project.
		c.agent = c.agent.From(apiclient.FindOrigin(dir, "aacall"))
	}
	arguments, err := c.encode(ctx, tool, given, note)
	if err != nil {
		return err
	}
	answer, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	called, err := c.agent.Call(answer, upstream, tool.Name, arguments)
	if silence, ok := errors.AsType[*apiclient.UnreachableError](err); ok && !silence.NotSent() && !tool.Read {
		say("The plan may have been stored. While it is open, the same call joins it.")
	}
	switch {
	case err != nil:
		return err
	case called.Plan != nil:
		return c.follow(ctx, *called.Plan)
	case called.Exit != nil:
		stdout.write(called.Exit.Stdout)
		stdout.endLine()
		stderr.write(called.Exit.Stderr)
		stderr.endLine()
		return exit(called.Exit.Status)
	}
	if isError, err := showResult(called.Result); !isError {
		return err
	}
	return exitFailed
}
