package daemon_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"agentapprovals/daemon"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestMalformedRequestsAreInvalid(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	doc := quote(dt.Document("T"))
	for _, body := range []string{
		``, `null`, `[]`, `{}`, `{"markdown":null,"requestKey":"k"}`, `{"markdown":` + doc + `}`,
		`{"markdown":"x","markdown":` + doc + `,"requestKey":"k"}`,
		`{"Markdown":` + doc + `,"requestKey":"k"}`,
		`{"markdown":"\ud800","requestKey":"k"}`,
		"{\"markdown\":\"\xff\",\"requestKey\":\"k\"}",
		`{"markdown":` + doc + `,"requestKey":7}`,
		`{"markdown":` + doc + `,"requestKey":"` + strings.Repeat("k", gate.MaxKeyBytes+1) + `"}`,
		`{"markdown":` + doc + `,"requestKey":"k"} {}`,
	} {
		code, _ := raw(t, apiclient.Socket(d.AgentSocket), a.Token, "POST", "/v1/documents", body)
		want(t, body, code, gate.CodeInvalid)
	}
	for _, query := range []string{"wait=-1", "wait=NaN", "wait=soon", "wait=1&wait=2", "other=1"} {
		code, _ := raw(t, apiclient.Socket(d.AgentSocket), a.Token, "GET", "/v1/proposals/x?"+query, "")
		want(t, query, code, gate.CodeInvalid)
	}
	page, err := d.Reviewer.List(ctx, "", "", 0)
	dt.Must(t, err)
	want(t, "the number stored", len(page.Proposals), 0)
}

func TestSizeAndNestingLimits(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	code, _ := raw(t, apiclient.Socket(d.AgentSocket), a.Token, "POST", "/v1/documents", `{"markdown":`+strings.Repeat("[", 100))
	want(t, "deep JSON", code, gate.CodeLimit)

	conn, err := net.Dial("unix", d.AgentSocket)
	dt.Must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/documents HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", a.Token, api.MaxBodyBytes+1)
	answer, _ := io.ReadAll(conn)
	wantIn(t, string(answer), `"code":"limit"`)

	full := dt.Document("T")
	full += strings.Repeat("x", 65536-len(full))
	a.Submit(full)
	_, err = a.ProposeDocument(ctx, full+"x", "k")
	dt.WantCode(t, err, gate.CodeChecksFailed)
}

func TestPendingLimitIsPerAgent(t *testing.T) {
	d := dt.Start(t, "[limits]\npending = 5")
	a := d.Agent("a")
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			if _, err := a.ProposeDocument(ctx, dt.Document(fmt.Sprint(i)), fmt.Sprint(i)); err != nil && gate.Refusal(err).Code != gate.CodeLimit {
				t.Error(err)
			}
		})
	}
	all.Wait()
	page, err := a.List(ctx, api.KindDocument, "", 0)
	dt.Must(t, err)
	want(t, "the number admitted", len(page.Proposals), 5)
	first := page.Proposals[0]
	want(t, "a retry at the limit", a.Submit(dt.Document(first.Title)).ID, first.ID)
	d.Agent("b").Submit(dt.Document("T"))

	d.Decide(api.Approve, first)
	a.Submit(dt.Document("Room again"))
	d.Stop()
	d.Start()
	_, err = a.ProposeDocument(ctx, dt.Document("Full again"), "k")
	dt.WantCode(t, err, gate.CodeLimit)
}

func TestRateLimitIsPerAgent(t *testing.T) {
	d := dt.Start(t, "[limits]\nrequests_per_second = 2")
	a := d.Agent("a")
	dt.Eventually(t, "a refusal", func() bool {
		_, err := a.Rules(ctx)
		return err != nil && gate.Refusal(err).Code == gate.CodeLimit
	})
	d.Decide(api.Approve, d.Agent("b").Submit(dt.Document("T")))
}

func TestRefusalsAreLoggedWithinABudget(t *testing.T) {
	d := dt.Start(t, unlimited)
	a := d.Agent("a")
	for range 4 * daemon.RefusalBurst {
		_, err := a.Status(ctx, "x\nlevel=INFO msg=forged\u202E", 0)
		dt.WantCode(t, err, gate.CodeNotFound)
	}
	refused := len(d.Events("")) - 1
	want(t, fmt.Sprint(refused, " refusals being about one burst"), refused >= daemon.RefusalBurst && refused < daemon.RefusalBurst+5, true)
	d.Stop()
	want(t, "the number of lines", strings.Count(d.Log(), "msg=refused"), refused)
	want(t, "forged text in the log", strings.Contains(d.Log(), "\nlevel") || strings.Contains(d.Log(), "\u202E"), false)
}

func TestHoardedConnectionsLockNobodyOut(t *testing.T) {
	d := dt.Start(t, "")
	neighbour := d.Agent("neighbour")
	var first net.Conn
	for i := range daemon.MaxPerUID + 50 {
		conn, err := net.Dial("unix", d.AgentSocket)
		dt.Must(t, err)
		defer conn.Close()
		if i == 0 {
			first = conn
			// An answered request leaves it with the long idle time-out, so only the limit can end it.
			fmt.Fprintf(conn, "GET /v1/rules HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\n\r\n", neighbour.Token)
			_, err = conn.Read(make([]byte, 1))
			dt.Must(t, err)
		}
	}
	d.Decide(api.Approve, neighbour.Submit(dt.Document("T")))
	dt.Must(t, first.SetReadDeadline(time.Now().Add(30*time.Second)))
	_, err := io.ReadAll(first)
	dt.Must(t, err)
}

func TestListsArePaged(t *testing.T) {
	d := dt.Start(t, unlimited)
	a := d.Agent("a")
	const stored = gate.MaxPage + 30
	for i := range stored {
		a.Submit(dt.Document(fmt.Sprint(i)))
	}
	next := stored - 1
	for cursor, pages := "", 1; ; pages++ {
		page, err := d.Reviewer.List(ctx, gate.Pending, cursor, 1<<30)
		dt.Must(t, err)
		for _, p := range page.Proposals {
			want(t, "the next title", p.Title, fmt.Sprint(next))
			next--
		}
		if cursor = page.NextCursor; cursor == "" {
			want(t, "the pages and what is left", fmt.Sprint(pages, next), "2 -1")
			return
		}
	}
}
