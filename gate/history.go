package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

const maxEarlier = 10

// Drifter is implemented by a kind whose payload was drawn up against a value that can move.
type Drifter interface {
	// Drift returns nil if that value still stands, a refusal with CodeDrift if it or the destination
	// has changed, and any other error if that cannot be checked. It changes nothing.
	Drift(ctx context.Context, payload Payload) error
}

// CodeDrift marks a proposal whose target is no longer as it was proposed against.
const CodeDrift Code = "drift"

// Topical is implemented by a kind whose proposals can follow a rejected one.
type Topical interface {
	// Topics names what a payload is about. Proposals that share a topic are versions of the same work.
	Topics(payload []byte) []string
}

// Serial is implemented by a kind whose proposals are compared with the last of their sort that was carried out.
type Serial interface {
	// Series names the series that a payload is in, from the narrowest to the widest.
	Series(payload []byte) []string
}

// History is what came before a proposal. It informs a decision, and is no part of one.
type History struct {
	// Earlier holds the agent's last proposals of the very same request, newest first.
	Earlier Page
	// Previous is the version that this one revises, and PreviousSource its payload.
	Previous       *View
	PreviousSource []byte
}

// History returns what the same agent proposed before.
func (r *Reviewer) History(prefix string) (h History, err error) {
	p, err := r.find(prefix)
	if err != nil {
		return h, err
	}
	h.Earlier, err = r.gate.page(Query{AgentID: p.AgentID, Repeat: p.Repeat, Before: p.Seq, Limit: maxEarlier})
	if err != nil {
		return h, err
	}
	previous, err := r.gate.previousVersion(p, r.gate.load)
	if previous == nil {
		return h, err
	}
	v, err := r.gate.present(*previous, nil)
	if err == nil {
		h.Previous = &v
		h.PreviousSource, err = r.gate.load(previous.Payload)
	}
	return h, err
}

// previousVersion returns the proposal that p revises, or nil.
func (g *Gate) previousVersion(p Proposal, load Loader) (*Proposal, error) {
	kind, err := g.kind(p.Kind)
	if serial, ok := kind.(Serial); ok {
		payload, _ := load(p.Payload) // One that is redacted is in no series.
		if series := serial.Series(payload); series != nil {
			return g.lastApplied(p, serial, series)
		}
	}
	if topical, ok := kind.(Topical); ok {
		return g.lastRejected(p, topical, load)
	} else if err != nil || !kind.Traits().RevisedByTitle {
		return nil, err
	}
	previous, err := g.store.PreviousByTitle(p)
	if errors.Is(err, ErrAbsent) || err == nil && previous.Redacted {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return new(previous.At(now())), nil
}

// lastApplied returns, from the narrowest of p's series that has one, the last proposal of any agent that was applied before p closed.
func (g *Gate) lastApplied(p Proposal, kind Serial, series []string) (last *Proposal, err error) {
	const window = 1000
	applied, err := g.store.Proposals(Query{State: Applied, Limit: window})
	slices.SortStableFunc(applied, func(a, b Proposal) int { return b.Updated.Compare(a.Updated) })
	for i := 0; i < len(applied) && len(series) > 0; i++ {
		if other := &applied[i]; other.ID != p.ID && other.Kind == p.Kind && (!p.Closed() || !other.Updated.After(p.Updated)) {
			payload, _ := g.payload(*other)
			theirs := kind.Series(payload.Bytes)
			if shared := slices.IndexFunc(series, func(name string) bool { return slices.Contains(theirs, name) }); shared >= 0 {
				last, series = other, series[:shared]
			}
		}
	}
	return last, err
}

// lastRejected returns the agent's last rejected proposal on one of p's topics, unless a later one was carried out.
func (g *Gate) lastRejected(p Proposal, kind Topical, load Loader) (*Proposal, error) {
	const window = 100
	payload, _ := load(p.Payload) // One that is redacted has no topics.
	own := kind.Topics(payload)
	if len(own) == 0 {
		return nil, nil
	}
	sharesTopic := func(other Proposal) bool {
		payload, _ := g.payload(other)
		return slices.ContainsFunc(kind.Topics(payload.Bytes), func(topic string) bool { return slices.Contains(own, topic) })
	}
	earlier, err := g.store.Proposals(Query{AgentID: p.AgentID, Kind: p.Kind, Before: p.Seq, Limit: window})
	if !slices.ContainsFunc(earlier, func(e Proposal) bool { return e.State == Rejected }) {
		return nil, err
	}
	i := slices.IndexFunc(earlier, func(e Proposal) bool {
		return (e.State == Rejected || e.State == Applied) && sharesTopic(e)
	})
	if i < 0 || earlier[i].State != Rejected {
		return nil, nil
	}
	return &earlier[i], nil
}

// repeatSections tells how the agent's other proposals of the same request have fared. The latest
// gets a warning if it ended badly or, as after a renewal, came later than p.
func (g *Gate) repeatSections(p Proposal) (warnings, list []Section, err error) {
	same, err := g.store.Proposals(Query{AgentID: p.AgentID, Repeat: p.Repeat, Limit: maxEarlier + 1})
	var fields []Field
	for _, other := range slices.DeleteFunc(same, func(other Proposal) bool { return other.ID == p.ID }) {
		other = other.At(now())
		label, text := "Earlier", "the same request, "+other.Fate()
		if other.Seq > p.Seq {
			label = "Later"
		}
		bad := slices.Contains([]State{Rejected, Revoked, Failed, Unknown, Abandoned}, other.State)
		if warnings == nil && p.State == Pending && (bad || other.Seq > p.Seq) {
			warnings = []Section{Warning(label + ": " + text)}
		} else {
			fields = append(fields, Field{Label: label, Text: text})
		}
	}
	if fields != nil {
		list = []Section{{Type: SectionFields, Fields: fields}}
	}
	return warnings, list, err
}

// Fate says in a few words which proposal this is, and what became of it.
func (p Proposal) Fate() string {
	text := fmt.Sprintf("%s of %s, %s", p.ID, p.Created.Format("Jan 2 15:04 MST"), p.State)
	if why := cmp.Or(p.Reason, p.Message); why != "" {
		text += `: "` + clip(why, maxTitle) + `"`
	}
	return text
}

// Drift asks a pending proposal's destination whether it has moved. If so, or if that was not checked, it returns why.
func (r *Reviewer) Drift(ctx context.Context, prefix string) (why *Error, err error) {
	p, err := r.find(prefix)
	drifter, ok := r.gate.policy.Load().Kinds[p.Kind].(Drifter)
	if err != nil || !ok || p.State != Pending {
		return &Error{Code: CodeWrongState, Message: "only a pending plan can drift"}, err
	}
	payload, err := r.gate.payload(p)
	if err != nil {
		return nil, err
	}
	if moved := drifter.Drift(ctx, payload); moved != nil {
		why = Refusal(moved)
	}
	return why, nil
}
