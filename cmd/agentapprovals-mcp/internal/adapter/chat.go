package adapter

import (
	"context"
	"errors"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

// relays reports whether an answer given in the chat can decide this agent's checkpoints.
func (l *Link) relays(ctx context.Context) bool {
	if l.reviewer == nil {
		return false
	}
	rules := l.rules(ctx)
	return rules != nil && rules.Chat
}

// relay records an answer from a card or a form.
func (l *Link) relay(ctx context.Context, id string, answer api.ChatAnswer) (api.Proposal, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// The reviewer socket sees every agent's proposals. The agent socket shows only this one's.
	p, err := l.Status(ctx, id, 0)
	switch {
	case err != nil:
		return p, err
	case p.State != gate.Pending:
		return p, gate.Errorf(gate.CodeWrongState, "%s is already %s, and a checkpoint is answered only once", p.ID, p.State)
	}
	decided, err := l.reviewer.Chat(ctx, p.ID, answer)
	if silence, ok := errors.AsType[*apiclient.UnreachableError](err); ok {
		return p, gate.Errorf(gate.CodeUnavailable, "cannot reach the reviewer socket: %v; answer with `%s`", silence.Err, command(p))
	}
	return decided, err
}
