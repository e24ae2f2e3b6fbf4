package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"

	"pgregory.net/rapid"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/daemon/config"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export"
	"agentapprovals/gate"
	"agentapprovals/gate/checkpoint"
	"agentapprovals/gate/document"
	"agentapprovals/gate/plan"
	"agentapprovals/store"
)

const modelConfig = `[upstream.u]
command = ["u"]
read = ["get"]
[upstream.u.write.set]
before = { tool = "get", args = "{'of': 'set'}", value = "result.value" }
after = "args.value"
undo = { tool = "set", args = "{'value': before}" }
[upstream.u.write.tune]
before = { tool = "get", args = "{'of': 'tune'}", value = "result.value" }
after = "args.value"
undo = { tool = "tune", args = "{'value': before}" }
`

var parsedModelConfig = sync.OnceValues(func() (*config.Config, error) { return config.Parse("config.toml", []byte(modelConfig)) })

var errNoAnswer = errors.New("no answer")

// system is what the model is compared with: the real gate, kinds and database, and the destinations that they act on.
type system struct {
	dir      string
	store    *store.Store
	gate     *gate.Gate
	plans    plan.Kind
	reviewer *gate.Reviewer
	servers  map[string]*modelServer
	// tokens has an entry for each agent that was ever added.
	tokens []string

	poweredOff atomic.Bool
	// exportEnding is how the next export ends.
	exportEnding ending

	mu      sync.Mutex
	effects []modelEffect
}

func newSystem(t *rapid.T, dir string) *system {
	s := &system{dir: dir}
	s.servers = map[string]*modelServer{local: newModelServer(s, local), remote: newModelServer(s, remote)}
	check(t, errors.Join(os.Mkdir(filepath.Join(dir, store.FolderName), 0o700), os.Mkdir(s.exports(), 0o700)))
	s.start(t)
	return s
}

// check is dt.Must for a rapid.T.
func check(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *system) exports() string { return filepath.Join(s.dir, "approved") }

func (s *system) start(t *rapid.T) {
	c, err := parsedModelConfig()
	check(t, err)
	s.store, err = store.Open(s.dir)
	check(t, err)
	s.poweredOff.Store(false)
	s.plans = plan.Kind{}
	for name, server := range s.servers {
		s.plans[name] = &plan.Upstream{Recipe: c.Upstreams["u"].Recipe, Name: name, Remote: name == remote, CallTimeout: modelCallTimeout, ServerFor: func(int64) plan.Server { return server }}
	}
	s.gate, err = gate.Open(modelDisk{s.store, s}, gate.Policy{
		Owner: new(uint32(dt.OwnerUID)), Service: dt.ServiceUID, TTL: modelTTL, MaxPending: modelMaxPending, MaxStoredBytes: 1 << 30,
		Kinds: map[gate.KindName]gate.Kind{
			api.KindDocument:   document.Kind{Rules: document.Rules(c.Document), Destination: modelFolder{export.Folder(s.exports()), s}},
			api.KindPlan:       s.plans,
			api.KindCheckpoint: checkpoint.Kind{},
		},
	}, slog.New(slog.DiscardHandler))
	check(t, err)
	s.reviewer, err = s.gate.Reviewer(dt.OwnerUID)
	check(t, err)
}

// stop ends the gate as SIGTERM does. It waits for the running plans, which finish must bring to an end.
func (s *system) stop(t *rapid.T, finish func()) {
	var closing sync.WaitGroup
	closing.Go(s.gate.Close)
	synctest.Wait()
	finish()
	closing.Wait()
	check(t, s.store.Close())
}

// crash ends the gate with no further write to the database.
func (s *system) crash(t *rapid.T) {
	if s.store == nil {
		return // A start has failed, and its error should be the one that is reported.
	}
	s.poweredOff.Store(true)
	s.stop(t, func() {
		for _, server := range s.servers {
			server.release(powerFails)
		}
	})
}

