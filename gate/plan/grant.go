package plan

import (
	"context"
	"errors"
	"slices"

	"cel.dev/cel-go/cel"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"agentapprovals/gate"
)

// Bind implements gate.Grantable. The tool may be given by the name under which it is offered.
func (k Kind) Bind(ctx context.Context, t *gate.Terms, agent int64) (string, error) {
	u, err := k.Find(t.Upstream, agent)
	if err != nil {
		return "", err
	}
	tools, err := u.Server.Tools(ctx, true)
	if err != nil {
		return "", u.unavailable(err)
	}
	if _, listed := tools[t.Tool]; !listed {
		if tool, err := u.Lookup(ctx, t.Tool); err == nil && tools[tool].Definition != "" {
			t.Tool = tool
		}
	}
	if err := u.plannable(tools, t.Tool); err != nil {
		return "", err
	}
	now := u.fingerprint(tools, t.Tool)
	if t.Fingerprint != "" && t.Fingerprint != now {
		return "", gate.Errorf(gate.CodeDrift, "upstream %s or its tool %s is defined differently now, so no grant was made", u.Name, t.Tool)
	}
	t.Fingerprint = now
	return u.fingerprint(nil, t.Tool), nil
}

// Stands implements gate.Grantable.
func (k Kind) Stands(g gate.Grant) bool {
	u, err := k.Find(g.Upstream, NoAgent)
	if err != nil || u.Mode(g.Tool) != ModePlan || u.fingerprint(nil, g.Tool) != g.Config {
		return false
	}
	tools := u.Server.Known()
	_, listed := tools[g.Tool]
	return !listed || u.fingerprint(tools, g.Tool) == g.Fingerprint
}

// Compile implements gate.Grantable.
func (Kind) Compile(when string) (gate.Condition, error) {
	e, err := compile(when, []string{varArgs, varBefore, varWarnings})
	if err == nil && !e.result.IsAssignableType(cel.BoolType) {
		err = errors.New("it is neither true nor false")
	}
	if err != nil {
		return nil, quoting(gate.CodeInvalid, "the condition is not valid", "%.600v", err)
	}
	return e, nil
}

// Call implements gate.Grantable.
func (Kind) Call(stored gate.Payload) (gate.Call, error) {
	p, err := parse(stored)
	if err == nil && p.Tool == "" {
		err = errors.New("it is a batch")
	} else if p.ByOwner {
		err = errors.New("the owner started it")
	}
	s, warnings := p.scope(), []string{}
	if p.Prepared != nil {
		warnings = p.Prepared.Warnings
	}
	s[varWarnings] = warnings
	return gate.Call{Upstream: p.Upstream, Tool: p.Tool, Fingerprint: p.Fingerprint, Satisfies: func(condition gate.Condition) error {
		e := condition.(*expression)
		switch holds, err := e.holds(s); {
		case err != nil:
			return errors.Join(errors.New("the condition cannot be evaluated"), errors.Unwrap(err))
		case len(warnings) > 0 && (!holds || !e.needsWarnings):
			return errors.New("it has a warning: " + warnings[0])
		case !holds:
			return errors.New("the condition is false")
		}
		// As for a rule, the condition must have read the keys that the server will.
		arguments, _ := decode(p.Arguments)
		return spelling{byFold(slices.Values(e.keys)), map[*jsonschema.Schema]map[string][]string{}, func() {}}.check(arguments, nil)
	}}, err
}

// Likenesses implements gate.Grantable: a prepared plan's topics, and the Repeat that each call would have if it were proposed alone.
func (Kind) Likenesses(text []byte) (all []string) {
	var p payload
	if json.Unmarshal(text, &p) != nil {
		return nil
	}
	if p.Prepared != nil {
		for _, topic := range p.Prepared.Topics {
			all = append(all, gate.Digest([]byte(topic)))
		}
		return all
	}
	for _, call := range p.calls() {
		if s, err := (request{Upstream: p.Upstream, Tool: call.Tool, Arguments: call.essentials()}).submission(); err == nil && call.Tool != "" {
			_, repeat := s.Digests(Kind{}.Traits())
			all = append(all, repeat)
		}
	}
	return all
}

// essentials returns the arguments, with only the digest of each of an action's files, since the name changes nothing.
func (p payload) essentials() jsontext.Value {
	if p.Action == nil {
		return p.Arguments
	}
	arguments := map[string]jsontext.Value{}
	for _, m := range members(p.Arguments) {
		if arguments[m.name] = m.value; m.value.Kind() == '{' {
			arguments[m.name] = argument(m.value, "digest")
		}
	}
	text, _ := json.Marshal(arguments) // Each part is valid JSON already.
	return text
}
