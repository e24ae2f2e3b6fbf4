package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate"
)

// evidence is what is stored of an outcome.
type evidence struct {
	Result     jsontext.Value `json:"result,omitzero"`
	Expected   jsontext.Value `json:"expected,omitzero"`
	Found      jsontext.Value `json:"found,omitzero"`
	ExitStatus *int           `json:"exitStatus,omitzero"`
}

func (e evidence) of(o gate.Outcome) gate.Outcome {
	o.Evidence, _ = json.Marshal(e, exactly) // Each part is valid JSON already.
	return o
}

const noCall = "no call was made: "

func notCalled(code gate.Code, format string, args ...any) gate.Outcome {
	return gate.Outcome{State: gate.Failed, Code: code, Message: noCall + fmt.Sprintf(format, args...)}
}

// Queue implements gate.QueuedEffect.
func (Kind) Queue(text []byte) string {
	var p struct {
		Upstream string `json:"upstream"`
	}
	_ = json.Unmarshal(text, &p) // Execute refuses a payload that cannot be read.
	return p.Upstream
}

// MayStillRun implements gate.QueuedEffect. A server that is not remote ends with the daemon.
func (k Kind) MayStillRun(p gate.Proposal, text []byte) bool {
	u := k[k.Queue(text)]
	return u != nil && u.Remote && p.Code != CodeUpstreamError
}

// Execute implements gate.Effect: check the rules, read the value again, call, read back.
func (k Kind) Execute(ctx context.Context, id string, stored gate.Payload, output io.Writer) gate.Outcome {
	u, p, err := k.open(stored)
	if err != nil {
		return notCalled(gate.CodeDrift, "%v", err)
	}
	defer u.Server.Hold()()
	if p.Calls != nil {
		return u.executeBatch(ctx, id, p, stored, output)
	}
	if err := u.check(p).Err(); err != nil {
		return notCalled(gate.CodeChecksFailed, "%v", err)
	}
	if p.Prepared != nil {
		return u.executePrepared(ctx, id, p, output)
	}
	return u.executeCall(ctx, id, p, stored, output)
}

// recheck reads p's value again and holds the rules against it. If the call must not be made, it returns that outcome.
func (u *Upstream) recheck(ctx context.Context, p payload) (o gate.Outcome, ok bool) {
	s, found, err := u.current(ctx, p)
	if ctx.Err() != nil {
		return notCalled(gate.CodeCancelled, "%v", gate.ErrCancelled), false
	} else if err != nil {
		return notCalled(gate.Refusal(err).Code, "%v", err), false
	}
	if found != nil && !same(found, p.Before) {
		return evidence{Expected: p.Before, Found: found}.of(notCalled(gate.CodeDrift, "%s", p.moved(found))), false
	}
	if err := u.write(p.Tool).check(s).Err(); err != nil {
		return notCalled(gate.CodeChecksFailed, "%v", err), false
	}
	return o, true
}

func (u *Upstream) executeCall(ctx context.Context, id string, p payload, stored gate.Payload, output io.Writer) gate.Outcome {
	if o, ok := u.recheck(ctx, p); !ok {
		return o
	}
	files, err := u.openFiles(p.Tool, p.Arguments, stored.Open)
	if err != nil {
		return notCalled(gate.CodeUnavailable, "%v", err)
	}

	call, cancel := u.CallContext(ctx)
	defer cancel()
	reply, err := u.Server.Write(call, Call{Plan: id, Tool: p.Tool, Arguments: p.Arguments, Files: files}, output)
	if err != nil {
		return u.unanswered(context.Cause(call), err)
	}
	// The call has been made, so a cancellation now would only lose its verification.
	ctx = context.WithoutCancel(ctx)
	if reply.Exit != nil {
		return u.judgeExit(ctx, p, reply.Exit.Status, stored.Open)
	}
	_, found, err := u.read(ctx, p)
	return p.judge(reply, found, err)
}

// CallContext returns a context that ends after call_timeout.
func (u *Upstream) CallContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, u.CallTimeout, fmt.Errorf("it took longer than call_timeout, %s", u.CallTimeout))
}

// unanswered is the outcome of a call that failed with err. stoppedBy is why the gate stopped it, if it did.
func (u *Upstream) unanswered(stoppedBy, err error) gate.Outcome {
	cancelled := errors.Is(stoppedBy, gate.ErrCancelled)
	switch unsent := errors.Is(err, ErrNotSent); {
	case errors.Is(err, ErrRefused):
		return gate.Outcome{State: gate.Failed, Code: CodeUpstreamError, Message: fmt.Sprintf("%.600v", err)}
	case unsent && cancelled:
		return notCalled(gate.CodeCancelled, "%v", stoppedBy)
	case unsent:
		return notCalled(gate.CodeUnavailable, "%v", u.unavailable(err))
	}
	what := "the call was sent and not answered"
	if u.Resolver != nil {
		what = "the program did not finish, and may have done part of its work"
	}
	o := gate.Outcome{State: gate.Unknown, Code: CodeUnanswered, Message: fmt.Sprintf("%s: %.600v", what, cmp.Or(stoppedBy, err))}
	if cancelled {
		o.Code = gate.CodeCancelled
	}
	if remote, ok := errors.AsType[*StillRunningError](err); ok {
		o.StillRunning, o.Stopped = true, remote.Stopped
		o.Message += "; it may still be running, so other plans on " + u.Name + " wait until it ends or the owner settles it"
	}
	return o
}

