package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// slowCall is how long an approval runs before the owner is told what it waits for.
const slowCall = time.Second

// approving sends an approval, whose answer for a plan comes only after the upstream's.
func (a *app) approving(ctx context.Context, id string, send func(context.Context) (api.Proposal, error)) (api.Proposal, error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	show := "`aactl show " + escape.Word(id) + "`"
	if !a.json {
		defer time.AfterFunc(slowCall, func() {
			_ = a.err.lines(a.err.style().Hang("aactl: ", "waiting for the outcome; a plan's call goes on if you interrupt, and "+show+" then has it")...)
		}).Stop()
	}
	p, err := send(ctx)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("interrupted; an approval that arrived stands, and a plan's call goes on: see %s", show)
	}
	return p, err
}

// approved reports an approval. For a plan, success means that it was applied.
func (a *app) approved(p api.Proposal) error {
	done := "Approved"
	if p.Edited {
		done = "Edited and approved"
	}
	if err := a.decided(done, p); err != nil || p.Kind != api.KindPlan || p.State == gate.Applied {
		return err
	}
	code := cmp.Or(p.Code, gate.CodeWrongState)
	if p.State == gate.Failed {
		return gate.Errorf(code, "plan %s failed (%s), and is not tried again; the agent can propose anew", p.ID, code)
	}
	return gate.Errorf(code, "whether plan %[1]s took effect is not known; settle it with `aactl reconcile %[1]s` or `aactl abandon %[1]s`", p.ID)
}

func (a *app) approveTarget(ctx context.Context, id, digest string) error {
	p, err := a.approving(ctx, id, func(ctx context.Context) (api.Proposal, error) { return a.client.Decide(ctx, api.Approve, id, digest) })
	if err != nil {
		return err
	}
	return a.approved(p)
}

func (a *app) approveEdit(ctx context.Context, id string, e api.Edit) (api.Proposal, error) {
	return a.approving(ctx, id, func(ctx context.Context) (api.Proposal, error) { return a.client.Edit(ctx, id, e) })
}
