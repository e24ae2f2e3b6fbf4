package gate_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/checkpoint"
)

// lengthy is a kind whose effect takes half a lifetime.
type lengthy struct{ checkpoint.Kind }

func (lengthy) Traits() gate.Traits { return gate.Traits{Trigger: gate.OnApproval, Done: gate.Applied} }

func (lengthy) Execute(context.Context, string, gate.Payload, io.Writer) gate.Outcome {
	time.Sleep(ttl / 2)
	return gate.Outcome{State: gate.Applied}
}

func (lengthy) Verify(context.Context, string, gate.Payload) error { return nil }
func (lengthy) Queue([]byte) string                                { return "q" }
func (lengthy) MayStillRun(gate.Proposal, []byte) bool             { return false }

func TestRepeatsAreAnsweredForOneLifetimeFromTheEdit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.setKind(api.KindPlan, lengthy{})
		a := r.agent("a", false)
		ask := func() gate.Target {
			return r.must(a.Propose(t.Context(), gate.Submission{Kind: api.KindPlan, Request: []byte(`{"title":"A"}`)}))
		}
		p := ask()
		time.Sleep(ttl / 4)
		r.must(r.owner.Edit(t.Context(), p, []byte(`{"title":"B"}`), ""))
		r.must(r.owner.Wait(t.Context(), p.ID))
		time.Sleep(ttl/2 - time.Millisecond)
		if ask().ID != p.ID {
			t.Fatal("a repeat within the lifetime is new")
		}
		time.Sleep(time.Millisecond)
		if ask().ID == p.ID {
			t.Fatal("a repeat after the lifetime is not new")
		}
	})
}
