// Package plan is the kind of proposal whose payload is one call to an upstream MCP server.
//
// The payload holds all that decides the effect: where the call goes, its exact arguments, and
// the value that it was proposed against. If any of that has moved by approval, no call is made.
package plan

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate"
)

// The causes of a plan that did not apply.
const (
	CodeUpstreamError gate.Code = "upstream_error"
	CodeUnanswered    gate.Code = "unanswered"
)

// exactly keeps raw JSON as it was written, white space aside.
var exactly = jsontext.PreserveRawStrings(true)

// Kind implements gate.Kind and gate.Effect over the configured upstreams, by name.
type Kind map[string]*Upstream

// request is what an agent asks for: a call, or the undoing of a plan.
type request struct {
	Upstream  string         `json:"upstream"`
	Tool      string         `json:"tool,omitempty"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Undo      string         `json:"undo,omitempty"`
}

// CallRequest returns the request for a call of the upstream's tool.
func (u *Upstream) CallRequest(tool string, arguments jsontext.Value) ([]byte, error) {
	return json.Marshal(request{Upstream: u.Name, Tool: tool, Arguments: arguments}, exactly)
}

// UndoRequest returns the request to undo a plan.
func (u *Upstream) UndoRequest(id string) ([]byte, error) {
	return json.Marshal(request{Upstream: u.Name, Undo: id})
}

type payload struct {
	Upstream    string         `json:"upstream"`
	Tool        string         `json:"tool"`
	Arguments   jsontext.Value `json:"arguments"`
	Label       string         `json:"label,omitempty"`
	Before      jsontext.Value `json:"before,omitzero"`
	After       jsontext.Value `json:"after,omitzero"`
	Undoes      string         `json:"undoes,omitempty"`
	Fingerprint string         `json:"fingerprint"`
}

func parse(text []byte) (p payload, err error) {
	err = json.Unmarshal(text, &p)
	return p, err
}

func (p payload) label() string { return cmp.Or(p.Label, p.Upstream+": "+p.Tool) }

// title reaches the log and notices, so it never shows a text, which may be a secret.
func (p payload) title() string {
	title := p.label()
	if change, ok := inline(p.Before, p.After); ok && figure(p.Before) && figure(p.After) && len(title+change) < 200 {
		title += ": " + change
	}
	if p.Undoes != "" {
		return "Undo: " + title
	}
	return title
}

func (k Kind) open(text []byte) (*Upstream, payload, error) {
	p, err := parse(text)
	if err != nil {
		return nil, p, err
	}
	u, err := k.Find(p.Upstream)
	return u, p, err
}

// Traits implements gate.Kind.
func (Kind) Traits() gate.Traits { return gate.Traits{Trigger: gate.OnApproval, Done: gate.Applied} }

// Draft implements gate.Kind.
func (k Kind) Draft(ctx context.Context, text []byte, own gate.Lookup) (gate.Draft, error) {
	var r request
	if err := json.Unmarshal(text, &r); err != nil {
		return gate.Draft{}, err
	}
	u, err := k.Find(r.Upstream)
	if err != nil {
		return gate.Draft{}, err
	}
	if r.Undo != "" {
		return u.draftUndo(ctx, r.Undo, own)
	}
	return u.draft(ctx, payload{Tool: r.Tool, Arguments: r.Arguments})
}

// Revise implements gate.Kind. An edit is new arguments, or the whole payload with new arguments in it.
func (k Kind) Revise(ctx context.Context, text, edit []byte) (gate.Draft, error) {
	u, old, err := k.open(text)
	if err != nil {
		return gate.Draft{}, err
	}
	arguments := jsontext.Value(bytes.TrimPrefix(edit, []byte("\uFEFF"))).Clone()
	if whole, err := parse(arguments); err == nil && whole.Fingerprint == old.Fingerprint && whole.Arguments != nil {
		// The rest follows from the arguments. Were it changed alone, the old call would be approved.
		if whole.Upstream != old.Upstream || whole.Tool != old.Tool || same(whole.Arguments, old.Arguments) && !same(arguments, text) {
			return gate.Draft{}, gate.Errorf(gate.CodeInvalid, "an edit changes a plan's arguments only")
		}
		arguments = whole.Arguments
	}
	if err := arguments.Compact(); err != nil {
		return gate.Draft{}, quoting(gate.CodeInvalid, "the edit is not valid JSON", "%.300v", err)
	}
	// Saving an untouched file must not quietly take in a value that has drifted.
	if bytes.Equal(arguments, old.Arguments) {
		checks := u.check(old)
		return gate.Draft{Payload: text, Title: old.title(), Checks: checks}, old.refusal(checks)
	}
	return u.draft(ctx, payload{Tool: old.Tool, Arguments: arguments, Fingerprint: old.Fingerprint})
}

// Editable implements gate.Kind.
func (Kind) Editable(text []byte) []byte {
	p, err := parse(text)
	if err != nil || p.Arguments.Indent(jsontext.WithIndent("  ")) != nil {
		return nil
	}
	return append(p.Arguments, '\n')
}

// Check implements gate.Kind. It asks the upstream nothing, so it leaves out the rules that need its result.
func (k Kind) Check(text []byte) gate.Checks {
	u, p, err := k.open(text)
	if err != nil {
		return uncheckable(err)
	}
	return u.check(p)
}

func (u *Upstream) check(p payload) gate.Checks {
	s, err := p.scope()
	if err != nil {
		return uncheckable(err)
	}
	return u.write(p.Tool).check(s)
}

func uncheckable(err error) gate.Checks { return gate.Checks{{Name: "upstream", Message: err.Error()}} }

func (p payload) scope() (scope, error) {
	s := scope{varBefore: nil}
	err := s.set(varArgs, p.Arguments)
	if err == nil && p.Before != nil {
		err = s.set(varBefore, p.Before)
	}
	return s, err
}

// check holds the rules against s. A rule that cannot be evaluated fails.
func (w *Write) check(s scope) gate.Checks {
	var checks gate.Checks
	_, haveResult := s[varResult]
	for i, rule := range w.Rules {
		if rule.require.needsResult && !haveResult {
			continue
		}
		c := gate.Check{Name: fmt.Sprint("rule:", i+1), Message: rule.message()}
		var err error
		if c.OK, err = rule.require.holds(s); err != nil {
			c.Message += " (" + err.Error() + ")"
		}
		checks = append(checks, c)
	}
	return checks
}
