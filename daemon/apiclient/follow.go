package apiclient

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

const (
	envWait = "AA_WAIT"
	// defaultWait stays under the 10 minutes that hosts give a command at most.
	defaultWait = "9m"
	// answerTimeout is how long the daemon has to answer, beyond the wait that was asked of it.
	answerTimeout = 20 * time.Second
	retryInterval = 100 * time.Millisecond
	queueNotice   = time.Second
	// After a page of output this long, more is likely to be there already.
	longPageBytes = 32 << 10
)

// Wait is how long a command waits for a plan's outcome.
type Wait struct {
	limit time.Duration
	// text is the limit as the user wrote it.
	text string
}

// ParseWait reads the value of a flag or a variable, which source names.
func ParseWait(source, text string) (Wait, error) {
	limit, err := api.ParseDuration(text)
	if err != nil {
		return Wait{}, fmt.Errorf("%s: %w", source, err)
	} else if limit < 0 {
		return Wait{}, fmt.Errorf("%s cannot be negative; 0s does not wait", source)
	}
	return Wait{limit, text}, nil
}

// WaitFromEnv returns the wait that AA_WAIT sets, or the default.
func WaitFromEnv() (Wait, error) { return ParseWait(envWait, cmp.Or(os.Getenv(envWait), defaultWait)) }

// Follower waits for a plan on behalf of a command.
type Follower struct {
	Agent *Agent
	Wait  Wait
	// Say writes one line for the user, and Describe words an error for such a line.
	Say      func(format string, args ...any)
	Describe func(error) string
	// Output gets the plan's output in order, in pieces that need not be lines. It is untrusted.
	Output func(string)
}

// Follow reports a plan's state and output until it has an outcome, the wait is over or ctx ends. It returns the
// plan as last known, with an error if that may be out of date or some of the output may be missing.
func (f Follower) Follow(ctx context.Context, plan api.Proposal) (api.Proposal, error) {
	deadline, now := time.Now().Add(f.Wait.limit), api.Progress{Proposal: plan}
	if plan.State == gate.Pending && f.Wait.limit > 0 {
		f.Say("Tell the owner to review it with `aactl approve %s`. Waiting up to %s for the answer.", plan.ID, f.Wait.text)
	}
	// Output that is already there is read whatever the time.
	for unread := plan.State == gate.Running; !now.Done && (unread || !now.Proposal.Waiting() || time.Now().Before(deadline)); {
		// Every plan is queued for a moment, which is not worth a line.
		waitingFor := now.WaitingFor
		notice := time.AfterFunc(queueNotice, func() {
			if waitingFor != "" {
				f.Say("Approved, and waiting for %s.", waitingFor)
			}
		})
		next, err := f.poll(ctx, now, deadline)
		notice.Stop()
		if err != nil {
			if ctx.Err() == nil {
				f.Say("The plan's state cannot be read: %s", f.Describe(err))
			}
			return now.Proposal, err
		}
		f.Output(next.Output)
		now, unread = next, len(next.Output) >= longPageBytes
	}
	return now.Proposal, nil
}

// poll waits for news. While the daemon is away or busy, it tries again until the deadline.
func (f Follower) poll(ctx context.Context, last api.Progress, deadline time.Time) (api.Progress, error) {
	for first := true; ; first = false {
		wait := max(0, min(time.Until(deadline), api.MaxWait))
		request, cancel := context.WithTimeout(ctx, wait+answerTimeout)
		now, err := f.Agent.Progress(request, last.Proposal.ID, last.Proposal.State, last.Offset, wait)
		cancel()
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return now, err
		}
		if code := gate.Refusal(err).Code; code != gate.CodeUnavailable && code != gate.CodeLimit {
			return now, err
		}
		if first {
			f.Say("Still waiting, though the daemon does not answer: %s", f.Describe(err))
		}
		time.Sleep(retryInterval)
	}
}
