package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const racingPlans = 3

// queueState is the plans of one race, which share an upstream.
type queueState struct {
	states [racingPlans]gate.State
	// approvals has a byte for each plan that was approved, in the order of the approvals.
	approvals string
	cancelled [racingPlans]bool
}

type queueCall struct {
	verb string
	plan int
}

// reachable returns q and every state that the daemon can take it to by itself.
func (q queueState) reachable() []queueState {
	all := []queueState{q}
	move := func(plan int, to ...gate.State) []queueState {
		for _, state := range to {
			next := q
			next.states[plan] = state
			all = append(all, next.reachable()...)
		}
		return all
	}
	// A cancellation may come before the call is sent, or too late to stop it.
	if plan := slices.Index(q.states[:], gate.Running); plan >= 0 && q.cancelled[plan] {
		return move(plan, gate.Failed, gate.Unknown, gate.Applied)
	} else if plan >= 0 {
		return move(plan, gate.Applied)
	}
	for _, plan := range []byte(q.approvals) {
		if q.states[plan] == gate.Approved {
			return move(int(plan), gate.Running)
		}
	}
	return all
}

// apply returns the state after a call, and the answer, which is empty for a refusal.
func (q queueState) apply(call queueCall) (queueState, gate.State) {
	switch state := &q.states[call.plan]; {
	case call.verb == "status":
	case call.verb == "expire" && (*state == gate.Pending || *state == gate.Approved):
		*state = gate.Expired
		return q, ""
	case call.verb == "approve" && *state == gate.Pending:
		*state, q.approvals = gate.Approved, q.approvals+string(rune(call.plan))
	case call.verb == "reject" && *state == gate.Pending:
		*state = gate.Rejected
	case call.verb == "withdraw" && (*state == gate.Pending || *state == gate.Withdrawn):
		*state = gate.Withdrawn
	case (call.verb == "revoke" || call.verb == "cancel") && *state == gate.Approved:
		*state = gate.Revoked
	case call.verb == "cancel" && *state == gate.Running:
		q.cancelled[call.plan] = true
	default:
		return q, ""
	}
	return q, q.states[call.plan]
}

var queueModel = (&porcupine.NondeterministicModel{
	Init: func() []any {
		return []any{queueState{states: [...]gate.State{gate.Pending, gate.Pending, gate.Pending}}}
	},
	Step: func(state, input, output any) (possible []any) {
		for _, q := range state.(queueState).reachable() {
			if next, answer := q.apply(input.(queueCall)); answer == output {
				possible = append(possible, next)
			}
		}
		return possible
	},
	Equal: func(a, b any) bool { return a == b },
}).ToModel()

func TestRacingCallsOnAQueueAreLinearizable(t *testing.T) {
	t.Parallel()
	// The plans of the first upstream have time enough. Those of the second meet their deadline in the race.
	upstreams := map[string]*dt.Upstream{"lasting": dt.NewUpstream(t, dt.Self()), "expiring": dt.NewUpstream(t, dt.Self())}
	d := dt.Start(t, highRateLimit+upstreams["lasting"].Config("lasting")+upstreams["expiring"].Config("expiring", "ttl = '250ms'"))
	agent, from := d.Agent("racer"), seed(t)
	var workers sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(upstreams)) {
		workers.Go(func() {
			random, ends := rand.New(rand.NewPCG(from, uint64(i))), map[gate.State]int{}
			rounds := map[string]int{"lasting": scale(25, 1500), "expiring": scale(10, 500)}[name]
			for round := 0; round < rounds && !t.Failed(); round++ {
				r := &queueRace{t: t, daemon: d, agent: agent, upstream: upstreams[name], name: name, round: round}
				for _, state := range r.run(random) {
					ends[state]++
				}
			}
			t.Logf("last states on %s: %v", name, ends)
		})
	}
	workers.Wait()
	wantQueueOrder(t, d.Events(""))
}

// queueRace is one round of concurrent calls.
type queueRace struct {
	t        *testing.T
	daemon   *dt.Daemon
	agent    *dt.Agent
	upstream *dt.Upstream
	name     string
	round    int
	plans    [racingPlans]api.Proposal

	mu      sync.Mutex
	history []porcupine.Operation
}

