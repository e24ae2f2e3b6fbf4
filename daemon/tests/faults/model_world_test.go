package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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

// modelFault is what goes wrong with the next effect.
type modelFault string

const (
	modelNoFault    modelFault = "none"
	modelNoEffect   modelFault = "no effect, no answer"
	modelNoAnswer   modelFault = "an effect, no answer"
	modelPowerFails modelFault = "an effect, then the power fails"
)

const modelConfig = `[upstream.shop]
command = ["shop"]
read = ["get"]
[upstream.shop.write.set]
before = { tool = "get", value = "result.value" }
after = "args.value"
`

// modelWorld is the real gate, kinds and database, and the outside that they act on.
type modelWorld struct {
	dir      string
	store    *store.Store
	gate     *gate.Gate
	reviewer *gate.Reviewer
	agents   [2]*gate.Proposer
	tokens   [2]string

	fault   modelFault
	dark    atomic.Bool
	value   int
	effects int
}

func modelMust(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *modelWorld) open(t *rapid.T) {
	c, err := config.Parse("config.toml", []byte(modelConfig))
	modelMust(t, err)
	for _, dir := range []string{"db", "approved"} {
		modelMust(t, os.MkdirAll(filepath.Join(w.dir, dir), 0o700))
	}
	w.store, err = store.Open(w.dir)
	modelMust(t, err)
	w.dark.Store(false)
	w.gate, err = gate.Open(modelDisk{w.store, w}, gate.Policy{
		Owner: new(uint32(dt.OwnerUID)), Service: dt.ServiceUID, TTL: modelTTL, MaxPending: modelMaxPending, MaxStoredBytes: 1 << 30,
		Kinds: map[gate.KindName]gate.Kind{
			api.KindDocument:   document.Kind{Rules: document.Rules(c.Document), Destination: modelFolder{export.Folder(filepath.Join(w.dir, "approved")), w}},
			api.KindPlan:       plan.Kind{"shop": w.upstream(c.Upstreams["shop"].Recipe)},
			api.KindCheckpoint: checkpoint.Kind{},
		},
	}, slog.New(slog.DiscardHandler))
	modelMust(t, err)
	w.reviewer, err = w.gate.Reviewer(dt.OwnerUID)
	modelMust(t, err)
	for i := range w.agents {
		if w.tokens[i] == "" {
			token, hash := apiclient.NewToken()
			w.tokens[i] = token
			_, err = w.reviewer.AddAgent(gate.Agent{Name: fmt.Sprint("agent", i), UID: dt.AgentUID, TokenHash: hash})
			modelMust(t, err)
		}
		w.agents[i], err = w.gate.Proposer(w.tokens[i], dt.AgentUID)
		modelMust(t, err)
	}
}

func (w *modelWorld) close(t *rapid.T) {
	w.gate.Close()
	modelMust(t, w.store.Close())
}

func (w *modelWorld) upstream(r plan.Recipe) *plan.Upstream {
	return &plan.Upstream{Recipe: r, Name: "shop", CallTimeout: modelTTL, Server: modelShop{w}}
}

// effect counts an attempt, and lets the fault have its way with it.
func (w *modelWorld) effect(do func() error) error {
	w.effects++
	if w.fault == modelNoEffect {
		return errors.New("no answer")
	}
	err := do()
	w.dark.Store(w.fault == modelPowerFails)
	if w.fault == modelNoAnswer {
		return errors.New("no answer")
	}
	return err
}

// modelDisk loses every write after the power has failed.
type modelDisk struct {
	*store.Store
	world *modelWorld
}

func (d modelDisk) Update(room gate.Room, change func(gate.Tx) error) error {
	if d.world.dark.Load() {
		return nil
	}
	return d.Store.Update(room, change)
}

type modelFolder struct {
	export.Folder
	world *modelWorld
}

func (f modelFolder) Create(id string, content []byte) error {
	return f.world.effect(func() error { return f.Folder.Create(id, content) })
}

// modelShop is an upstream with one value. A process would not keep to the test's clock.
type modelShop struct{ world *modelWorld }

func (modelShop) Hold() func() { return func() {} }

func (modelShop) Tools(context.Context, bool) (map[string]plan.Tool, error) {
	schema, err := plan.NewSchema([]byte(`{"type":"object"}`))
	return map[string]plan.Tool{"get": {Schema: schema}, "set": {Schema: schema}}, err
}

func (s modelShop) Read(_ context.Context, tool string, arguments jsontext.Value) (_ plan.Reply, err error) {
	if tool == "set" {
		err = s.world.effect(func() error {
			return json.Unmarshal(arguments, &struct {
				Value *int `json:"value"`
			}{&s.world.value})
		})
	}
	return plan.Reply{JSON: []byte("{}"), Structured: modelContent(api.KindPlan, s.world.value)}, err
}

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

func (s modelShop) Write(ctx context.Context, tool string, arguments jsontext.Value, _ io.Writer) (plan.Reply, error) {
	return s.Read(ctx, tool, arguments)
}
