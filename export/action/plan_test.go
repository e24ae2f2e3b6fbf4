package action_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export/action"
	"agentapprovals/export/mask"
	"agentapprovals/export/upstream/command"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
)

const deploy = `
[upstream.ops.action.deploy]
run     = ["DIR/deploy", "--env={env}", "{manifest}"]
preview = ["DIR/preview", "{manifest}"]
check   = ["DIR/check", "{env}", "{manifest}"]
params.env      = { enum = ["staging", "prod"], default = "staging" }
params.manifest = { type = "file" }
`

func newDeployRig(t *testing.T, before, after string) *rig {
	r := newRig(t, before+deploy+after)
	r.script("deploy", `echo "$@" >>"$DIR/runs"; ls -A; echo warning >&2; cp "$2" "$DIR/live"; exit "$(cat "$DIR/status" 2>/dev/null || echo 0)"`)
	r.script("preview", `echo >>"$DIR/previews"; if grep -q broken "$1"; then echo "line 1 is broken" >&2; exit 2; fi; echo "would deploy $(cat "$1")$(cat "$DIR/remark" 2>/dev/null)"`)
	r.script("check", `cmp "$2" "$DIR/live" && ! ls "$DIR/down" 2>/dev/null`)
	return r
}

func (r *rig) manifest(env, name, content string) string {
	return `{"env":"` + env + `","manifest":` + r.file(name, content) + `}`
}

func TestPlanRunsOnceWithTheApprovedBytes(t *testing.T) {
	r := newDeployRig(t, "", "")
	const content = "\uFEFFreplicas: 3\r\n"
	p := r.propose("deploy", r.manifest("prod", "k8s/app.yaml", content))
	want(t, "the title", p.Title, "ops: deploy env=prod manifest=app.yaml")
	wantIn(t, p.Preview, "would deploy")
	want(t, "the runs before approval", r.get("runs"), "")
	shown := r.shown(p)
	wantIn(t, strings.Join(shown, "|"), toJSON([]string{r.dir + "/deploy", "--env=prod", "./manifest"}), "would deploy")
	want(t, "the input being shown in full", slices.Contains(shown, content), true)

	want(t, "the outcome", outcome(r.Decide(api.Approve, p)), "applied verified exit 0")
	want(t, "the runs", r.get("runs"), "--env=prod ./manifest\n")
	want(t, "what was deployed", r.get("live"), content)
	want(t, "the output", r.output(p), "manifest\nwarning\n")
	want(t, "the previews", r.get("previews"), "\n")
}

func TestExitStatusAndCheckDecideTheOutcome(t *testing.T) {
	r := newDeployRig(t, "", "[upstream.ops.action.plain]\nrun = [\"true\"]")
	want(t, "with no check", outcome(r.run("plain", "{}")), "applied exit 0")
	r.put("down", "")
	p := r.run("deploy", r.manifest("prod", "m", "1"))
	want(t, "with a check that fails", outcome(p), "applied checks_failed exit 0")
	wantIn(t, p.Message, "check failed with exit status 1", "down")
	r.put("status", "3")
	p = r.run("deploy", r.manifest("prod", "m", "2"))
	want(t, "with a program that fails", outcome(p), "failed upstream_error exit 3")
	wantIn(t, r.output(p), "warning")
}

func TestFailingPreviewOrRuleRefusesThePlan(t *testing.T) {
	r := newDeployRig(t, "", "[upstream.ops.write.deploy]\nrules = [{ require = \"args.env == 'prod' && args.manifest.size < 10\", message = \"small, to prod\" }]")
	// The rule sees the default, and comes before the preview.
	wantRefusal(t, r.try("propose_deploy", `{"manifest":`+r.file("m", "1")+`}`), gate.CodeChecksFailed, "small, to prod")
	want(t, "the previews", r.get("previews"), "")
	wantRefusal(t, r.try("propose_deploy", r.manifest("prod", "m", "broken")), gate.CodeInvalid, "exit status 2", "line 1 is broken")
	page, err := r.a.List(ctx, api.KindPlan, "", 0)
	dt.Must(t, err)
	want(t, "the plans", len(page.Proposals), 0)
	reads := slices.DeleteFunc(r.Events(""), func(e gate.Event) bool { return e.Type != gate.EventRead })
	if len(reads) != 1 || reads[0].Detail != "ops: deploy (preview)" {
		t.Errorf("the log has the reads %+v", reads)
	}
}

