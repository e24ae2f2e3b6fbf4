package daemon

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"agentapprovals/gate"
)

// Limits for each agent. A request keeps its slots until its answer is sent, so they bound the agent's memory.
const (
	// maxServing is how many of its requests are read and worked on at once.
	maxServing = 8
	// maxCalling is how many of its calls to one upstream are made at once, and maxCallsQueued how many more may wait.
	maxCalling     = 4
	maxCallsQueued = 32
	// maxAnswering is how many of its waiters are answered at once. One decision can wake them all.
	maxAnswering = 2
	// readScale sets the budget for reads, each of which stays in the log for good: a burst of this many
	// seconds' requests, then one part in this many of the request rate.
	readScale = 100
	// largeBytes is the size from which a body costs enough to parse that it is throttled.
	largeBytes = 8 << 10
	// largeRate is how many bytes a second pass through one slot for calls.
	largeRate = 2 << 20
)

// quotas holds what each agent is using.
type quotas struct {
	mu      sync.Mutex
	byAgent map[int64]*quota
	// processors is one short of the machine's, so that parsing never takes the reviewer's.
	processors *semaphore.Weighted
}

func newQuotas() *quotas {
	return &quotas{byAgent: map[int64]*quota{}, processors: semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)-1)))}
}

func (qs *quotas) of(agent int64, s *settings) *quota {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q, perSecond := qs.byAgent[agent], s.Limits.RequestsPerSecond
	if q == nil {
		q = &quota{
			requests: rate.NewLimiter(0, perSecond), reads: rate.NewLimiter(0, perSecond*readScale),
			serving: semaphore.NewWeighted(maxServing), answering: semaphore.NewWeighted(maxAnswering),
			parsing: semaphore.NewWeighted(1), processors: qs.processors,
		}
		qs.byAgent[agent] = q
	}
	if q.requests.Limit() != rate.Limit(perSecond) {
		q.requests.SetLimit(rate.Limit(perSecond))
		q.requests.SetBurst(perSecond)
		q.reads.SetLimit(rate.Limit(perSecond) / readScale)
		q.reads.SetBurst(perSecond * readScale)
	}
	return q
}

// quota is one agent's share of the daemon.
type quota struct {
	requests, reads                         *rate.Limiter
	serving, answering, parsing, processors *semaphore.Weighted
	waiting                                 atomic.Int64
	// upstreams holds a *callSlots for each upstream, so that one which hangs holds up no other.
	upstreams sync.Map
}

type callSlots struct {
	// admitted counts the calls that are made or wait. Those that wait hold their bodies.
	admitted, calling *semaphore.Weighted
	// drafting is held for a plan with large arguments, which keeps a processor busy between the upstream's answers.
	drafting *semaphore.Weighted
}

func (q *quota) calls(upstream string) *callSlots {
	slots, _ := q.upstreams.LoadOrStore(upstream, &callSlots{
		semaphore.NewWeighted(maxCalling + maxCallsQueued), semaphore.NewWeighted(maxCalling), semaphore.NewWeighted(1),
	})
	return slots.(*callSlots)
}

var errTooMany = gate.Errorf(gate.CodeLimit, "too many of this agent's requests are under way; send fewer at once")

// acquire waits a bounded time for a slot. The result releases it, and may be called twice.
func acquire(ctx context.Context, slots *semaphore.Weighted) (release func(), err error) {
	if !slots.TryAcquire(1) {
		ctx, cancel := context.WithTimeout(ctx, ioTimeout)
		defer cancel()
		if slots.Acquire(ctx, 1) != nil {
			return nil, errTooMany
		}
	}
	return sync.OnceFunc(func() { slots.Release(1) }), nil
}

// delayedRelease throttles large calls to largeRate, so that they cannot take every processor.
func delayedRelease(release func(), size int) {
	if size < largeBytes {
		release()
		return
	}
	time.AfterFunc(time.Duration(size)*time.Second/largeRate, release)
}

// admit lets a request in.
func (q *quota) admit(ctx context.Context) (release func(), err error) {
	if !q.requests.Allow() {
		return nil, gate.Errorf(gate.CodeLimit, "more than %d requests a second; slow down, and wait with waitSeconds rather than polling", q.requests.Burst())
	}
	return acquire(ctx, q.serving)
}

// read admits n reads that pass through, or n calls of a batch.
func (q *quota) read(n int) error {
	if !q.reads.AllowN(time.Now(), n) {
		return gate.Errorf(gate.CodeLimit, "this agent has used up its %d reads (each call of a batch counts as one), and regains %g a second; slow down", q.reads.Burst(), q.reads.Limit())
	}
	return nil
}

// parse waits for a processor, if a body of that size is large. Agents take turns, one body each.
func (q *quota) parse(size int) (release func()) {
	if size < largeBytes {
		return func() {}
	}
	// Neither can fail, since the context never ends.
	_, _ = q.parsing.Acquire(context.Background(), 1), q.processors.Acquire(context.Background(), 1)
	return sync.OnceFunc(func() {
		q.processors.Release(1)
		q.parsing.Release(1)
	})
}
