package daemon

import (
	"testing"

	"agentapprovals/daemon/config"
)

func TestReadsHaveABudgetForEachAgent(t *testing.T) {
	all, s := newQuotas(), &settings{Config: &config.Config{Limits: config.Limits{RequestsPerSecond: 1}}}
	admitted := 0
	for admitted < 1000 && all.of(1, s).read(1) == nil {
		admitted++
	}
	if err := all.of(2, s).read(1); admitted != readScale || err != nil {
		t.Fatalf("one agent got %d reads, and then another got %v", admitted, err)
	}
}
