package main

import (
	"context"
	"errors"
	"os/exec"
	"reflect"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// waiter is an approval_status call that is under way.
type waiter struct {
	*dt.Host
	daemon   *dt.Daemon
	agent    *dt.Agent
	adapter  *exec.Cmd
	proposal api.Proposal
	cancel   context.CancelFunc

	done   chan struct{}
	result *mcp.CallToolResult
	err    error
}

// startWait returns once the first progress notice shows that the adapter is waiting.
func startWait(t *testing.T) *waiter {
	t.Helper()
	t.Parallel()
	w := &waiter{daemon: dt.Start(t, ""), done: make(chan struct{})}
	w.agent = w.daemon.Agent("a")
	w.proposal, w.adapter = w.agent.Submit(dt.Document("One")), w.agent.Adapter()
	progress := make(chan float64, 1000)
	w.Host = dt.Connect(t, w.adapter, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { progress <- r.Params.Total },
	})
	params := &mcp.CallToolParams{Name: "approval_status", Arguments: dt.Args{ProposalID: w.proposal.ID, WaitSeconds: 1e300}}
	params.SetProgressToken("p")
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(t.Context())
	go func() {
		defer close(w.done)
		w.result, w.err = w.CallTool(ctx, params)
	}()
	select {
	case total := <-progress:
		if total != 240 {
			t.Fatalf("the wait is of %v seconds, want the cap", total)
		}
	case <-w.done:
		t.Fatalf("the wait ended at once: %+v, %v", w.result, w.err)
	}
	return w
}

func (w *waiter) ended() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

func (w *waiter) want(t *testing.T, state gate.State) api.Proposal {
	t.Helper()
	dt.Eventually(t, "the end of the wait", w.ended)
	dt.Must(t, w.err)
	p := plain[api.Proposal](t, w.result.StructuredContent)
	if p.State != state {
		t.Fatalf("the wait ended with %+v, want %s", p, state)
	}
	return p
}

func TestApprovalEndsTheWait(t *testing.T) {
	w := startWait(t)
	w.Proposal("approval_status", dt.Args{ProposalID: w.proposal.ID}) // A wait holds up no other call.
	w.daemon.Decide(api.Approve, w.proposal)
	w.want(t, gate.Approved)
}

func TestRejectionEndsTheWait(t *testing.T) {
	w := startWait(t)
	_, err := w.daemon.Reviewer.Reject(t.Context(), w.proposal.ID, api.Rejection{Digest: w.proposal.Digest, Reason: "too vague"})
	dt.Must(t, err)
	wantText(t, w.want(t, gate.Rejected).Reason, "too vague")
}

func TestTimeOutLeavesItPending(t *testing.T) {
	a := dt.Start(t, "").Agent("a")
	p := a.Submit(dt.Document("One"))
	if got := a.Host().Proposal("approval_status", dt.Args{ProposalID: p.ID, WaitSeconds: 0.2}); !reflect.DeepEqual(got, p) {
		t.Errorf("got %+v, want %+v", got, p)
	}
}

func TestCancelledWaitDecidesNothing(t *testing.T) {
	w := startWait(t)
	w.cancel()
	if <-w.done; !errors.Is(w.err, context.Canceled) {
		t.Errorf("the wait ended with %v", w.err)
	}
	w.daemon.WantState(w.proposal.ID, gate.Pending)
	// Close reports an adapter that has to be signalled because its wait goes on.
	dt.Must(t, w.Close())
}

func TestAnswerIsThereAfterADroppedWait(t *testing.T) {
	w := startWait(t)
	dt.Must(t, w.adapter.Process.Kill())
	<-w.done
	w.daemon.WantState(w.proposal.ID, gate.Pending)
	w.daemon.Decide(api.Approve, w.proposal)
	if p := w.agent.Host().Proposal("approval_status", dt.Args{ProposalID: w.proposal.ID, WaitSeconds: 100}); p.State != gate.Approved {
		t.Errorf("got %+v", p)
	}
}

func TestWaitAndTheDaemonsEnd(t *testing.T) {
	for name, end := range map[string]func(*dt.Daemon){"stopped": (*dt.Daemon).Stop, "killed": (*dt.Daemon).Kill} {
		t.Run(name+" for good", func(t *testing.T) {
			w := startWait(t)
			end(w.daemon)
			wantText(t, w.want(t, gate.Pending).Message, "last known state", w.daemon.AgentSocket)
		})
		t.Run(name+" and back", func(t *testing.T) {
			w := startWait(t)
			end(w.daemon)
			began := time.Now()
			w.daemon.Start()
			// On a loaded machine the start can outlast the adapter's grace, and then either end is right.
			prompt := time.Since(began) < time.Second
			w.daemon.Decide(api.Approve, w.proposal)
			if prompt {
				w.want(t, gate.Approved)
			}
			dt.Eventually(t, "the end of the wait", w.ended)
			dt.Must(t, w.err)
		})
	}
}