func (r *queueRace) arguments(plan int) string {
	return fmt.Sprintf(`{"count":%d}`, r.round*racingPlans+plan)
}

// run returns the states that the plans end in.
func (r *queueRace) run(random *rand.Rand) (ends []gate.State) {
	r.upstream.On("send", "hold")
	for i := range r.plans {
		called, err := r.agent.Call(ctx, r.name, "propose_send", []byte(r.arguments(i)))
		if err != nil {
			r.t.Error(err)
			return nil
		}
		// The deadline is one more caller, whose call takes no time.
		r.plans[i] = *called.Plan
		r.record(queueCall{"expire", i}, "", called.Plan.ExpiresAt, called.Plan.ExpiresAt)
	}
	for _, i := range random.Perm(racingPlans)[:random.IntN(racingPlans+1)] {
		r.call(queueCall{"approve", i})
	}
	if r.name == "expiring" {
		time.Sleep(time.Until(r.plans[1].ExpiresAt) - time.Duration(random.IntN(10_000))*time.Microsecond)
	}
	var callers sync.WaitGroup
	for range 4 {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		callers.Go(func() {
			for range 3 {
				verbs := []string{"approve", "approve", "approve", "withdraw", "reject", "revoke", "cancel", "cancel", "status", "status", "status"}
				r.call(queueCall{verbs[random.IntN(len(verbs))], random.IntN(racingPlans)})
			}
		})
	}
	// In most rounds the upstream answers during the race. In the rest only a cancellation ends its call.
	if time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond); r.round%8 == 0 {
		callers.Wait()
	}
	r.upstream.On("send", "")
	callers.Wait()

	for i, p := range r.plans {
		r.call(queueCall{"withdraw", i})
		_, _ = r.agent.Status(ctx, p.ID, time.Minute) // The next call says how it ended.
		ends = append(ends, r.call(queueCall{"status", i}))
	}
	if !porcupine.CheckOperations(queueModel, r.history) {
		r.t.Errorf("no order of these calls explains their answers (times are from the first proposal):")
		for _, op := range r.history {
			start := r.plans[0].CreatedAt.UnixNano()
			r.t.Logf("%14v %14v  %v -> %v", time.Duration(op.Call-start), time.Duration(op.Return-start), op.Input, op.Output)
		}
	}
	r.checkCalls(ends)
	return ends
}

func (r *queueRace) record(call queueCall, answer gate.State, start, end time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, porcupine.Operation{Input: call, Output: answer, Call: start.UnixNano(), Return: end.UnixNano()})
}

func (r *queueRace) call(call queueCall) gate.State {
	var got api.Proposal
	var err error
	p, start := r.plans[call.plan], time.Now()
	switch call.verb {
	case "status":
		got, err = r.agent.Status(ctx, p.ID, 0)
	case "withdraw":
		got, err = r.agent.Withdraw(ctx, p.ID)
	default:
		got, err = r.daemon.Reviewer.NoWait().Decide(ctx, api.Verb(call.verb), p.ID, p.Digest)
	}
	end := time.Now()
	if err != nil && gate.Refusal(err).Code != gate.CodeWrongState {
		r.t.Errorf("%s: %v", call.verb, err)
	}
	if call.verb == "cancel" && err == nil && got.State != gate.Revoked {
		// Cancelling a running plan is two steps: the order to stop, and a wait for the outcome.
		r.record(call, gate.Running, start, end)
		call.verb = "status"
	}
	r.record(call, got.State, start, end)
	return got.State
}

// checkCalls compares the outcomes with what the upstream has received.
func (r *queueRace) checkCalls(ends []gate.State) {
	received := r.upstream.Calls("send")
	for i, state := range ends {
		n := len(slices.DeleteFunc(slices.Clone(received), func(arguments string) bool { return arguments != r.arguments(i) }))
		if sent := state == gate.Applied || state == gate.Unknown && n == 1; n > 1 || sent != (n == 1) {
			r.t.Errorf("%s is %s after %d calls", r.plans[i].ID, state, n)
		}
	}
	r.upstream.Put("calls", "")
}
