package faults

import (
	"cmp"
	"context"
	"os"
	"strconv"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
)

func TestMain(m *testing.M) { os.Exit(dt.Main(m)) }

var ctx = context.Background()

// scale returns soak under `make soak`, and quick otherwise.
func scale[T any](quick, soak T) T {
	if os.Getenv("AA_SOAK") != "" {
		return soak
	}
	return quick
}

// seed returns the run's seed, and logs it so that a failure can be repeated.
func seed(t *testing.T) uint64 {
	t.Helper()
	n, err := strconv.ParseUint(cmp.Or(os.Getenv("AA_SEED"), "1"), 10, 64)
	dt.Must(t, err)
	t.Logf("SEED=%d", n)
	return n
}
