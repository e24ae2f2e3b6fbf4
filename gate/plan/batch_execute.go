package plan

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// record is the evidence of a batch. Each names the one before, so that no result is stored twice.
type record struct {
	Calls    []api.CallOutcome `json:"calls"`
	Previous gate.Stored       `json:"previous,omitzero"`
}

func (r record) encode() []byte {
	text, _ := json.Marshal(r, exactly) // Each part is valid JSON already.
	return text
}

// executeBatch checks every call, and then makes them in order until one does not apply as approved.
func (u *Upstream) executeBatch(ctx context.Context, id string, p payload, stored gate.Payload, output io.Writer) gate.Outcome {
	outcomes := p.blankOutcomes()
	var previous gate.Stored
	// A listing that fails here fails again in the first call's check, which says so.
	listed, _ := u.listedOnce(ctx)
	for i, call := range p.Calls {
		if o, ok := listed.recheck(ctx, call); !ok {
			outcomes[i] = call.outcome(o)
			return conclude(o, outcomes, i, record{Calls: outcomes})
		}
	}
	for i := 0; ; i++ {
		call := p.Calls[i]
		fmt.Fprintf(output, "Call %d of %d: %s\n", call.number, len(p.Calls), call.Tool)
		o := u.executeCall(ctx, id, call, stored, output)
		outcomes[i] = call.outcome(o)
		// A call that the upstream accepted and that does not read back is no ground for the next.
		if o.State == gate.Applied && (o.Verified || call.noReadBack()) && call.number < len(p.Calls) {
			recorded, err := call.record(stored, outcomes[i], previous)
			if previous = cmp.Or(recorded, previous); err == nil {
				continue
			}
			o.Message = "its result could not be stored, so no further call was made: " + err.Error()
		}
		return conclude(o, outcomes, i, record{outcomes[i:], previous})
	}
}

// record makes the outcome of an applied call durable. A large result is an attachment, since every status reads the records.
func (p payload) record(stored gate.Payload, o api.CallOutcome, previous gate.Stored) (gate.Stored, error) {
	var attachments []gate.NewAttachment
	if o.Message = ""; len(o.Result) > maxInlineBytes {
		attachments = []gate.NewAttachment{{Name: p.attachmentName("result"), Content: o.Result}}
		o.Result, o.Omitted = nil, true
	}
	recorded, err := stored.Record(fmt.Sprintf("call %d applied", p.number), record{[]api.CallOutcome{o}, previous}.encode(), attachments)
	if err != nil {
		return gate.Stored{}, err
	}
	return recorded, nil
}

func (p payload) blankOutcomes() (outcomes []api.CallOutcome) {
	for i, call := range p.Calls {
		outcomes = append(outcomes, api.CallOutcome{Call: i + 1, Tool: call.Tool, State: api.CallNotMade})
	}
	return outcomes
}

func (p payload) outcome(o gate.Outcome) api.CallOutcome {
	c := api.CallOutcome{Call: p.number, Tool: p.Tool, State: api.CallState(o.State), Verified: o.Verified, Code: o.Code}
	_ = json.Unmarshal(o.Evidence, &c) // The members have the same names, and there may be none.
	message, unsent := strings.CutPrefix(o.Message, noCall)
	if c.Message = strings.ToValidUTF8(message, "\uFFFD"); unsent {
		c.State = api.CallNotMade
	}
	return c
}

// conclude turns o, the outcome of the call at which a batch ended, into that of the batch.
func conclude(o gate.Outcome, outcomes []api.CallOutcome, last int, evidence record) gate.Outcome {
	applied := 0
	for _, c := range outcomes {
		if c.State == api.CallApplied {
			applied, o.Verified = applied+1, o.Verified && c.Verified
		}
	}
	if o.State != gate.Unknown && applied > 0 && applied < len(outcomes) {
		o.State, o.Code, o.Verified = gate.Failed, CodePartial, false
	}
	why := strings.TrimPrefix(o.Message, noCall)
	if o.Message, o.Evidence = summary(outcomes), evidence.encode(); why != "" {
		o.Message += fmt.Sprintf("; call %d: %s", last+1, why)
	} else if o.State == gate.Applied && o.Verified {
		o.Message = ""
	}
	return o
}

