package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

const (
	envWait = "AA_WAIT"
	// defaultWait stays under the 10 minutes that hosts give a command at most.
	defaultWait = "9m"
	// answerTimeout is how long the daemon has to answer, beyond the wait that was asked of it.
	answerTimeout = 20 * time.Second
	retryInterval = 100 * time.Millisecond
	queueNotice   = time.Second
)

func waitSetting() string { return cmp.Or(os.Getenv(envWait), defaultWait) }

func waitFromEnv() (time.Duration, error) {
	wait, err := api.ParseDuration(waitSetting())
	if err != nil {
		return 0, fmt.Errorf("%s: %w", envWait, err)
	} else if wait < 0 {
		return 0, fmt.Errorf("%s cannot be negative; 0s does not wait", envWait)
	}
	return wait, nil
}

// follow shows a plan's state and output until it has an outcome or the wait is over, and returns it as last known.
func follow(ctx context.Context, agent *apiclient.Agent, plan api.Proposal, wait time.Duration) api.Proposal {
	deadline, now := time.Now().Add(wait), api.Progress{Proposal: plan}
	say("Plan %s: %s", plan.ID, plan.Title)
	if plan.State == gate.Pending && wait > 0 {
		say("Tell the owner to review it with `aactl approve %s`. Waiting up to %s for the answer.", plan.ID, waitSetting())
	}
	// Once there is an outcome, its output is read whatever the time.
	for !now.Done && ctx.Err() == nil && (!now.Proposal.Waiting() || time.Now().Before(deadline)) {
		// Every plan is queued for a moment, which is not worth a line.
		waitingFor := now.WaitingFor
		notice := time.AfterFunc(queueNotice, func() {
			if waitingFor != "" {
				say("Approved, and waiting for %s.", waitingFor)
			}
		})
		next, err := poll(ctx, agent, now, deadline)
		notice.Stop()
		if err != nil {
			if ctx.Err() == nil {
				say("The plan's state cannot be read: %s", describe(err))
			}
			break
		}
		for line := range strings.Lines(next.Output) {
			fmt.Fprintln(os.Stderr, escape.Line(strings.ReplaceAll(strings.TrimRight(line, " \r\n"), "\t", "    ")))
		}
		now = next
	}
	return now.Proposal
}

// poll waits for news. While the daemon is away or busy, it tries again until the deadline.
func poll(ctx context.Context, agent *apiclient.Agent, last api.Progress, deadline time.Time) (api.Progress, error) {
	for first := true; ; first = false {
		wait := max(0, min(time.Until(deadline), api.MaxWait))
		request, cancel := context.WithTimeout(ctx, wait+answerTimeout)
		now, err := agent.Progress(request, last.Proposal.ID, last.Proposal.State, last.Offset, wait)
		cancel()
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return now, err
		}
		if code := gate.Refusal(err).Code; code != gate.CodeUnavailable && code != gate.CodeLimit {
			return now, err
		}
		if first {
			say("Still waiting, though the daemon does not answer: %s", describe(err))
		}
		time.Sleep(retryInterval)
	}
}