// restore takes a backup, crashes, and puts the backup in the database's place.
func (s *system) restore(t *rapid.T) {
	backup, err := s.store.Backup()
	check(t, err)
	defer backup.Close()
	content, err := io.ReadAll(backup)
	s.crash(t)
	folder := filepath.Join(s.dir, store.FolderName)
	check(t, errors.Join(err, os.RemoveAll(folder), os.Mkdir(folder, 0o700), os.WriteFile(filepath.Join(folder, store.FileName), content, 0o600)))
}

// addAgent returns the new agent's number. Names are used again, so an agent must not inherit from an earlier one of its name.
func (s *system) addAgent(t *rapid.T, name string) int {
	token, hash := apiclient.NewToken()
	_, err := s.reviewer.AddAgent(gate.Agent{Name: name, UID: dt.AgentUID, TokenHash: hash})
	check(t, err)
	s.tokens = append(s.tokens, token)
	return len(s.tokens) - 1
}

func (s *system) proposer(t *rapid.T, agent int) *gate.Proposer {
	p, err := s.gate.Proposer(s.tokens[agent], dt.AgentUID)
	check(t, err)
	return p
}

func (s *system) submission(r modelRequest) (gate.Submission, error) {
	u, first := s.plans[r.upstream], r.asked.list[0]
	switch {
	case r.kind != api.KindPlan:
		return gate.Submission{Kind: r.kind, Request: modelContent(r.kind, first.content)}, nil
	case r.undoes != nil:
		undo, err := u.Undo(r.undoes.id)
		undo.Spend = func(int) error { return nil }
		return undo, err
	case !r.asked.batch:
		return u.Call(requestCtx, first.tool, modelContent(r.kind, first.content))
	}
	var batch api.Batch
	for _, call := range r.asked.parts() {
		batch.Calls = append(batch.Calls, api.BatchCall{Tool: "propose_" + call.tool, Arguments: modelContent(r.kind, call.content)})
	}
	return u.Batch(requestCtx, batch)
}

func (s *system) recordEffect(r modelEffect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.effects = append(s.effects, r)
}

// modelDisk refuses every write after the power has failed.
type modelDisk struct {
	*store.Store
	system *system
}

func (d modelDisk) Update(room gate.Room, change func(gate.Tx) error) error {
	if d.system.poweredOff.Load() {
		return errors.New("the power has failed")
	}
	return d.Store.Update(room, change)
}

// modelFolder ends each export as the test has chosen.
type modelFolder struct {
	export.Folder
	system *system
}

func (f modelFolder) Create(id string, content []byte) error {
	n := slices.IndexFunc(modelContents, func(n int) bool { return string(modelContent(api.KindDocument, n)) == string(content) })
	f.system.recordEffect(modelEffect{content: n})
	end := f.system.exportEnding
	if end == lostBeforeEffect {
		return errNoAnswer
	}
	err := f.Folder.Create(id, content)
	if f.system.poweredOff.Store(end == powerFails); end == lostAfterEffect {
		return errNoAnswer
	}
	return err
}

// modelContents are few, so that requests are often repeated.
var modelContents = []int{0, 1, 2, 3}

// modelContent is the nth thing that can be asked for. The zeroth document fails its checks.
func modelContent(kind gate.KindName, n int) []byte {
	switch {
	case kind == api.KindPlan:
		return fmt.Appendf(nil, `{"value":%d}`, n)
	case kind == api.KindCheckpoint:
		return fmt.Appendf(nil, `{"title":"Step","fields":[{"label":"n","value":"%d"}]}`, n)
	case n == 0:
		return []byte("no title")
	}
	return []byte(dt.Document(fmt.Sprint("Version ", n)))
}

// requestKey marks the context of the test's own requests, which an upstream answers at once.
type requestKey struct{}

var requestCtx = context.WithValue(ctx, requestKey{}, true)
