package plan

import (
	"context"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate"
)

func (u *Upstream) readBack(ctx context.Context, p payload) (jsontext.Value, error) {
	value, err := u.Preparer.ReadBack(ctx, p.Tool, p.Arguments)
	return value, u.refused(err)
}

func (u *Upstream) driftOfPrepared(ctx context.Context, p payload) error {
	if err := u.sameDefinition(ctx, p); err != nil {
		return err
	}
	return u.refused(u.Preparer.Drift(ctx, p.Tool, p.Arguments))
}

// executePrepared leaves the test for drift to the call itself, so that nothing can come between the two.
func (u *Upstream) executePrepared(ctx context.Context, id string, p payload, output io.Writer) gate.Outcome {
	if err := u.sameDefinition(ctx, p); err != nil {
		return notCalled(gate.Refusal(err).Code, "%v", err)
	}
	call, cancel := u.CallContext(ctx)
	defer cancel()
	reply, err := u.Server.Write(call, Call{Plan: id, Tool: p.Tool, Arguments: p.Arguments}, output)
	if err != nil && gate.Refusal(err).Code == gate.CodeDrift {
		found, _ := u.readBack(ctx, p) // The message says enough without it.
		return evidence{Expected: p.Before, Found: found}.of(gate.Outcome{State: gate.Failed, Code: gate.CodeDrift, Message: "nothing was changed: " + err.Error()})
	} else if err != nil {
		return u.unanswered(context.Cause(call), err)
	}
	found, err := u.readBack(context.WithoutCancel(ctx), p)
	reply.JSON = nil // The message and the output hold all that it says.
	o := p.judge(reply, found, err)
	if o.State == gate.Failed {
		o.Message = reply.Text
	}
	return o
}

// verifyPrepared can also tell that a call had no effect, since the upstream makes all of it or none.
func (u *Upstream) verifyPrepared(ctx context.Context, p payload) error {
	if err := u.sameDefinition(ctx, p); err != nil {
		return err
	}
	switch found, err := u.readBack(ctx, p); {
	case err != nil || same(found, p.After):
		return err
	case same(found, p.Before):
		return gate.ErrNoEffect
	default:
		return fmt.Errorf("the value is %s, which is neither the one before nor the one that the plan sets", brief(found))
	}
}