// summary says what became of each run of calls, as in "calls 1-3 applied, call 4 failed, call 5 not made".
func summary(outcomes []api.CallOutcome) string {
	var runs []string
	for first, i := 0, 0; i < len(outcomes); i++ {
		if i+1 < len(outcomes) && outcomes[i+1].State == outcomes[i].State {
			continue
		}
		calls := fmt.Sprint("call ", i+1)
		if first < i {
			calls = fmt.Sprintf("calls %d-%d", first+1, i+1)
		}
		runs, first = append(runs, calls+" "+outcomes[i].State.Words()), i+1
	}
	return strings.Join(runs, ", ")
}

// outcomes returns what has become of each call of a batch, or nil before its claim and for any other plan.
func (p payload) outcomes(stored gate.Payload) ([]api.CallOutcome, error) {
	outcomes, _, err := p.locatedOutcomes(stored)
	return outcomes, err
}

// locatedOutcomes also returns where each outcome is stored, if it is.
func (p payload) locatedOutcomes(stored gate.Payload) (outcomes []api.CallOutcome, places []place, err error) {
	if p.Calls == nil || !slices.Contains([]gate.State{gate.Running, gate.Applied, gate.Failed, gate.Unknown, gate.Abandoned}, stored.State) {
		return nil, nil, nil
	}
	outcomes, places = p.blankOutcomes(), make([]place, len(p.Calls))
	for at := stored.Evidence; at.Digest != ""; {
		var r record
		text, err := stored.Load(at)
		if err := cmp.Or(err, json.Unmarshal(text, &r)); err != nil {
			return nil, nil, err
		}
		for i, c := range r.Calls {
			if places[c.Call-1].Digest == "" {
				outcomes[c.Call-1], places[c.Call-1] = c, place{at, fmt.Sprint("/calls/", i)}
			}
		}
		at = r.Previous
	}
	// A batch that has ended records every call, unless the gate does not know how far it came.
	for i, next := 0, api.CallRunning; i < len(outcomes); i++ {
		switch {
		case places[i].Digest != "":
		case stored.State == gate.Running:
			outcomes[i].State, next = next, api.CallWaiting
		case stored.State == gate.Failed && stored.Evidence.Digest == "":
		default:
			outcomes[i].State = api.CallUnknown
		}
	}
	return outcomes, places, nil
}

// inDoubt returns the calls that a reconciliation is about.
func (p payload) inDoubt(stored gate.Payload) (calls []payload, err error) {
	outcomes, err := p.outcomes(stored)
	for i, call := range p.calls() {
		if p.Calls == nil || outcomes != nil && outcomes[i].State == api.CallUnknown {
			calls = append(calls, call)
		}
	}
	return calls, err
}

// Settle implements gate.Settler.
func (Kind) Settle(stored gate.Payload, part gate.Outcome) (gate.Outcome, error) {
	var p payload
	if err := json.Unmarshal(stored.Bytes, &p); err != nil || p.Calls == nil {
		return part, err
	}
	outcomes, err := p.outcomes(stored)
	r, last := record{Previous: stored.Evidence}, 0
	for i := range outcomes {
		switch c := &outcomes[i]; c.State {
		case api.CallRunning, api.CallUnknown:
			c.State, c.Verified, c.Code, c.Message, last = api.CallState(part.State), part.Verified, part.Code, part.Message, i
		case api.CallWaiting:
			c.State = api.CallNotMade
		default:
			continue
		}
		r.Calls = append(r.Calls, outcomes[i])
	}
	return conclude(part, outcomes, last, r), err
}

// afterBatch is next for a batch that has run, where the advice differs. It is empty for any other plan.
func afterBatch(p gate.Proposal, calls []api.CallOutcome) string {
	switch {
	case p.Code == CodePartial:
		return "The batch stopped part of the way, and the calls that applied are live; read calls, tell the user, and propose only what is still wanted, or an undo."
	case calls == nil:
		return ""
	case p.State == gate.Unknown:
		return fmt.Sprintf("The batch stopped at a call whose outcome is not known, and those that applied are live; read calls, do not propose it again, and ask the owner to run `aactl reconcile %s`.", p.ID)
	case p.State == gate.Applied && !p.Verified:
		return "Every call was accepted by the upstream, but not all were verified; read calls, and say so when you report it."
	}
	return ""
}
