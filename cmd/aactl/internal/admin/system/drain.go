package system

import (
	"context"
	"fmt"
	"slices"
	"time"

	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

// Running returns the queues on which a plan is running: all of them, or only the named upstream's.
func Running(ctx context.Context, client *apiclient.Reviewer, upstream string) ([]gate.QueueStatus, error) {
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	status, err := client.Status(ctx)
	return slices.DeleteFunc(status.Queues, func(q gate.QueueStatus) bool {
		return q.Running == "" || upstream != "" && q.Name != upstream
	}), err
}

// Drain waits until no plan is running on the named upstream, or on any if the name is empty.
// It tells the user about each plan that it waits for.
func Drain(ctx context.Context, client *apiclient.Reviewer, upstream string, tell func(...string)) error {
	const pollInterval = 200 * time.Millisecond
	for told := map[string]bool{}; ; time.Sleep(pollInterval) {
		queues, err := Running(ctx, client, upstream)
		if err != nil || len(queues) == 0 {
			return err
		}
		for _, q := range queues {
			if !told[q.Running] {
				tell(fmt.Sprintf("Waiting for plan %s, which is running on %s. To stop it, run `aactl cancel %[1]s` in another terminal.", q.Running, q.Name))
			}
			told[q.Running] = true
		}
	}
}

// DrainService is Drain for a command that is about to stop the service. The service finishes its
// running plans in any case, so this only explains the wait, and a service that does not answer is no error.
func DrainService(ctx context.Context, owner Account, tell func(...string)) {
	if IsServiceUp(ctx) {
		client := Reviewer(owner)
		defer client.Close()
		_ = Drain(ctx, client, "", tell)
	}
}

// IsServiceUp reports whether the daemon has a process. Asking the daemon itself would start one.
func IsServiceUp(ctx context.Context) bool {
	p, err := Show(ctx, Service)
	return err == nil && p["MainPID"] != "0"
}
