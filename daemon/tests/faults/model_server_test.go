package faults

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/gate/plan"
)

// modelServer is an upstream that lives in the test, since a process would not follow the test's clock.
// It holds a running plan until the test releases it: before each check, and during each call.
type modelServer struct {
	plan.Server // The model calls none of the methods that are left to this.
	system      *system
	name        string
	released    chan ending

	mu                  sync.Mutex
	values, definitions map[string]int
	// refuse makes the next call fail before it is sent.
	refuse bool
	// active counts the calls that are being worked on, and overlapped is set if that was ever more than one.
	active     int
	overlapped bool
	// late is a call that goes on after the gate has given it up.
	late *lateCall
}

type lateCall struct {
	effect  modelEffect
	stopped chan struct{}
}

func newModelServer(s *system, name string) *modelServer {
	return &modelServer{system: s, name: name, released: make(chan ending), values: map[string]int{}, definitions: map[string]int{}}
}

func (s *modelServer) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// release lets the plan that is held go on, and reports whether there was one.
func (s *modelServer) release(end ending) bool {
	select {
	case s.released <- end:
		return true
	default:
		return false
	}
}

func (*modelServer) Hold() func() { return func() {} }

var modelSchema = sync.OnceValues(func() (*plan.Schema, error) { return plan.NewSchema([]byte(`{"type":"object"}`)) })

func (s *modelServer) Tools(ctx context.Context, _ bool) (map[string]plan.Tool, error) {
	if s.system.poweredOff.Load() {
		return nil, errNoAnswer
	}
	if ctx.Value(requestKey{}) == nil {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case end := <-s.released:
			if s.locked(func() { s.refuse = end == notSent }); end == powerFails {
				return nil, errNoAnswer
			}
		}
	}
	return s.Known(), nil
}

func (s *modelServer) Known() map[string]plan.Tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	tools := map[string]plan.Tool{}
	for _, name := range []string{"get", toolSet, toolTune, toolSend} {
		definition := fmt.Sprint(name, s.definitions[name])
		schema, err := modelSchema()
		tools[name] = plan.Tool{Definition: definition, Pinned: definition, Schema: schema, Fault: err}
	}
	return tools
}

func (s *modelServer) Read(_ context.Context, call plan.Call) (plan.Reply, error) {
	var in struct {
		Of string `json:"of"`
	}
	err := json.Unmarshal(call.Arguments, &in)
	s.mu.Lock()
	defer s.mu.Unlock()
	return plan.Reply{JSON: []byte("{}"), Structured: modelContent(api.KindPlan, s.values[in.Of])}, err
}

func (s *modelServer) Write(ctx context.Context, planned plan.Call, _ io.Writer) (plan.Reply, error) {
	var in struct {
		Value int `json:"value"`
	}
	if err := json.Unmarshal(planned.Arguments, &in); err != nil || s.refuse {
		return plan.Reply{}, plan.ErrNotSent
	}
	call := modelEffect{modelTool{s.name, planned.Tool}, in.Value}
	s.system.recordEffect(call)
	s.locked(func() { s.active, s.overlapped = s.active+1, s.overlapped || s.active > 0 })

	var end ending
	select {
	case end = <-s.released:
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.name == remote && (end == "" || end == powerFails) {
		s.late = &lateCall{call, make(chan struct{})}
		return plan.Reply{}, plan.StillRunning(errNoAnswer, s.late.stopped)
	}
	s.finish(call, end == answered || end == errorAfterEffect || end == lostAfterEffect)
	switch {
	case end == answered || end == errorAfterEffect:
		return plan.Reply{JSON: []byte("{}"), IsError: end == errorAfterEffect}, nil
	case s.name == remote:
		return plan.Reply{}, plan.StillRunning(errNoAnswer, nil) // The connection is lost, so the gate cannot tell.
	}
	return plan.Reply{}, errNoAnswer
}

// finish ends a call. The caller holds the lock.
func (s *modelServer) finish(call modelEffect, hasEffect bool) {
	if s.active--; hasEffect && hasValue(call.tool) {
		s.values[call.tool] = call.content
	}
}

// finishLate ends the late call, if there is one.
func (s *modelServer) finishLate(hasEffect bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.late != nil {
		s.finish(s.late.effect, hasEffect)
		close(s.late.stopped)
		s.late = nil
	}
}
