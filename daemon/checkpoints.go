package daemon

import (
	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// maxCheckpointBody holds the largest checkpoint, however it is escaped. Decoding takes many times a body's size in memory.
const maxCheckpointBody = 512 << 10

func (a *agent) proposeCheckpoint(r *request) (any, error) {
	if len(r.body) > maxCheckpointBody {
		return nil, gate.Errorf(gate.CodeLimit, "the request has %d bytes, which is more than any checkpoint; shorten it", len(r.body))
	}
	var in api.CheckpointRequest
	if r.decode(&in); r.err != nil {
		return nil, r.err
	}
	// The key is no part of the request that repeats are matched on.
	key := in.RequestKey
	in.RequestKey = ""
	request, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	return proposal(a.proposer.Propose(r.Context(), gate.Submission{Kind: api.KindCheckpoint, Request: request, Key: key, Origin: r.origin()}))
}

func (a *agent) claim(r *request) (any, error) {
	var in api.Claim
	if r.decode(&in); r.err != nil {
		return nil, r.err
	}
	return proposal(a.proposer.Claim(r.id(), in.Asker))
}

func (o owner) choose(r *request) (any, error) {
	var in api.Choice
	r.decode(&in)
	if r.require(in.Option != "", "option"); r.err != nil {
		return nil, r.err
	}
	return proposal(o.reviewer.Choose(r.Context(), gate.Target{ID: r.id(), Digest: in.Digest}, in.Option))
}

// chat takes an answer that the adapter relays from a card or a form.
func (o owner) chat(r *request) (any, error) {
	var in api.ChatAnswer
	if r.decode(&in); r.err != nil {
		return nil, r.err
	}
	chat, target := o.reviewer.Chat(), gate.Target{ID: r.id(), Digest: in.Digest}
	switch edits, chooses := len(in.Fields) > 0, in.Option != ""; {
	case in.Decision == api.ChatReject && !edits && !chooses:
		return proposal(chat.Reject(target, in.Reason))
	case in.Decision != api.ChatApprove || in.Reason != "" || edits && chooses:
		return nil, gate.Errorf(gate.CodeInvalid, `the decision is "reject", with a reason or none, or "approve", with fields, an option or neither`)
	case edits:
		edit, err := json.Marshal(api.Action{Fields: in.Fields})
		if err != nil {
			return nil, err
		}
		return proposal(chat.Edit(r.Context(), target, edit, ""))
	}
	return proposal(chat.Choose(r.Context(), target, in.Option))
}
