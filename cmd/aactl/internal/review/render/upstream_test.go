package render

import (
	"slices"
	"testing"

	"agentapprovals/daemon/api"
)

func TestUpstreamShowsEachActionsCommandLine(t *testing.T) {
	got := Style{}.Upstream(api.Upstream{
		Name:    "ops",
		Tools:   []api.UpstreamTool{{Name: "deploy", Mode: "plan", OfferedAs: "propose_deploy"}},
		Actions: map[string][]string{"deploy": {"deploy", "--env={env}", "a\n\x1b[2J"}},
	})
	want := []string{"Upstream: ops", "  plan    deploy, as propose_deploy", "            deploy '--env={env}' 'a<U+000A><U+001B>[2J'"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
