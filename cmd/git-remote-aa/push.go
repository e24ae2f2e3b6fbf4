package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"agentapprovals/daemon/apiclient"
	"agentapprovals/export/git/client"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// push serves a batch of push commands, of which first has been read.
//
// git acts on the words of an error, and takes "up to date" for a success. So the answers hold only
// our own words, and whatever others wrote goes to standard error.
func (h *helper) push(ctx context.Context, first string) error {
	changes, err := h.readChanges(first)
	if err != nil {
		return err
	}
	wait, err := apiclient.WaitFromEnv()
	if err != nil {
		return err
	}
	// git says nothing until it has our answer, so input that ends sooner means that it was killed.
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() {
		_, _ = h.in.Peek(1)
		cancel()
	})

	var rejected map[string]client.Rejection
	var failure string
	push, err := h.remote.Prepare(ctx, "", h.listing, changes)
	if err == nil {
		rejected = push.Rejected
		failure, err = h.carryOut(ctx, push, wait)
	}
	if err != nil {
		failure = reportRefusal(err)
	}
	for _, c := range changes {
		if why := cmp.Or(string(rejected[c.Ref]), failure); why != "" {
			fmt.Println("error", c.Ref, why)
		} else {
			fmt.Println("ok", c.Ref)
		}
	}
	fmt.Println()
	return nil
}

// readChanges reads lines of the form "push [+]SOURCE:REF", up to an empty one.
func (h *helper) readChanges(line string) (changes []client.Change, err error) {
	for ; line != "" && err == nil; line, err = h.readLine() {
		spec, force := strings.CutPrefix(strings.TrimPrefix(line, "push "), "+")
		colon := strings.LastIndex(spec, ":")
		if colon < 0 {
			return nil, fmt.Errorf("cannot read git's command %.100q", line)
		}
		ref := spec[colon+1:]
		changes = append(changes, client.Change{Ref: ref, Revision: spec[:colon], Force: force || h.leased[ref]})
	}
	return changes, err
}

// carryOut returns why the push's updates were not made, or nothing if they were.
func (h *helper) carryOut(ctx context.Context, push *client.Push, wait apiclient.Wait) (failure string, err error) {
	if h.atomic && len(push.Rejected) > 0 {
		return "atomic push failed", nil
	}
	if h.dryRun || len(push.Updates) == 0 {
		return "", nil
	}
	push.LazyFetch = true // As in any git push.
	called, err := push.Propose(ctx, h.note)
	if err != nil {
		return "", err
	}
	say("Plan %s: %s", called.Plan.ID, called.Plan.Title)
	// If the daemon was lost, the follower has said so, and git gets the last state that is known.
	plan, _ := apiclient.Follower{Agent: h.agent, Wait: wait, Say: say, Describe: describe, Output: showOutput}.Follow(ctx, *called.Plan)
	return reportOutcome(plan), nil
}

func showOutput(output string) {
	for line := range strings.Lines(output) {
		fmt.Fprintln(os.Stderr, escape.Line(strings.ReplaceAll(strings.TrimRight(line, " \r\n"), "\t", "    ")))
	}
}

func reportRefusal(err error) (failure string) {
	say("%s", describe(err))
	if silence, ok := errors.AsType[*apiclient.UnreachableError](err); ok && !silence.NotSent() {
		say("The plan may have been stored. The same push again is safe, and joins it.")
	}
	if gate.Refusal(err).Code == gate.CodeUnavailable {
		return "the approval gate could not take it"
	}
	return "refused by the approval gate"
}
