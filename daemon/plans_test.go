package daemon_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const (
	capped  = "rules = [{ require = 'args.value <= 150', message = 'the cap is 150' }]\n"
	refused = `{"content":[{"type":"text","text":"over quota"}],"isError":true}`
	// impatient is for a test that waits for the time-out.
	impatient = `timeout = "2s"`
)

// rig is a daemon with one agent and one upstream, "u".
type rig struct {
	*dt.Daemon
	t *testing.T
	a *dt.Agent
	u *dt.Upstream
}

// newRig adds write to the table of the tool set, and lines to the upstream's.
func newRig(t *testing.T, write string, lines ...string) rig {
	t.Helper()
	u := dt.NewUpstream(t, dt.Self())
	d := dt.Start(t, u.Config("u", lines...)+write)
	return rig{d, t, d.Agent("a"), u}
}

func (r rig) try(tool, arguments string) error {
	_, err := r.a.Call(ctx, "u", tool, []byte(arguments))
	return err
}

func (r rig) plan(tool, arguments string) api.Proposal {
	r.t.Helper()
	called, err := r.a.Call(ctx, "u", "propose_"+tool, []byte(arguments))
	dt.Must(r.t, err)
	return *called.Plan
}

func (r rig) set(value string) api.Proposal {
	r.t.Helper()
	return r.plan("set", `{"value":`+value+`}`)
}

func (r rig) edit(p api.Proposal, arguments string) (api.Proposal, error) {
	return r.Reviewer.Edit(ctx, p.ID, api.Edit{Digest: p.Digest, Content: []byte(arguments)})
}

// approving approves p in the background, and gives its outcome.
func (r rig) approving(within context.Context, p api.Proposal) <-chan string {
	done := make(chan string, 1)
	go func() {
		p, _ := r.Reviewer.Decide(within, api.Approve, p.ID, p.Digest)
		done <- outcome(p)
	}()
	return done
}

func (r rig) wantCalls(tool string, arguments ...string) {
	r.t.Helper()
	want(r.t, "what "+tool+" received", strings.Join(r.u.Calls(tool), "\n"), strings.Join(arguments, "\n"))
}

func outcome(p api.Proposal) string {
	if p.Verified != nil && *p.Verified {
		return string(p.State) + " verified"
	}
	return strings.TrimSpace(fmt.Sprint(p.State, " ", p.Code))
}

func TestArgumentsArriveExactlyAsApproved(t *testing.T) {
	r := newRig(t, "")
	const exact = `{"z":12345678901234567890123,"a":1.10,"m":[1e2,-0.0,9007199254740993],"s":"<>&\u00e9é\/\ud83d\ude00\u2028"}`
	p := r.plan("send", exact)
	wantIn(t, r.Review(p.ID).Payload, exact)
	r.wantCalls("send")
	r.u.Put("value", "12345678901234567890123")
	p = r.Decide(api.Approve, p)
	want(t, "the outcome", outcome(p), "applied")
	wantIn(t, string(p.Result), "12345678901234567890123")
	want(t, "the steps", steps(r.Daemon, p.ID), "proposed approved claimed applied")

	p = r.plan("send", exact)
	p, err := r.edit(p, "\uFEFF"+strings.ReplaceAll(strings.Replace(r.Review(p.ID).Editable, "1.10", "2.50", 1), "\n", "\r\n"))
	dt.Must(t, err)
	r.wantCalls("send", exact, strings.Replace(exact, "1.10", "2.50", 1))
	want(t, "the steps", steps(r.Daemon, p.ID), "proposed edited approved claimed applied")
	again := r.plan("send", exact)
	want(t, "the original, sent again", again.ID, p.ID)
	wantIn(t, string(again.Arguments), "2.50")

	called, err := r.a.Call(ctx, "u", "get", []byte(exact))
	dt.Must(t, err)
	wantIn(t, string(called.Result), "12345678901234567890123")
	r.wantCalls("get", exact)
}

func TestDiffIsExactAndWhole(t *testing.T) {
	r := newRig(t, "")
	p := r.set("40.001")
	wantIn(t, p.Diff, "40 → 40.001")
	wantIn(t, p.Title, "40 → 40.001")
	wantIn(t, r.set("40.0000000000000000001").Diff, "40 → 40.0000000000000000001")
	wantIn(t, dt.WantCode(t, r.try("propose_set", `{"value":4.0e1}`), gate.CodeChecksFailed).Message, "nothing to do")
	r.u.Put("value", `"one\ntwo\n"`)
	wantIn(t, r.set(`"one\n2\n"`).Diff, " one\n-two\n+2\n")
	wantIn(t, r.set(quote(strings.Repeat("\n", 500)+strings.Repeat(" ", 5000)+"marker")).Diff, "marker")
	_, body := raw(t, apiclient.Socket(r.ReviewerSocket), "", "GET", "/v1/proposals/"+r.set("\"a\u202Eb\"").ID, "")
	want(t, "a bidi control being sent raw", strings.Contains(body, "\u202E"), false)
}