// judge weighs a reply against the value read back, which is nil if there is none.
func (p payload) judge(reply Reply, found jsontext.Value, unread error) gate.Outcome {
	e, o := evidence{Result: reply.JSON}, gate.Outcome{State: gate.Applied}
	if reply.IsError {
		o = gate.Outcome{State: gate.Failed, Code: CodeUpstreamError, Message: fmt.Sprintf("the upstream answered with an error, %s; ", reply.quoted(600))}
	}
	switch {
	case unread != nil:
		o.Message += "the value could not be read back: " + unread.Error()
	case found == nil || !reply.IsError && p.After == nil:
		o.Message += "no read-back is configured for " + p.Tool
	case reply.IsError && same(found, p.Before):
		o.Verified, o.Message = true, o.Message+"the value is unchanged"
	case reply.IsError:
		e.Expected, e.Found = p.Before, found
		o.State, o.Message = gate.Unknown, o.Message+fmt.Sprintf("yet the value changed from %s to %s", brief(p.Before), brief(found))
	case same(found, p.After):
		o.Verified = true
	default:
		e.Expected, e.Found = p.After, found
		o.Message = fmt.Sprintf("the upstream reported success, but the value reads back as %s, not %s", brief(found), brief(p.After))
	}
	return e.of(o)
}

// current is read, for a stored plan.
func (u *Upstream) current(ctx context.Context, p payload) (scope, jsontext.Value, error) {
	if err := u.sameDefinition(ctx, p); err != nil {
		return nil, nil, err
	}
	return u.read(ctx, p)
}

// sameDefinition refuses unless the upstream is still the one in p's fingerprint.
func (u *Upstream) sameDefinition(ctx context.Context, p payload) error {
	tools, err := u.Server.Tools(ctx, true)
	if err != nil {
		return u.unavailable(err)
	}
	if now := u.fingerprint(tools, p.Tool); now != p.Fingerprint {
		return gate.Errorf(gate.CodeDrift, "upstream %s or its tool %s is defined differently: the fingerprint was %s and is now %s", u.Name, p.Tool, p.Fingerprint, now)
	}
	if err := u.plannable(tools, p.Tool); err != nil {
		return gate.Errorf(gate.CodeDrift, "%v", err)
	}
	return nil
}

// verifyAfter returns nil if the value is what p set it to.
func (u *Upstream) verifyAfter(ctx context.Context, p payload) error {
	if p.After == nil {
		return fmt.Errorf("%w for %s", gate.ErrNoReadBack, p.Tool)
	}
	_, found, err := u.current(ctx, p)
	if err == nil && !same(found, p.After) {
		err = quoting(gate.CodeDrift, "the value is not the one that the plan sets", "it is %s, not %s", brief(found), brief(p.After))
	}
	return err
}

// Drift implements gate.Drifter.
func (k Kind) Drift(ctx context.Context, stored gate.Payload) error {
	u, p, err := k.open(stored)
	if err != nil {
		return gate.Errorf(gate.CodeDrift, "%v", err)
	}
	if p.Prepared != nil {
		return u.driftOfPrepared(ctx, p)
	} else if p.Calls != nil {
		return u.driftOfBatch(ctx, p)
	}
	return u.drift(ctx, p)
}

func (u *Upstream) drift(ctx context.Context, p payload) error {
	_, found, err := u.current(ctx, p)
	switch {
	case err != nil:
		return err
	case found == nil && p.Action != nil:
		return gate.Errorf(gate.CodeInvalid, "the target may have changed since this was proposed")
	case found == nil:
		return gate.Errorf(gate.CodeInvalid, "the config does not say how to read what %s changes", p.Tool)
	case !same(found, p.Before):
		return gate.Errorf(gate.CodeDrift, "%s", p.moved(found))
	}
	return nil
}

func (p payload) moved(found jsontext.Value) string {
	return fmt.Sprintf("the value was %s when this was proposed, and is now %s", brief(p.Before), brief(found))
}

// Verify implements gate.Effect.
func (k Kind) Verify(ctx context.Context, _ string, stored gate.Payload) error {
	u, p, err := k.open(stored)
	doubtful, errOutcomes := p.inDoubt(stored)
	// A plan with no read-back has none even when its upstream is gone.
	if i := slices.IndexFunc(doubtful, payload.noReadBack); i >= 0 && p.Upstream != "" {
		return u.verifyAfter(ctx, doubtful[i])
	}
	err = cmp.Or(err, errOutcomes)
	for i := 0; err == nil && i < len(doubtful); i++ {
		err = doubtful[i].named(u.verify(ctx, doubtful[i], stored))
	}
	return err
}

func (p payload) noReadBack() bool { return p.After == nil && p.AfterDigest == "" && !p.hasCheck() }

func (u *Upstream) verify(ctx context.Context, p payload, stored gate.Payload) error {
	if p.hasCheck() {
		if err := u.sameDefinition(ctx, p); err != nil {
			return err
		}
		return u.verifyAction(ctx, p, stored.Open)
	}
	if p.Prepared != nil {
		return u.verifyPrepared(ctx, p)
	}
	return u.verifyAfter(ctx, p)
}
