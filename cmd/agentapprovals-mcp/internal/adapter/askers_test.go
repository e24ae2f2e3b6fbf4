package adapter

import (
	"fmt"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

func TestOldAskersAreForgotten(t *testing.T) {
	var s askers
	for i := range maxAskers + 1 {
		s.done(s.add("", fmt.Sprint(i), api.CheckpointRequest{}, gate.Origin{}))
	}
	if len(s.all) != maxAskers || s.find("", "0") != nil || s.find("", "1") == nil {
		t.Errorf("%d askers are remembered, want the newest %d", len(s.all), maxAskers)
	}
}

func TestOverlappingStatusCallsAreDifferentAskers(t *testing.T) {
	var s askers
	for range 2 {
		s.done(s.add("", "x", api.CheckpointRequest{}, gate.Origin{}))
	}
	if one, other := s.acquire("", "x"), s.acquire("", "x"); one == other {
		t.Error("two calls that wait at once would both be told yes")
	}
}
