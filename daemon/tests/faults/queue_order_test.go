package faults

import (
	"slices"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// queueOrder follows a log, and checks that each upstream's plans are claimed one at a time, in the order of their approvals.
type queueOrder map[string]*loggedQueue

type loggedQueue struct {
	waiting []string
	running string
}

func (o queueOrder) follow(t *testing.T, e gate.Event) {
	if e.Kind != api.KindPlan || e.State == "" {
		return
	}
	upstream, _, _ := strings.Cut(e.Title, ":") // A plan's title starts with its upstream.
	if o[upstream] == nil {
		o[upstream] = new(loggedQueue)
	}
	q := o[upstream]
	if e.Type == gate.EventClaimed && (q.running != "" || slices.Index(q.waiting, e.ProposalID) != 0) {
		t.Errorf("event %d claims %s out of turn: the queue is %+v", e.Seq, e.ProposalID, *q)
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(id string) bool { return id == e.ProposalID })
	switch {
	case e.State == gate.Approved:
		q.waiting = append(q.waiting, e.ProposalID)
	case e.State == gate.Running:
		q.running = e.ProposalID
	case e.ProposalID == q.running:
		q.running = ""
	}
}

func wantQueueOrder(t *testing.T, log []gate.Event) {
	order := queueOrder{}
	for _, e := range log {
		order.follow(t, e)
	}
}