func TestMalformedArgumentsAreInvalid(t *testing.T) {
	r := newRig(t, "")
	for _, arguments := range []string{
		``, `null`, `[]`, `{"count":1,"count":2}`, `{"count":1,"Count":2}`, `{"COUNT":2}`, `{"o":{"k":1,"K":2}}`,
		`{"s":"\ud800"}`, "{\"s\":\"\xff\"}", `{"count":"1"}`, `{"count":1.5}`, `{"n":1e999999999}`, `{}{}`,
	} {
		dt.WantCode(t, r.try("propose_send", arguments), gate.CodeInvalid)
	}
	wantIn(t, dt.WantCode(t, r.try("propose_set", `{}`), gate.CodeInvalid).Message, "value")
	dt.WantCode(t, r.try("propose_send", `{"s":"`+strings.Repeat("x", 600<<10)+`"}`), gate.CodeLimit)
	for _, tool := range []string{"set", "send", "propose_get", "propose_nothing"} {
		dt.WantCode(t, r.try(tool, `{"value":1}`), gate.CodeNotFound)
	}
	p := r.plan("send", `{}`)
	for _, edit := range []string{`null`, `{"count":1,"count":2}`, `{"count":"1"}`, `{`} {
		_, err := r.edit(p, edit)
		dt.WantCode(t, err, gate.CodeInvalid)
	}
	want(t, "the calls", r.u.Get("calls"), "")
}

func TestRulesHoldAtProposalEditAndApply(t *testing.T) {
	r := newRig(t, capped)
	p := r.set("150")
	for _, value := range []string{"151", "150.0001", "150.000000000000001", "18446744073709551616", `"1"`, "null"} {
		wantIn(t, dt.WantCode(t, r.try("propose_set", `{"value":`+value+`}`), gate.CodeChecksFailed).Message, "the cap is 150")
		_, err := r.edit(p, `{"value":`+value+`}`)
		dt.WantCode(t, err, gate.CodeChecksFailed)
	}
	r.Reload(r.u.Config("u") + strings.ReplaceAll(capped, "150", "100"))
	want(t, "the outcome under a lower cap", outcome(r.Decide(api.Approve, p)), "failed checks_failed")

	r.Reload(r.u.Config("u") + "rules = [{ require = 'args.value.all(a, args.value.all(b, args.value.all(c, true)))' }]")
	err := r.try("propose_set", `{"value":[`+strings.Repeat("1,", 500)+`1]}`)
	wantIn(t, dt.WantCode(t, err, gate.CodeChecksFailed).Message, "cannot evaluate")
	r.wantCalls("set")
}

func TestDriftMakesNoCall(t *testing.T) {
	for name, move := range map[string]func(rig){
		"value":   func(r rig) { r.u.Put("value", "41") },
		"tool":    func(r rig) { r.u.Put("tools", strings.Replace(dt.UpstreamTools, `"set",`, `"set","title":"New",`, 1)) },
		"address": func(r rig) { r.Reload(strings.Replace(r.u.Config("u"), `"]`, `", "more"]`, 1)) },
		"denied":  func(r rig) { r.Reload(strings.Split(r.u.Config("u", `deny = ["set"]`), "undo =")[0]) },
		"removed": func(r rig) { r.Reload("") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			p := r.set("50")
			move(r)
			p = r.Decide(api.Approve, p)
			want(t, "the outcome", outcome(p), "failed drift")
			r.wantCalls("set")
			if name == "value" {
				want(t, "both values", string(p.Expected)+" "+string(p.Found), "40 41")
			}
		})
	}
}

func TestPlansApprovedAtOnceHaveOneEffect(t *testing.T) {
	r := newRig(t, "")
	one, two := r.set("50"), r.set("60")
	_, err := r.Reviewer.Decide(ctx, api.Approve, two.ID, one.Digest)
	dt.WantCode(t, err, gate.CodeConflict)
	var approvals []<-chan string
	for range 10 {
		approvals = append(approvals, r.approving(ctx, one), r.approving(ctx, two))
	}
	count := map[string]int{}
	for _, done := range approvals {
		count[<-done]++
	}
	want(t, "the outcomes", fmt.Sprint(count), "map[:18 applied verified:1 failed drift:1]")
	want(t, "the calls", len(r.u.Calls("set")), 1)
}

