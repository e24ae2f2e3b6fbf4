package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// hostIn starts an adapter in dir, which it creates.
func hostIn(t *testing.T, a *dt.Agent, dir, version string, set ...string) *dt.Host {
	t.Helper()
	dt.Must(t, os.MkdirAll(dir, 0o755))
	adapter := a.Adapter(set...)
	adapter.Dir = dir
	return dt.ConnectAt(t, adapter, nil, version)
}

func checkOut(t *testing.T, project, branch string) {
	t.Helper()
	dt.Must(t, os.MkdirAll(filepath.Join(project, ".git"), 0o755))
	dt.Must(t, os.WriteFile(filepath.Join(project, ".git", "HEAD"), []byte("ref: refs/heads/"+branch+"\n"), 0o644))
}

func TestEveryProposalHasItsOrigin(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, adsRecipe(t))
	for i, version := range []string{newestMCP, "2025-06-18", "2024-11-05"} {
		a, project := d.Agent("a"+version), dt.TempDir(t, dt.Self())
		dir := filepath.Join(project, "src")
		documents, checkpoints, plans := hostIn(t, a, dir, version), hostIn(t, a, dir, version, "checkpoints"), hostIn(t, a, dir, version, "plans", "ads")
		propose := func(branch string, h *dt.Host, tool string, args any) api.Proposal {
			t.Helper()
			checkOut(t, project, branch)
			p := h.Proposal(tool, args)
			if got, want := d.Review(p.ID).Origin, (gate.Origin{Project: project, Branch: branch, Host: "daemontest"}); got != want {
				t.Errorf("%s on %s: got %+v, want %+v", tool, version, got, want)
			}
			return p
		}
		propose("docs", documents, "request_approval", dt.Args{Markdown: dt.Document("One"), RequestKey: "k"})
		propose("fix/one", checkpoints, "request_decision", members(whereStep, noWait))
		plan := propose("main", plans, "propose_budget_change", budget("1001", fmt.Sprint(50+i)))
		approve(t, d, plans, plan, gate.Applied)
		propose("revert", plans, "propose_undo", dt.PlanArgs{PlanID: plan.ID})
	}
}

func TestTwoProjectsDoNotShareACheckpointOrAKey(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	a, root := d.Agent("a"), dt.TempDir(t, dt.Self())
	deep := strings.Repeat("/"+strings.Repeat("é", 100), 10)
	for _, pair := range [][2]string{{"/shop", "/blog"}, {"/caf\xe9", "/caf\xe8"}, {"/one" + deep, "/two" + deep}} {
		deploy := members(`"title":"Deploy to production","action":"make deploy"`, noWait)
		one, other := hostIn(t, a, root+pair[0], "", "checkpoints"), hostIn(t, a, root+pair[1], "", "checkpoints")
		first, second := one.Proposal("request_approval", deploy), other.Proposal("request_approval", deploy)
		d.Decide(api.Approve, first)
		wantStatus(t, one, first.ID, first.ID, gate.Approved)
		wantStatus(t, other, second.ID, second.ID, gate.Pending)

		var ids [2]string
		for i, dir := range pair {
			ids[i] = hostIn(t, a, root+dir, "").Proposal("request_approval", dt.Args{Markdown: dt.Document(fmt.Sprint("Notes ", i)), RequestKey: "release-notes"}).ID
		}
		if ids[0] == ids[1] {
			t.Errorf("%q share the document %s", pair, ids[0])
		}
	}
}

func TestHTTPNamesNoProject(t *testing.T) {
	t.Parallel()
	e := listen(t, dt.Start(t, "").Agent("a"), "checkpoints").session()
	if got := e.call("request_approval", `{"action":"Deploy","waitSeconds":0}`).reply(t).Result.StructuredContent.Origin; got != (gate.Origin{Host: "t"}) {
		t.Errorf("got %+v, want only the host's name", got)
	}
}
