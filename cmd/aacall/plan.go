package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

// previewLines is how much of a preview is shown. The owner sees all of it.
const previewLines = 10

func (c caller) resume(ctx context.Context, id string) error {
	answer, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	plan, err := c.agent.Status(answer, id, 0)
	if err != nil {
		return err
	} else if plan.Kind != api.KindPlan {
		return gate.Errorf(gate.CodeInvalid, "%s is a %s, and --resume takes a plan", plan.ID, plan.Kind)
	}
	return c.follow(ctx, plan)
}

// follow shows a plan until it has an outcome or the wait is over, and returns the exit status.
func (c caller) follow(ctx context.Context, plan api.Proposal) error {
	defer onInterrupt(plan.ID)()
	say("Plan %s: %s", plan.ID, plan.Title)
	if plan.State == gate.Pending {
		showPreview(plan)
	}
	plan, err := apiclient.Follower{Agent: c.agent, Wait: c.wait, Say: say, Describe: describe, Output: stdout.write}.Follow(ctx, plan)
	if stdout.endLine(); stdout.midLine {
		stderr.write("\n") // Both streams may go to one pipe, as they do in an agent's host.
	}
	if err != nil {
		say("Plan %s stays. Wait for it again with `aacall --resume %[1]s`.", plan.ID)
		if statusOf(err) == exitUnavailable {
			return exitWaiting
		}
		return statusOf(err)
	}
	if plan.Result != nil && plan.ExitStatus == nil {
		if _, err := showResult(plan.Result); err != nil {
			say("%v", err)
		}
	}
	return reportOutcome(plan)
}

// onInterrupt says that the plan stays if a signal ends the program, until stop is called.
func onInterrupt(id string) (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		caught := (<-signals).(syscall.Signal)
		say("Stopped waiting. Plan %s stays, and runs if it is approved. Wait for it again with `aacall --resume %[1]s`.", id)
		// A shell stops its script only if the command died of the signal.
		signal.Stop(signals)
		_ = syscall.Kill(os.Getpid(), caught)
		time.Sleep(time.Second)
		os.Exit(128 + int(caught))
	}()
	return func() { signal.Stop(signals) }
}

func showPreview(plan api.Proposal) {
	for _, part := range [][2]string{{"Change: ", plan.Diff}, {"Preview: ", plan.Preview}} {
		label, lines := part[0], slices.Collect(strings.Lines(part[1]))
		if len(lines) > previewLines {
			lines = append([]string{"(earlier lines are left out)\n"}, lines[len(lines)-previewLines:]...)
		}
		sayLines(label, strings.Join(lines, ""))
	}
}
