package daemon

import (
	"bufio"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// fuzzRig is the real handlers and store, with no socket in front.
type fuzzRig struct {
	*Daemon
	token    string
	proposer *gate.Proposer
	reviewer *gate.Reviewer
	serial   int
	pending  gate.View
}

func newFuzzRig(f *testing.F) *fuzzRig {
	layout := api.NewLayout(dt.TempDir(f, self()))
	config := "[limits]\npending = 1000000\nrequests_per_second = 1000000\n" + dt.NewUpstream(f, self()).Config("shop")
	dt.Must(f, os.WriteFile(layout.Config, []byte(config), 0o600))
	d, err := Open(layout, slog.New(slog.DiscardHandler))
	dt.Must(f, err)
	f.Cleanup(func() {
		d.gate.Close()
		d.upstreams.close()
		dt.Must(f, d.store.Close())
	})
	token, hash := apiclient.NewToken()
	r := &fuzzRig{Daemon: d, token: token}
	r.reviewer, err = d.gate.Reviewer(self())
	dt.Must(f, err)
	_, err = r.reviewer.AddAgent(gate.Agent{Name: "fuzzer-with-a-long-name", UID: self(), TokenHash: hash, Cooperative: true})
	dt.Must(f, err)
	r.proposer, err = d.gate.Proposer(token, self())
	dt.Must(f, err)
	return r
}

// serve sends a request, in which {id} and {digest} are those of a pending document, checks the
// form of the answer, and returns the events that it caused.
func (r *fuzzRig) serve(t *testing.T, handler http.Handler, line, body string) []gate.Event {
	over, end := context.WithCancel(t.Context())
	end()
	p, err := r.proposer.Wait(over, r.pending.ID)()
	if err != nil || p.State != gate.Pending {
		r.serial++
		r.pending, err = r.proposer.Propose(t.Context(), gate.Submission{Kind: api.KindDocument, Request: []byte(dt.Document("Pending " + strconv.Itoa(r.serial)))})
		dt.Must(t, err)
	}
	fill := strings.NewReplacer("{id}", r.pending.ID, "{digest}", r.pending.Payload.Digest).Replace
	text := fill(line) + " HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer " + r.token + "\r\nContent-Length: " + strconv.Itoa(len(fill(body))) + "\r\n\r\n" + fill(body)
	request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(text)))
	if err != nil {
		t.Skip("the HTTP server refuses this before any handler")
	}
	timeout := time.Minute
	if request.URL.Query().Has("wait") {
		timeout = time.Millisecond
	}
	ctx, cancel := context.WithTimeout(withPeer(t.Context(), &peer{uid: self()}), timeout)
	defer cancel()
	head, err := r.store.Head()
	dt.Must(t, err)
	w := &fuzzRecorder{ResponseRecorder: httptest.NewRecorder()}
	handler.ServeHTTP(w, request.WithContext(ctx))

	answer := strings.TrimSuffix(w.Body.String(), "\n")
	var refusal gate.Error
	switch {
	case w.Header().Get("Content-Type") == "application/vnd.sqlite3", w.Header().Get("Content-Type") == "application/octet-stream":
	case !json.Valid([]byte(answer)) || !utf8.ValidString(answer) || strings.ContainsFunc(answer, escape.Hidden):
		t.Fatalf("the answer, with status %d, is not JSON that is safe to print: %q", w.Code, answer)
	case w.Code != http.StatusOK && (json.Unmarshal([]byte(answer), &refusal) != nil || refusal.Code == "" || refusal.Message == ""):
		t.Fatalf("status %d came with no refusal: %s", w.Code, answer)
	}
	events, err := r.store.Events(gate.EventQuery{After: head.Seq, Limit: gate.MaxEvents})
	dt.Must(t, err)
	for _, e := range events {
		if w.Code != http.StatusOK && e.ProposalID != "" {
			t.Fatalf("a refusal (%s) came with the step %+v", answer, e)
		}
	}
	return events
}

type fuzzRecorder struct{ *httptest.ResponseRecorder }

func (fuzzRecorder) SetReadDeadline(time.Time) error { return nil }

func fuzzSeeds(f *testing.F) {
	document, _ := json.Marshal(dt.Document("Seed \u200b"))
	bodies := map[string]string{
		"documents": `{"markdown":` + string(document) + `,"requestKey":"k"}`, "check": `{"markdown":"# \u001b[2J\u202e"}`,
		"checkpoints": `{"title":"\u009b","fields":[{"label":"a","value":"b"}]}`, "undo": `{"plan_id":"{id}"}`, "propose_set": `{"value":1}`,
		"edit": `{"digest":"{digest}","content":"IyBB"}`, "chat": `{"digest":"{digest}","decision":"approve"}`,
		"agents": `{"name":"a","uid":5,"tokenHash":"{digest}"}`, "export": "{}",
	}
	agent, reviewer := Routes()
	for _, line := range append(agent, reviewer...) {
		line = strings.NewReplacer("{name}", "shop", "{tool}", "propose_set").Replace(line)
		body, ok := bodies[line[strings.LastIndex(line, "/")+1:]]
		if !ok && strings.HasPrefix(line, "POST") {
			body = `{"digest":"{digest}"}`
		}
		f.Add(line, body)
	}
	for _, line := range []string{
		"GET /v1/proposals?kind=plan&cursor=9&limit=2", "GET /v1/proposals/{id}?wait=1", "GET /v1/events?since=2027-01-31T09:00:00Z&after=1",
		"GET /%ff%e2%80%ae", "GET //v1/../v1/rules", "GET /v1/rules/.", "OPTIONS *", "CONNECT gate:1", "GET http://gate",
	} {
		f.Add(line, "")
	}
}

func FuzzAgentSocket(f *testing.F) {
	fuzzSeeds(f)
	r := newFuzzRig(f)
	handler := r.agentHandler()
	f.Fuzz(func(t *testing.T, line, body string) {
		for _, e := range r.serve(t, handler, line, body) {
			if e.Role == gate.RoleOwner || e.ProposalID != "" && e.Type != gate.EventProposed && e.Type != gate.EventExpired {
				t.Fatalf("an agent caused %+v", e)
			}
		}
	})
}

func FuzzReviewerSocket(f *testing.F) {
	fuzzSeeds(f)
	r := newFuzzRig(f)
	handler := r.reviewerHandler()
	f.Fuzz(func(t *testing.T, line, body string) {
		for _, e := range r.serve(t, handler, line, body) {
			if e.Type == gate.EventApproved && !strings.Contains(body, "{digest}") && !strings.Contains(body, r.pending.Payload.Digest) {
				t.Fatalf("an approval named no digest: %+v", e)
			}
		}
	})
}
