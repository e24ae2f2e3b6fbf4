package faults

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// firstRelease is the commit of 0.1.0. It writes its data anew for each test, since a deadline is at most
// a year away, and the pending proposals of a stored database would expire.
const firstRelease = "f12c39ef0dc1c34165feee5d9f65bc3bcb712940"

// buildFirstRelease builds 0.1.0's daemon into the repository's cache folder, unless it is there.
var buildFirstRelease = sync.OnceValues(func() (string, error) {
	program, err := filepath.Abs("../../../.cache/agentapprovalsd-" + firstRelease[:7])
	if _, missing := os.Stat(program); err != nil || missing == nil {
		return program, err
	}
	build := exec.Command("bash", "-euo", "pipefail", "-c", `source=$(mktemp -d); trap 'rm -rf "$source"' EXIT
		git -c safe.directory='*' -C ../../.. archive "$0" | tar -xC "$source"
		CGO_ENABLED=0 GOFLAGS= go build -C "$source" -o "$1.$$" ./cmd/agentapprovalsd
		mv "$1.$$" "$1"`, firstRelease, program)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build 0.1.0: %w\n%s", err, out)
	}
	return program, nil
})

// startFirstRelease starts 0.1.0's daemon on the fixture's folder.
func (f *fixture) startFirstRelease() {
	f.t.Helper()
	known := exec.Command("git", "-c", "safe.directory=*", "cat-file", "-e", firstRelease).Run() == nil
	dt.Need(f.t, known, "a clone whose history has 0.1.0")
	program, err := buildFirstRelease()
	dt.Must(f.t, err)
	f.Wrap = []string{"sh", "-c", `shift; exec "$0" "$@"`, program}
	f.Start()
	f.Wrap = nil
}

// oldState is a state folder that 0.1.0 wrote and was killed on, with what that daemon said about it.
type oldState struct {
	*fixture
	other *dt.Agent
	// proposals are by the names that write gives them.
	proposals map[string]api.Proposal
	records   []gate.Record
	backup    []byte
}

// largeValue is the upstream's value: more than the present release keeps inside a payload.
var largeValue = `"` + strings.Repeat(secret+" is in the value before. ", 2000) + `"`

func writeOldState(t *testing.T) *oldState {
	s := &oldState{fixture: newFixture(t, "ttl = '240h'\n"), proposals: map[string]api.Proposal{}}
	s.startFirstRelease()
	s.agent, s.other = s.Agent("a"), s.Agent("other")
	s.writeDocuments()
	s.writeCheckpoints()
	// A clean stop moves the log into the database, so that both files have data in the end.
	s.Stop()
	s.startFirstRelease()
	s.writePlans()

	var backup bytes.Buffer
	_, err := s.Reviewer.Backup(ctx, &backup)
	dt.Must(t, err)
	s.backup, s.records = backup.Bytes(), s.audit()
	s.Kill()
	s.awaitUpstreamExit()
	s.upstream.On("send", "")
	if wal, err := os.Stat(s.wal()); err != nil || wal.Size() == 0 {
		t.Fatalf("the kill left no write-ahead log: %v", err)
	}
	return s
}

// keep notes a proposal under a name, once it is in the state that the name says.
func (s *oldState) keep(name string, p api.Proposal, state gate.State) {
	s.t.Helper()
	p, err := s.agent.Status(ctx, p.ID, 0)
	if dt.Must(s.t, err); p.State != state {
		s.t.Fatalf("0.1.0 left the %s %s", name, p.State)
	}
	s.proposals[name] = p
}

