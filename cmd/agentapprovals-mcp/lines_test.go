package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"agentapprovals/cmd/agentapprovals-mcp/internal/stdio"
	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// wire is a host that writes its own lines, in an older protocol than the SDK's client speaks.
type wire struct {
	t   *testing.T
	in  io.Writer
	out *bufio.Reader
}

type reply struct {
	line   string
	ID     json.RawMessage
	Error  *jsonrpc.Error
	Result struct {
		IsError           bool
		StructuredContent api.Proposal
	}
}

func dial(t *testing.T, a *dt.Agent) wire {
	t.Helper()
	w := startWire(t, a)
	w.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`)
	fmt.Fprintln(w.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return w
}

func (w wire) send(line string) (r reply) {
	w.t.Helper()
	_, err := fmt.Fprintln(w.in, line)
	dt.Must(w.t, err)
	r.line, err = w.out.ReadString('\n')
	dt.Must(w.t, err)
	dt.Must(w.t, json.Unmarshal([]byte(r.line), &r))
	return r
}

// call writes the ID last, as the TypeScript SDK does.
func (w wire) call(tool, args string) reply {
	w.t.Helper()
	return w.send(`{"method":"tools/call","params":{"name":"` + tool + `","arguments":` + args + `},"jsonrpc":"2.0","id":"x"}`)
}

func (w wire) refused(tool, args string, want gate.Code) {
	w.t.Helper()
	if r := w.call(tool, args); !r.Result.IsError || r.Result.StructuredContent.Code != want || string(r.ID) != `"x"` {
		w.t.Errorf("%s %.80q: got %.300s, want %s", tool, args, r.line, want)
	}
}

func TestMalformedArguments(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	w, id := dial(t, a), `"proposalId":"`+a.Submit(dt.Document("One")).ID+`"`
	before := len(d.Events(""))
	for _, tool := range []string{"check_markdown", "request_approval", "approval_status", "export_approved_markdown", "verify_export"} {
		for _, args := range []string{`null`, `[]`, `{}`, `"text"`, `7`, `{"approved_by":"owner"}`} {
			w.refused(tool, args, gate.CodeInvalid)
		}
	}
	for _, args := range []string{
		`{"markdown":"a","markdown":"b","requestKey":"k"}`,
		`{"Markdown":"a","requestKey":"k"}`,
		`{"markdown":"a","MARKDOWN":"b","requestKey":"k"}`,
		`{"markdown":"\ud800","requestKey":"k"}`,
		"{\"markdown\":\"\xff\",\"requestKey\":\"k\"}",
		"{\"markdown\":\"raw\ttab\",\"requestKey\":\"k\"}",
		`{"markdown":null,"requestKey":"k"}`,
		`{"markdown":1,"requestKey":"k"}`,
		`{"markdown":"a"}`,
		`{"markdown":"a","requestKey":""}`,
		`{"markdown":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + `}`,
	} {
		w.refused("request_approval", args, gate.CodeInvalid)
	}
	for _, wait := range []string{`"1"`, `-1`, `null`, `true`, `1e999`} {
		w.refused("approval_status", `{`+id+`,"waitSeconds":`+wait+`}`, gate.CodeInvalid)
	}
	w.refused("verify_export", `{"proposalId":"`+strings.Repeat("a", 100_000)+`"}`, gate.CodeInvalid)
	if len(d.Events("")) != before {
		t.Error("a malformed call left an event")
	}
}

func TestBadLinesKeepTheConnection(t *testing.T) {
	w := dial(t, dt.Start(t, "").Agent("a"))
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	for _, line := range []string{`nonsense`, `{"jsonrpc":`, `[]`, `[` + ping + `]`, `null`, `{}`, ping + ping, `{"jsonrpc":"1.0","id":1,"method":"ping"}`} {
		if r := w.send(line); r.Error == nil {
			t.Errorf("%s: got %s, want an error", line, r.line)
		}
	}
	if r := w.send("\n\uFEFF " + ping + " \r"); r.Error != nil || string(r.ID) != "1" {
		t.Errorf("got %s, want the answer to the ping", r.line)
	}
}

func TestOversizedDocuments(t *testing.T) {
	w := dial(t, dt.Start(t, "").Agent("a"))
	for _, c := range []struct {
		size int
		want gate.Code
	}{{stdio.MaxLineBytes + 200_000, gate.CodeLimit}, {api.MaxBodyBytes, gate.CodeLimit}, {65537, gate.CodeChecksFailed}} {
		w.refused("request_approval", `{"requestKey":"k","markdown":"\"}`+strings.Repeat("a", c.size)+`"}`, c.want)
	}
}

func TestHiddenTextIsKeptAndNeverRaw(t *testing.T) {
	d := dt.Start(t, "")
	w := dial(t, d.Agent("a"))
	const hidden = "\u200B\U000E0100"
	doc := dt.Document("A" + hidden + "B")
	args, err := json.Marshal(dt.Args{Markdown: doc, RequestKey: "k"})
	dt.Must(t, err)
	first := w.call("request_approval", string(args))
	p := first.Result.StructuredContent
	if got := d.Review(p.ID).Payload; got != doc {
		t.Errorf("stored %q, want %q", got, doc)
	}
	_, err = d.Reviewer.Edit(t.Context(), p.ID, api.Edit{Digest: p.Digest, Content: []byte(doc + hidden)})
	dt.Must(t, err)
	edited := w.call("approval_status", `{"proposalId":"`+p.ID+`"}`)
	if got := edited.Result.StructuredContent.Markdown; got != doc+hidden {
		t.Errorf("the edit came back as %q", got)
	}
	for _, r := range []reply{first, edited, w.call("verify_export", "{\"\u202E\u009B\":1}")} {
		if strings.ContainsAny(r.line, hidden+"\u202E\u009B") {
			t.Errorf("a hidden character is raw in %q", r.line)
		}
	}
}

// startWire starts an adapter and sends it nothing.
func startWire(t *testing.T, a *dt.Agent, set ...string) wire {
	t.Helper()
	cmd := a.Adapter(set...)
	in, err := cmd.StdinPipe()
	dt.Must(t, err)
	out, err := cmd.StdoutPipe()
	dt.Must(t, err)
	dt.Must(t, cmd.Start())
	t.Cleanup(func() {
		in.Close()
		dt.Must(t, cmd.Wait())
	})
	return wire{t, in, bufio.NewReader(out)}
}
