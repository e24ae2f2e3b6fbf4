package daemon_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/config"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export/upstream"
	"agentapprovals/gate"
)

func (r rig) recovers() {
	r.t.Helper()
	dt.Eventually(r.t, "a new connection", func() bool { return r.try("get", "{}") == nil })
	dt.Eventually(r.t, "the old process to end", func() bool { return r.u.Alive() == 1 })
}

func (r rig) inspect() api.Upstream {
	r.t.Helper()
	u, err := r.Reviewer.Upstream(ctx, "u")
	dt.Must(r.t, err)
	return u
}

func TestBadUpstreamHarmsOnlyItself(t *testing.T) {
	t.Parallel()
	cases := []struct{ step, act, says string }{
		{"start", "mute", "did not answer within 2s"},
		{"start", "crash", "exited"},
		{"start", "garbage", "invalid character"},
		{"start", "deaf", "did not answer"},
		{"list", "mute", "did not answer"},
		{"list", "deaf", "did not answer"},
		{"list", "requests", "did not answer"},
		{"list", "huge", "maximum"},
		{"list", `{"tools":[],"nextCursor":"again"}`, "does not end"},
		{"list", `{"tools":[` + dt.UpstreamTools + strings.Repeat(`,{"name":"x"}`, 50) + `],"nextCursor":"again"}`, "more than 500 tools"},
		{"get", "crash", "exited"},
		{"get", `{"content":[null]}`, "content"},
	}
	good := dt.NewUpstream(t, dt.Self())
	text := good.Config("good") + "[upstream.missing]\ncommand = ['no-such-program']\n"
	var servers []*dt.Upstream
	for i, c := range cases {
		servers = append(servers, dt.NewUpstream(t, dt.Self()))
		servers[i].On(c.step, c.act)
		timeout := ""
		if strings.HasPrefix(c.says, "did not answer") {
			timeout = impatient
		}
		text += servers[i].Config(fmt.Sprint("u", i), timeout)
	}
	d := dt.Start(t, text)
	a := d.Agent("a")
	_, err := a.Tools(ctx, "missing")
	wantIn(t, dt.WantCode(t, err, gate.CodeUnavailable).Message, "no-such-program")

	// More than a pipe holds, so that writing to a deaf server blocks.
	large := []byte(`{"s":"` + strings.Repeat("x", 100<<10) + `"}`)
	var results []chan error
	for i := range cases {
		result := make(chan error, 1)
		results = append(results, result)
		go func() { _, err := a.Call(ctx, fmt.Sprint("u", i), "get", large); result <- err }()
	}
	called, err := a.Call(ctx, "good", "propose_set", []byte(`{"value":50}`))
	dt.Must(t, err)
	want(t, "another upstream's plan", outcome(d.Decide(api.Approve, *called.Plan)), "applied verified")
	for i, c := range cases {
		wantIn(t, dt.WantCode(t, <-results[i], gate.CodeUnavailable).Message, c.says)
		want(t, "more requests being taken in than the pipes hold", len(servers[i].Get("sent")) > 10_000, false)
		servers[i].On(c.step, "")
	}
	for i, u := range servers {
		dt.Eventually(t, "a new connection", func() bool { _, err := a.Call(ctx, fmt.Sprint("u", i), "get", []byte("{}")); return err == nil })
		dt.Eventually(t, "the old process to end", func() bool { return u.Alive() == 1 })
	}
	var peakKiB int
	_, peak, _ := strings.Cut(read(t, fmt.Sprintf("/proc/%d/status", d.PID())), "VmHWM:")
	_, err = fmt.Sscan(peak, &peakKiB)
	dt.Must(t, err)
	want(t, fmt.Sprint("a peak of ", peakKiB, " KiB being modest"), dt.Race() || peakKiB < 150<<10, true)
}

func TestUnansweredCallIsUnknownAndNotSentAgain(t *testing.T) {
	for act, done := range map[string]bool{"mute": true, "crash": true, "garbage": false, "huge": false} {
		t.Run(act, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "")
			p := r.set("50")
			if act == "mute" {
				r.Reload(r.u.Config("u", impatient))
			}
			r.u.On("set", act)
			want(t, "the outcome", outcome(r.Decide(api.Approve, p)), "unknown unanswered")
			r.recovers()
			_, err := r.Reviewer.Decide(ctx, api.Reconcile, p.ID, p.Digest)
			want(t, "reconciling", err == nil, done)
			r.wantCalls("set", `{"value":50}`)
		})
	}
}

func TestReadCannotCostAPlanItsAnswer(t *testing.T) {
	r := newRig(t, "")
	p := r.set("50")
	r.u.On("look", "hold")
	r.u.On("set", "hold")
	within, giveUp := context.WithCancel(ctx)
	go func() { _, _ = r.a.Call(within, "u", "look", []byte("{}")) }()
	r.u.AwaitCall("look")
	giveUp()
	done := r.approving(ctx, p)
	dt.Eventually(t, "the claim", func() bool { return r.Review(p.ID).State == gate.Running })
	r.inspect()
	// The late reply breaks the connection.
	r.u.On("look", "huge")
	dt.Eventually(t, "a second process", func() bool { return len(strings.Fields(r.u.Get("pids"))) == 2 })
	r.u.AwaitCall("set")
	r.u.On("set", "")
	want(t, "the outcome", <-done, "applied verified")
}