func TestUndo(t *testing.T) {
	r := newRig(t, "")
	undo := func(a *dt.Agent, p api.Proposal) error {
		_, err := a.Undo(ctx, "u", api.UndoRequest{PlanID: p.ID})
		return err
	}
	first := r.set("50")
	dt.WantCode(t, undo(r.a, first), gate.CodeWrongState)
	r.Decide(api.Approve, first)
	second := r.Decide(api.Approve, r.set("60"))
	wantIn(t, dt.WantCode(t, undo(r.a, first), "drift").Message, "60, not 50")
	dt.WantCode(t, undo(r.Agent("b"), second), gate.CodeNotFound)
	dt.WantCode(t, undo(r.a, r.Decide(api.Approve, r.plan("send", "{}"))), gate.CodeInvalid)
	called, err := r.a.Undo(ctx, "u", api.UndoRequest{PlanID: second.ID})
	dt.Must(t, err)
	want(t, "the value before approval", r.u.Get("value"), "60")
	want(t, "the outcome", outcome(r.Decide(api.Approve, *called.Plan)), "applied verified")
	want(t, "the value", r.u.Get("value"), "50")
}

func TestPlanRepeatsAndDeadlines(t *testing.T) {
	r := newRig(t, "", `ttl = "8h"`, `wait = "3s"`)
	called, err := r.a.Call(ctx, "u", "propose_send", []byte(`{ "count": 1 }`))
	dt.Must(t, err)
	p := *called.Plan
	want(t, "the wait", called.WaitSeconds, 3)
	want(t, "the lifetime", p.ExpiresAt.Sub(p.CreatedAt), 8*time.Hour)
	r.Kill()
	r.Start()
	want(t, "a repeat after a crash", r.plan("send", `{"count":1}`).ID, p.ID)
	r.Decide(api.Approve, p)
	next := r.plan("send", `{"count":1}`)
	want(t, "a repeat once applied", next.State, gate.Pending)

	_, err = r.Reviewer.Reject(ctx, next.ID, api.Rejection{Digest: next.Digest, Reason: "once is enough"})
	dt.Must(t, err)
	keyed := func(key int, arguments string) (gate.Code, string) {
		return raw(t, apiclient.Socket(r.AgentSocket), r.a.Token, "POST", fmt.Sprint("/v1/upstreams/u/tools/propose_send?requestKey=", key), arguments)
	}
	for key := range 50 {
		_, body := keyed(key, `{"count":1}`)
		wantIn(t, body, "once is enough")
	}
	code, _ := keyed(0, `{"count":2}`)
	want(t, "other arguments under a used key", code, gate.CodeConflict)

	r.Reload(r.u.Config("u", `ttl = "20ms"`))
	late := r.set("50")
	_, err = r.a.Status(ctx, late.ID, time.Minute)
	dt.Must(t, err)
	_, err = r.Reviewer.Decide(ctx, api.Approve, late.ID, late.Digest)
	dt.WantCode(t, err, gate.CodeWrongState)
	want(t, "a repeat once expired being the same", r.set("50").ID == late.ID, false)
	r.wantCalls("set")
}

func TestOnlyTheConfiguredErrorMeansNoValueYet(t *testing.T) {
	r := newRig(t, "")
	r.Reload(strings.Replace(r.u.Config("u"), `"result.value"`, `"result.value", absent = "error.contains('ENOENT')"`, 1))
	r.u.On("get", refused)
	wantIn(t, dt.WantCode(t, r.try("propose_set", `{"value":1}`), gate.CodeInvalid).Message, "over quota")
	r.u.On("get", strings.Replace(refused, "over quota", "ENOENT", 1))
	p := r.set(`"new\n"`)
	wantIn(t, p.Diff, "+new\n")
	r.u.On("get", "")
	want(t, "the outcome once a value has appeared", outcome(r.Decide(api.Approve, p)), "failed drift")
}

func TestEditChangesOnlyArguments(t *testing.T) {
	r := newRig(t, "")
	p := r.set("50")
	whole := r.Review(p.ID).Payload
	_, err := r.edit(p, strings.Replace(whole, `"after":50`, `"after":45`, 1))
	wantIn(t, dt.WantCode(t, err, gate.CodeInvalid).Message, "arguments only")

	r.Reload(strings.Replace(r.u.Config("u"), `"]`, `", "elsewhere"]`, 1))
	_, err = r.edit(p, `{"value":45}`)
	wantIn(t, dt.WantCode(t, err, gate.CodeDrift).Message, "defined differently")
	r.WantState(p.ID, gate.Pending)

	r.Reload(r.u.Config("u"))
	p, err = r.edit(p, strings.ReplaceAll(whole, ":50", ":45"))
	dt.Must(t, err)
	want(t, "the outcome", outcome(p), "applied verified")
	r.wantCalls("set", `{"value":45}`)
}
