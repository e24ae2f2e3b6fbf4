package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func refs(format string, args ...any) json.RawMessage {
	return fmt.Appendf(nil, `{"refs":[`+format+`]}`, args...)
}

func TestProposePush(t *testing.T) {
	t.Parallel()
	remote := dt.NewRemote(t, dt.Self())
	d := dt.Start(t, remote.Config("site"))
	a := d.Agent("coder")
	work := a.Clone("aa::site")
	first, second := work.ID("HEAD"), work.Commit("docs/a.txt", "a\n")
	work.Git("tag", "-a", "-m", "One", "v1")
	h := hostIn(t, a, filepath.Join(work.Dir, "docs"), "", "plans", "site")

	// No list comes first.
	p := h.Proposal("propose_push", json.RawMessage(`{"refs":[{"ref":"refs/tags/v1","new":"v1"},{"ref":"topic","new":"v1","old":""},{"ref":"main","new":"HEAD"}],"approval_note":"As asked"}`))
	if want := (gate.Origin{Project: work.Dir, Branch: "main", Host: "daemontest"}); p.Origin != want {
		t.Errorf("the origin is %v, want %v", p.Origin, want)
	}
	if id := work.Propose("origin", "main", "v1", "main:topic"); id != p.ID {
		t.Errorf("git made the plan %s, want %s", id, p.ID)
	}
	approve(t, d, h, p, gate.Applied)
	if remote.ID("main") != second || remote.ID("topic") != second || remote.ID("v1") != work.ID("v1") {
		t.Fatalf("the remote has:\n%s", remote.Git("show-ref"))
	}

	for _, c := range []struct {
		refs, cause string
		code        gate.Code
	}{
		{``, "nothing to push", gate.CodeInvalid},
		{`{"ref":"main","new":"HEAD"}`, "nothing to push", gate.CodeInvalid},
		{`{"ref":"main"}`, "new", gate.CodeInvalid},
		{`{"ref":"main","new":"--all"}`, "names nothing", gate.CodeInvalid},
		{`{"ref":"x","new":"HEAD\nHEAD"}`, "not a revision", gate.CodeInvalid},
		{`{"ref":"-x","new":"HEAD"}`, "is refused", gate.CodeInvalid},
		{`{"ref":"x","new":"HEAD"},{"ref":"refs/heads/x","new":""}`, "twice", gate.CodeInvalid},
		{`{"ref":"main","new":"HEAD~"}`, `"forced"`, gate.CodeConflict},
		{`{"ref":"refs/tags/v1","new":"HEAD"}`, `"forced"`, gate.CodeConflict},
		{`{"ref":"main","new":"HEAD~","forced":true,"old":"` + first + `"}`, second, gate.CodeConflict},
	} {
		wantText(t, h.Refused("propose_push", refs("%s", c.refs), c.code).Message, c.cause)
	}

	p = h.Proposal("propose_push", refs(`{"ref":"topic","new":""}`))
	if p = h.Proposal("withdraw_plan", dt.PlanArgs{PlanID: p.ID}); p.State != gate.Withdrawn {
		t.Errorf("the plan is %s, want withdrawn", p.State)
	}
	approve(t, d, h, h.Proposal("propose_push", refs(`{"ref":"main","new":"HEAD~","forced":true,"old":%q},{"ref":"topic","new":""}`, second[:7])), gate.Applied)
	if remote.ID("main") != first || remote.ID("topic") != "" {
		t.Fatalf("the remote has:\n%s", remote.Git("show-ref"))
	}
}

func TestToolsOfAGitUpstream(t *testing.T) {
	t.Parallel()
	remote := dt.NewRemote(t, dt.Self())
	d := dt.Start(t, fmt.Sprintf(`[upstream.site]
git = %q
[upstream.site.write.push]
name = "propose_release"
rules = [{ require = "args.refs.all(r, r.ref != 'refs/heads/main')", message = "main takes pull requests only" }]
`, filepath.Dir(remote.Dir)+"/"))
	a := d.Agent("coder")
	work := a.Clone("aa::site/site")
	work.Commit("a.txt", "a\n")
	h := hostIn(t, a, dt.TempDir(t, a.UID), "", "plans", "site")

	list, err := h.ListTools(t.Context(), nil)
	dt.Must(t, err)
	tools := map[string]*mcp.Tool{}
	for _, tool := range list.Tools {
		tools[tool.Name] = tool
	}
	if got := strings.Join(slices.Sorted(maps.Keys(tools)), " "); got != "get_plan list_plans propose_release withdraw_plan" {
		t.Fatalf("offered %s", got)
	}
	wantText(t, encoded(t, tools["propose_release"]), "main takes pull requests only", `"folder"`, `"approval_note"`, `"plan_id"`)
	push := func(folder, ref string) json.RawMessage {
		return fmt.Appendf(nil, `{"repo":"site.git","folder":%q,"refs":[{"ref":%q,"new":"HEAD"}]}`, folder, ref)
	}
	for _, tool := range []string{"fetch", "push", "propose_push"} {
		h.Refused(tool, push(work.Dir, "topic"), gate.CodeNotFound)
	}
	wantText(t, h.Refused("propose_release", push("", "topic"), gate.CodeInvalid).Message, "not a git repository")
	h.Refused("propose_release", push(work.Dir, "main"), gate.CodeChecksFailed)
	if p := h.Proposal("propose_release", push("../"+filepath.Base(work.Dir), "topic")); p.Project != work.Dir || p.ID != work.Propose("origin", "main:topic") {
		t.Errorf("got %s, want the plan that git makes in %s", encoded(t, p), work.Dir)
	}
}

func TestPushOverHTTPNeedsTheFolder(t *testing.T) {
	t.Parallel()
	a := dt.Start(t, dt.NewRemote(t, dt.Self()).Config("site")).Agent("coder")
	work, e := a.Clone("aa::site"), listen(t, a, "plans", "site").session()
	const topic = `"refs":[{"ref":"topic","new":"HEAD"}]`
	wantText(t, e.call("propose_push", "{"+topic+"}").reply(t).Result.StructuredContent.Message, "absolute path")
	if p := e.call("propose_push", fmt.Sprintf(`{%s,"folder":%q}`, topic, work.Dir)).reply(t).Result.StructuredContent; p.State != gate.Pending || p.Project != work.Dir {
		t.Errorf("got %s, want a pending plan from %s", encoded(t, p), work.Dir)
	}
}