func TestSameCallJoinsItsPlanHoweverItIsWritten(t *testing.T) {
	r := newDeployRig(t, "", "")
	first := r.propose("deploy", r.manifest("staging", "a.yaml", "1"))
	want(t, "with the default and another path", r.propose("deploy", `{"manifest":`+r.file("./a.yaml", "1")+`}`).ID, first.ID)
	want(t, "other content being another plan", r.propose("deploy", r.manifest("staging", "a.yaml", "2")).ID != first.ID, true)

	// Two calls at once may both upload before either proposes.
	one, other := r.manifest("staging", "m", "3"), r.manifest("prod", "m", "3")
	want(t, "two plans of one file", r.propose("deploy", one).ID != r.propose("deploy", other).ID, true)
}

func TestAgentCanNameOnlyItsOwnUploads(t *testing.T) {
	r := newDeployRig(t, `read = ["show"]`, "[upstream.ops.action.show]\nrun = [\"cat\", \"{f}\"]\nparams.f = { type = \"file\" }")
	theirs := r.file("m", "private")
	want(t, "a read of its own file", r.read("show", `{"f":`+theirs+`}`).Stdout, "private")
	wantRefusal(t, r.try("show", `{"f":`+strings.Replace(theirs, `"size":7`, `"size":3`, 1)+`}`), gate.CodeInvalid, "7 bytes")
	r.a = r.Agent("b")
	wantRefusal(t, r.try("show", `{"f":`+theirs+`}`), gate.CodeNotFound, "no upload")
	wantRefusal(t, r.try("propose_deploy", `{"manifest":`+theirs+`}`), gate.CodeNotFound, "no upload")
	wantRefusal(t, r.try("propose_deploy", `{"manifest":"/etc/passwd"}`), gate.CodeInvalid, "must be a file")
	want(t, "the previews", r.get("previews"), "")
}

func TestFileThatDoesNotHaveItsDigestIsNotRun(t *testing.T) {
	t.Parallel()
	read := command.Action{Run: []string{"/bin/cat", "{f}"}, Params: map[string]command.Param{"f": {Type: command.File}}}
	u, err := action.Start(wire.Address{Actions: map[string]command.Action{"show": read}}, nil, mask.New(), t.Logf)
	dt.Must(t, err)
	defer u.Close()
	stream, sender, err := os.Pipe()
	dt.Must(t, err)
	defer stream.Close()
	_, err = sender.WriteString("replaced")
	dt.Must(t, errors.Join(err, sender.Close()))
	approved := api.File{Digest: gate.Digest([]byte("approved")), Size: 8}
	_, err = u.Read(ctx, wire.Request{Tool: "show", Arguments: []byte(`{"f":` + toJSON(approved) + `}`), Stream: stream})
	wantIn(t, fmt.Sprint(err), "does not have its digest")
}

func TestInputIsComparedWithTheLastOneAppliedToTheSameTarget(t *testing.T) {
	r := newDeployRig(t, "", "")
	diffs := func(p api.Proposal) string {
		return strings.Join(slices.DeleteFunc(r.shown(p), func(s string) bool { return !strings.Contains(s, "->") }), " ")
	}
	early := r.propose("deploy", r.manifest("prod", "other", "v3"))
	want(t, "the first", diffs(early), "")
	first := r.run("deploy", r.manifest("prod", "m", "v1"))
	second := r.run("deploy", r.manifest("staging", "m", "v2"))
	want(t, "with none for its target", diffs(second), "v1->v2")
	r.reject(r.propose("deploy", r.manifest("prod", "m", "never")))
	r.a = r.Agent("b")
	next := r.propose("deploy", r.manifest("prod", "m", "v4"))
	want(t, "another agent's", diffs(next), "v1->v4")
	// The agent chooses a file's name, so that must not choose what it is compared with.
	r.Decide(api.Approve, early)
	want(t, "after one that was proposed earlier and applied later", diffs(next), "v3->v4")
	want(t, "a closed plan", diffs(first), "")
}

