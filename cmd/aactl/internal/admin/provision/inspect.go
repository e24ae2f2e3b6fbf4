package provision

import (
	"context"
	"os"
	"strings"
	"sync"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
)

// Upstream is what the daemon says of an upstream, and whether it can use its git remote or run its actions.
type Upstream struct {
	api.Upstream
	// AccessError says what is missing. It is untrusted.
	AccessError string `json:"accessError,omitempty"`
	// PublicKey is the public half of its SSH key.
	PublicKey string `json:"publicKey,omitempty"`
}

// InspectAll tests the access of the upstreams that we ship, all at once. installed is whether client speaks to the installed service.
func InspectAll(ctx context.Context, client *apiclient.Reviewer, listed []api.Upstream, installed bool) []Upstream {
	all := make([]Upstream, len(listed))
	var tests sync.WaitGroup
	for i, u := range listed {
		tests.Go(func() { all[i] = inspect(ctx, client, u, installed) })
	}
	tests.Wait()
	return all
}

func inspect(ctx context.Context, client *apiclient.Reviewer, u api.Upstream, installed bool) Upstream {
	found := Upstream{Upstream: u}
	if u.Git == "" && len(u.Actions) == 0 {
		return found
	}
	if installed {
		found.PublicKey = publicKey(system.Upstream(u.Name))
	}
	if u.Error == "" {
		if err := client.CheckAccess(ctx, u.Name); err != nil {
			found.AccessError = err.Error()
		}
	}
	return found
}

func publicKey(u system.Upstream) string {
	key, _ := os.ReadFile(u.PublicKeyFile()) // Only an SSH remote has one.
	return strings.TrimSpace(string(key))
}

// Inspect tests the access of an installed upstream.
func (m *Machine) Inspect(ctx context.Context, u api.Upstream) Upstream {
	return inspect(ctx, m.client, u, true)
}
