package main

import (
	"net/http"
	"reflect"
	"strings"
	"testing"

	"agentapprovals/cmd/agentapprovals-mcp/internal/stdio"
	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestHTTPRefusesWhatStdioRefuses(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "")
	a := d.Agent("a")
	w, newest := dial(t, a), listen(t, a)
	older, before := newest.session(), len(d.Events(""))
	for _, args := range []string{
		`null`, `[]`, `7`, `{"approved_by":"owner"}`,
		`{"markdown":"a","markdown":"b","requestKey":"k"}`,
		`{"markdown":"\ud800","requestKey":"k"}`,
		"{\"markdown\":\"\xff\",\"requestKey\":\"k\"}",
		"{\"markdown\":\"raw\ttab\",\"requestKey\":\"k\"}",
		`{"markdown":1e999,"requestKey":"k"}`,
		`{"markdown":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + `}`,
		`{"markdown":"` + strings.Repeat("a", api.MaxBodyBytes) + `","requestKey":"k"}`,
	} {
		want := w.call("request_approval", args)
		for _, e := range []endpoint{newest, older} {
			x := e.call("request_approval", args)
			if got := x.reply(t); x.status != http.StatusOK || !got.Result.IsError || string(got.ID) != `"x"` || !reflect.DeepEqual(got.Result, want.Result) {
				t.Errorf("%.80q: got %d %.500s, want %.500s", args, x.status, got.line, want.line)
			}
		}
	}
	if len(d.Events("")) != before {
		t.Error("a malformed call left an event")
	}
}

func TestHTTPKeepsBigIntegers(t *testing.T) {
	t.Parallel()
	u := dt.NewUpstream(t, dt.Self())
	d := dt.Start(t, u.Config("up"))
	e := listen(t, d.Agent("a"), "plans", "up")
	for _, count := range []string{"9007199254740993", "1" + strings.Repeat("0", 310) + "1"} {
		for _, e := range []endpoint{e, e.session()} {
			args := `{"count":` + count + `}`
			r := e.call("propose_send", args).reply(t)
			wantText(t, r.line, `"pending"`)
			p := d.Decide(api.Approve, r.Result.StructuredContent)
			dt.Eventually(t, "the outcome", func() bool { return d.Review(p.ID).State == gate.Applied })
			if calls := u.Calls("send"); calls[len(calls)-1] != args {
				t.Errorf("the upstream got %s, want %s last", calls, args)
			}
		}
	}
}

func TestHTTPBadBodiesKeepTheSession(t *testing.T) {
	t.Parallel()
	e := listen(t, dt.Start(t, "").Agent("a")).session()
	for _, body := range []string{``, `nonsense`, `{"jsonrpc":`, `[` + pingBody + `]`, `null`, `{}`, pingBody + "\n" + pingBody} {
		e.want(http.StatusBadRequest, "POST", body)
	}
	_, text := e.want(http.StatusRequestEntityTooLarge, "POST", pingBody+strings.Repeat(" ", stdio.MaxLineBytes))
	wantText(t, text, "send less")
	if r := e.call("check_markdown", "{\"markdown\":\"raw\nnewline\"}").reply(t); r.Result.StructuredContent.Code != gate.CodeInvalid {
		t.Errorf("got %s, want it invalid", r.line)
	}
	_, text = e.want(http.StatusOK, "POST", "\uFEFF"+strings.ReplaceAll(pingBody, ",", ",\r\n")+"\r\n")
	wantText(t, text, `"result":{}`)
}
