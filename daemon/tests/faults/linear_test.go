package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// linearDocument is a document's state. It is zero as the answer to a call that was refused.
type linearDocument struct {
	state  gate.State
	digest string
}

// linearCall is a verb, the digest that it names and, for an edit, the digest that it gives.
type linearCall struct{ verb, digest, edit string }

func linearStep(state, input, output any) (bool, any) {
	d, call := state.(linearDocument), input.(linearCall)
	named := call.digest == d.digest
	switch {
	case call.verb == "expire":
		if d.state == gate.Pending || d.state == gate.Approved {
			d.state = gate.Expired
		}
		return true, d
	case call.verb == "status":
	case call.verb == "approve" && named && d.state == gate.Pending:
		d.state = gate.Approved
	case call.verb == "edit" && named && d.state == gate.Pending:
		d = linearDocument{gate.Approved, call.edit}
	case call.verb == "revoke" && named && d.state == gate.Approved:
		d.state = gate.Revoked
	case (call.verb == "export" || call.verb == "owner's export" && named) && (d.state == gate.Approved || d.state == gate.Exported):
		d.state = gate.Exported
	default:
		return output == linearDocument{}, d
	}
	return output == d, d
}

func TestRacingCallsAreLinearizable(t *testing.T) {
	t.Parallel()
	d := dt.Start(t, "ttl = \"150ms\"\n[limits]\nrequests_per_second = 1000000\n")
	agent, from := d.Agent("racer"), seed(t)
	var workers sync.WaitGroup
	var mu sync.Mutex
	ends := map[gate.State]int{}
	for worker := range uint64(4) {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(from, worker))
			for round := 0; round < scale(15, 1500) && !t.Failed(); round++ {
				end := linearRace(t, d, agent, fmt.Sprint("Race ", worker, " ", round), random)
				mu.Lock()
				ends[end]++
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	t.Logf("last states: %v", ends)
}

// linearRace makes concurrent calls about one document, and returns the state that it ends in.
func linearRace(t *testing.T, d *dt.Daemon, agent *dt.Agent, title string, random *rand.Rand) gate.State {
	original, edited := dt.Document(title), dt.Document(title+", edited")
	p, err := agent.ProposeDocument(ctx, original, title)
	if err != nil {
		t.Error(err)
		return ""
	}
	digests := []string{p.Digest, gate.Digest([]byte(edited))}
	// The deadline is one more caller, whose call takes no time.
	deadline := p.ExpiresAt.UnixNano()
	history := []porcupine.Operation{{Input: linearCall{verb: "expire"}, Call: deadline, Return: deadline}}
	var mu sync.Mutex
	run := func(verb, digest string) linearDocument {
		var got api.Proposal
		var err error
		start := time.Now().UnixNano()
		switch verb {
		case "status":
			got, err = agent.Status(ctx, p.ID, 0)
		case "export":
			got, err = agent.Export(ctx, p.ID)
		case "owner's export":
			got, err = d.Reviewer.Decide(ctx, api.Export, p.ID, digest)
		case "edit":
			got, err = d.Reviewer.Edit(ctx, p.ID, api.Edit{Digest: digest, Content: []byte(edited)})
		default:
			got, err = d.Reviewer.Decide(ctx, api.Verb(verb), p.ID, digest)
		}
		end, answer := time.Now().UnixNano(), linearDocument{got.State, got.Digest}
		if err != nil && !slices.Contains([]gate.Code{gate.CodeWrongState, gate.CodeConflict}, gate.Refusal(err).Code) {
			t.Errorf("%s: %v", verb, err)
		}
		if answer.state == gate.Running {
			answer.state = gate.Exported // An export takes effect at its claim.
		}
		mu.Lock()
		defer mu.Unlock()
		history = append(history, porcupine.Operation{Input: linearCall{verb, digest, digests[1]}, Output: answer, Call: start, Return: end})
		return answer
	}

	if random.IntN(2) == 0 {
		run("approve", p.Digest)
	}
	// Two races in three start just short of the deadline.
	if lead := time.Duration(random.IntN(6000)) * time.Microsecond; random.IntN(3) > 0 {
		time.Sleep(time.Until(p.ExpiresAt) - lead)
	}
	var callers sync.WaitGroup
	for range 5 {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		callers.Go(func() {
			for range 4 {
				run([]string{"approve", "edit", "revoke", "export", "owner's export", "status", "status"}[random.IntN(7)], digests[random.IntN(4)/3])
			}
		})
	}
	callers.Wait()
	last := run("status", "")

	model := porcupine.Model{Init: func() any { return linearDocument{gate.Pending, p.Digest} }, Step: linearStep}
	if !porcupine.CheckOperations(model, history) {
		t.Errorf("no order of these calls explains their answers (times are from the deadline):")
		for _, op := range history {
			t.Logf("%12v %12v  %.8v -> %.8v", time.Duration(op.Call-deadline), time.Duration(op.Return-deadline), op.Input, op.Output)
		}
	}
	file, err := os.ReadFile(d.ExportPath(p.ID))
	if (err == nil) != (last.state == gate.Exported) || err == nil && gate.Digest(file) != last.digest {
		t.Errorf("%s is %v, and its file is %q (%v)", p.ID, last, file, err)
	}
	return last.state
}