func TestStopLeavesNoProcess(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", `timeout = "4m"`)
	r.u.On("start", "fork")
	r.u.On("look", "mute")
	go func() { _ = r.try("look", "{}") }()
	r.u.AwaitCall("look")
	want(t, "the processes", r.u.Alive(), 2)
	r.Stop()
	dt.Eventually(t, "the processes to end", func() bool { return r.u.Alive() == 0 })
}

func TestBrokenDefinitionHarmsOnlyItsTool(t *testing.T) {
	var fetched atomic.Bool
	web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Store(true) }))
	defer web.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	dt.Must(t, os.WriteFile(file, []byte("{}"), 0o644))
	doubling := func(keyword, leaf string) (defs string) {
		for i := range 40 {
			defs += fmt.Sprintf(`"d%d":{%q:[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[3]d"}]},`, i, keyword, i+1)
		}
		return `"type":"object","$ref":"#/$defs/d0","$defs":{` + defs + `"d40":` + leaf + `}`
	}
	r := newRig(t, "")
	tools := dt.UpstreamTools + `,null,{"name":"a b\n"},{"name":"bare"},{"name":"undo","inputSchema":{"type":"object"}}` +
		strings.Repeat(`,{"name":"twice","inputSchema":{"type":"object"}}`, 2)
	cases := map[string]struct {
		schema string
		code   gate.Code
	}{
		"array":   {`"type":"array"`, gate.CodeUnavailable},
		"file":    {`"type":"object","$ref":"file://` + file + `"`, gate.CodeUnavailable},
		"url":     {`"type":"object","$ref":"` + web.URL + `"`, gate.CodeUnavailable},
		"long":    {`"type":"object","title":"` + strings.Repeat("x", 70<<10) + `"`, gate.CodeUnavailable},
		"cycle":   {`"type":"object","$ref":"#"`, gate.CodeInvalid},
		"all":     {doubling("allOf", "{}"), gate.CodeLimit},
		"any":     {doubling("anyOf", "false"), gate.CodeLimit},
		"pattern": {`"type":"object","properties":{"s":{"pattern":"^b"}}`, gate.CodeInvalid},
	}
	for name, c := range cases {
		tools += fmt.Sprintf(`,{"name":%q,"inputSchema":{%s}}`, name, c.schema)
	}
	r.u.Put("tools", tools+`,{"name":"ahead","inputSchema":{"type":"object","properties":{"s":{"pattern":"^(?!b)"}}}}`)
	for name, c := range cases {
		dt.WantCode(t, r.try("propose_"+name, `{"s":"a"}`), c.code)
	}
	r.plan("ahead", `{"s":"a"}`)
	offered, err := r.a.Tools(ctx, "u")
	dt.Must(t, err)
	var names []string
	for _, tool := range offered {
		names = append(names, strings.TrimPrefix(tool.Name, "propose_"))
	}
	want(t, "the offered tools", strings.Join(names, " "), "ahead all any cycle get look pattern send set")
	want(t, "a schema being fetched", fetched.Load(), false)
}

func TestChangedToolIsWithheldUntilAccepted(t *testing.T) {
	r := newRig(t, "")
	describe := func(text string) {
		r.u.Put("tools", strings.Replace(dt.UpstreamTools, `"get",`, `"get","description":"`+text+`",`, 1))
	}
	p := r.set("50")
	r.Stop()
	describe("one")
	r.Start()
	for _, tool := range []string{"get", "propose_set"} {
		wantIn(t, dt.WantCode(t, r.try(tool, `{"value":60}`), gate.CodeUnavailable).Message, "aactl upstream accept u")
	}
	dt.Must(t, r.try("look", "{}"))
	seen := r.inspect().Digest
	describe("two")
	_, err := r.Reviewer.Accept(ctx, "u", seen)
	dt.WantCode(t, err, gate.CodeConflict)
	_, err = r.Reviewer.Accept(ctx, "u", r.inspect().Digest)
	dt.Must(t, err)
	dt.Must(t, r.try("get", "{}"))
	want(t, "a plan from before", outcome(r.Decide(api.Approve, p)), "failed drift")
}

func TestFailedSessionsLeaveNoGoroutine(t *testing.T) {
	u := dt.NewUpstream(t, dt.Self())
	c, err := config.Parse("c.toml", []byte(u.Config("u")))
	dt.Must(t, err)
	s := upstream.New(c.Upstreams["u"].Direct(t.TempDir()), nil)
	s.SetTimeout(300 * time.Millisecond)
	for _, act := range []string{"crash", "garbage", "huge", "mute", "requests"} {
		u.On("get", act)
		_, err := s.Read(ctx, "get", []byte("{}"))
		want(t, act+" failing", err != nil, true)
	}
	s.Close()
	want(t, "the processes left", u.Alive(), 0)
	dt.Eventually(t, "the goroutines to end", func() bool {
		var stacks strings.Builder
		dt.Must(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		return !strings.Contains(stacks.String(), "export/upstream") && !strings.Contains(stacks.String(), "mcp.newIOConn")
	})
}
