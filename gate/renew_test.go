package gate_test

import (
	"testing"
	"testing/synctest"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

var deploy = gate.Submission{Kind: api.KindCheckpoint, Request: []byte(`{"title":"Deploy"}`)}

func TestRenewalDoesNotLengthenARejection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		a := r.agent("a", false)
		p := r.must(a.Propose(t.Context(), deploy))
		time.Sleep(3 * ttl)
		r.must(r.owner.Renew(t.Context(), p))
		r.must(r.owner.Reject(p, ""))
		time.Sleep(ttl - time.Millisecond)
		if r.must(a.Propose(t.Context(), deploy)).ID != p.ID {
			t.Fatal("a repeat within the lifetime is new")
		}
		time.Sleep(time.Millisecond)
		if r.must(a.Propose(t.Context(), deploy)).ID == p.ID {
			t.Fatal("a repeat after the lifetime is not new")
		}
	})
}

func TestOnlyTheLastProposalOfARequestIsRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		a := r.agent("a", false)
		first := r.must(a.Propose(t.Context(), deploy))
		time.Sleep(ttl)
		last := r.must(a.Propose(t.Context(), deploy))
		time.Sleep(ttl)
		if _, err := r.owner.Renew(t.Context(), first); err == nil || gate.Refusal(err).Code != gate.CodeConflict {
			t.Fatalf("renewing the first gave %v, so the request could be open twice", err)
		}
		r.must(r.owner.Renew(t.Context(), last))
	})
}