func (s *oldState) writeDocuments() {
	submit := func(key, markdown string) api.Proposal {
		p, err := s.agent.ProposeDocument(ctx, markdown, key)
		dt.Must(s.t, err)
		return p
	}
	s.keep("pending document", submit("notes", dt.Document("Ünïcode notes")), gate.Pending)
	s.keep("approved document", s.Decide(api.Approve, submit("approved", dt.Document("Approved"))), gate.Approved)
	s.keep("revoked document", s.Decide(api.Revoke, s.Decide(api.Approve, submit("revoked", dt.Document("Revoked")))), gate.Revoked)
	s.keep("rejected document", s.reject(submit("rejected", documentWith("Rejected", secret, 20<<10))), gate.Rejected)
	// A small payload shares a page with its neighbours, and is moved when that page splits.
	s.keep("small rejected document", s.reject(submit("small", documentWith("Small", secret, 1))), gate.Rejected)

	p := submit("edited", dt.Document("As sent"))
	_, err := s.Reviewer.Edit(ctx, p.ID, api.Edit{Digest: p.Digest, Content: []byte(dt.Document("As edited"))})
	dt.Must(s.t, err)
	_, err = s.agent.Export(ctx, p.ID)
	dt.Must(s.t, err)
	s.keep("edited and exported document", p, gate.Exported)

	s.proposals["other agent's document"], err = s.other.ProposeDocument(ctx, dt.Document("Of the other agent"), "notes")
	dt.Must(s.t, err)
}

var (
	oldAction   = api.CheckpointRequest{Action: api.Action{Title: "Deploy", Fields: []api.Field{{Label: "to", Value: "production"}}}, RequestKey: "deploy"}
	oldQuestion = api.CheckpointRequest{Question: api.Question{Question: "Where?", Options: []api.Option{{ID: "a", Label: "Here"}, {ID: "b", Label: "There"}}}}
)

func (s *oldState) writeCheckpoints() {
	ask := func(r api.CheckpointRequest) api.Proposal {
		p, err := s.agent.ProposeCheckpoint(ctx, r)
		dt.Must(s.t, err)
		return p
	}
	s.keep("pending checkpoint", ask(oldAction), gate.Pending)
	s.keep("pending question", ask(oldQuestion), gate.Pending)
	s.keep("approved checkpoint", s.Decide(api.Approve, ask(api.CheckpointRequest{Action: api.Action{Title: "Refund"}})), gate.Approved)
}

func (s *oldState) writePlans() {
	_, err := s.agent.Call(ctx, "u", "look", []byte("{}"))
	dt.Must(s.t, err)
	s.keep("applied plan", s.Decide(api.Approve, s.propose("set", `{"value":41}`)), gate.Applied)
	p := s.propose("set", `{"value":42}`)
	_, err = s.Reviewer.Edit(ctx, p.ID, api.Edit{Digest: p.Digest, Content: []byte(`{"value":43}`)})
	dt.Must(s.t, err)
	s.keep("edited plan", p, gate.Applied)
	s.keep("rejected plan", s.reject(s.propose("send", `{"to":"x","count":1}`)), gate.Rejected)

	s.upstream.Put("value", largeValue)
	s.keep("pending plan", s.propose("set", `{"value":44}`), gate.Pending)

	s.upstream.On("send", "crash")
	s.keep("unknown plan", s.Decide(api.Approve, s.propose("send", `{"to":"y","count":2}`)), gate.Unknown)
	s.upstream.On("send", "hold")
	p = s.propose("send", `{"to":"z","count":3}`)
	s.executeAsync(p)
	dt.Eventually(s.t, "the call", func() bool { return len(s.upstream.Calls("send")) == 2 })
	s.keep("running plan", p, gate.Running)
}

// audit returns the whole log, with the content that is stored for it.
func (f *fixture) audit() (all []gate.Record) {
	f.t.Helper()
	for after := int64(0); ; after = all[len(all)-1].Event.Seq {
		page, err := f.Reviewer.Audit(ctx, after)
		if dt.Must(f.t, err); len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

// clone returns a stopped daemon with a copy of the state, on a file system of that size unless size is empty.
// It shares the upstream, because a plan's fingerprint covers the upstream's command.
func (s *oldState) clone(t *testing.T, size string) *oldState {
	config, err := os.ReadFile(s.Config)
	dt.Must(t, err)
	c := *s
	c.fixture = &fixture{Daemon: dt.New(t, dt.Self(), dt.Self(), string(config)), t: t, upstream: s.upstream}
	if size != "" {
		c.onSmallDisk(size)
	}
	if out, err := exec.Command("cp", "-a", s.Database(), s.Exports(), c.State).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	reconnect := func(a dt.Agent) *dt.Agent {
		a.Agent = c.Client(a.UID, a.Token)
		return &a
	}
	c.agent, c.other = reconnect(*s.agent), reconnect(*s.other)
	return &c
}