func TestChangeToAnActionStopsOnlyItsOwnPlans(t *testing.T) {
	const other = "[upstream.ops.action.other]\nrun = [\"true\"]\n"
	r := newDeployRig(t, "", other)
	kept, stopped := r.propose("deploy", r.manifest("prod", "m", "1")), r.propose("other", "{}")
	r.Reload(r.config(deploy + strings.Replace(other, "true", "false", 1) + "[upstream.ops.action.added]\nrun = [\"true\"]"))
	want(t, "the changed action's", outcome(r.Decide(api.Approve, stopped)), "failed drift")
	want(t, "the other's", outcome(r.Decide(api.Approve, kept)), "applied verified exit 0")
	want(t, "a new plan of the changed action", outcome(r.run("other", "{}")), "failed upstream_error exit 1")
}

func TestEditAndRenewalPreviewAgainAndKeepTheFile(t *testing.T) {
	r := newDeployRig(t, "", "")
	arguments := r.manifest("prod", "m", "1")
	p := r.propose("deploy", arguments)
	edit := func(arguments string) (api.Proposal, error) {
		return r.Reviewer.Edit(ctx, p.ID, api.Edit{Digest: p.Digest, Content: []byte(arguments)})
	}
	_, err := edit(r.manifest("prod", "m", "2"))
	wantRefusal(t, err, gate.CodeInvalid, "cannot change a file")
	_, err = edit(strings.Replace(arguments, "prod", "test", 1))
	wantRefusal(t, err, gate.CodeInvalid, "must be one of")
	// What the owner was shown is approved, even if the preview would now print something else.
	staging := api.Edit{Digest: p.Digest, Content: []byte(strings.Replace(arguments, "prod", "staging", 1))}
	shown, err := r.Reviewer.Preview(ctx, p.ID, staging)
	dt.Must(t, err)
	r.put("remark", ", at another time")
	staging.Expect = shown.Digest
	p, err = r.Reviewer.Edit(ctx, p.ID, staging)
	dt.Must(t, err)
	want(t, "the approved digest", p.Digest, shown.Digest)
	want(t, "the edited plan", outcome(p)+", "+r.get("runs"), "applied verified exit 0, --env=staging ./manifest\n")

	r.Reload(r.config(`ttl = "1ms"` + deploy))
	p = r.propose("deploy", r.manifest("prod", "m", "3"))
	dt.Eventually(t, "the expiry", func() bool { return r.Review(p.ID).State == gate.Expired })
	r.Reload(r.config(deploy))
	r.put("remark", ", later")
	p = r.Decide(api.Renew, p)
	wantIn(t, strings.Join(r.shown(p), "|"), "would deploy 3, later")
	want(t, "the renewed plan", outcome(r.Decide(api.Approve, p))+", "+r.get("live"), "applied verified exit 0, 3")
}

func TestRedactionRemovesAFileThatWasSentTwice(t *testing.T) {
	r := newDeployRig(t, "", "")
	const password = "password: correct-horse-battery"
	r.propose("deploy", r.manifest("prod", "m", password))
	r.Decide(api.Redact, r.reject(r.propose("deploy", r.manifest("prod", "m", password))))
	dt.Must(t, filepath.Walk(r.State, func(path string, _ os.FileInfo, err error) error {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), password) {
			t.Errorf("%s still has the file", path)
		}
		return err
	}))
}

func TestWriteTableReadsBackAndUndoesAnAction(t *testing.T) {
	r := newRig(t, `deny = ["get"]
[upstream.ops.action.get]
run = ["cat", "DIR/value"]
[upstream.ops.action.set]
run = ["cp", "{value}", "DIR/value"]
params.value = { type = "text" }
[upstream.ops.write.set]
before = { tool = "get" }
after = "args.value"
undo = { tool = "set", args = "{'value': before}" }`)
	r.put("value", "one")
	stale, p := r.propose("set", `{"value":"three"}`), r.run("set", `{"value":"two"}`)
	want(t, "the plan", outcome(p), "applied verified exit 0")
	want(t, "a plan against the old value", outcome(r.Decide(api.Approve, stale)), "failed drift")
	undo, err := r.a.Undo(ctx, "ops", api.UndoRequest{PlanID: p.ID})
	dt.Must(t, err)
	want(t, "the undo", outcome(r.Decide(api.Approve, *undo.Plan))+", "+r.get("value"), "applied verified exit 0, one")
}
