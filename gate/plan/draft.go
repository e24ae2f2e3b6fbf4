package plan

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// maxValueBytes bounds the value before and the value after.
const maxValueBytes = 1 << 20

// admit checks p's tool and arguments against what the upstream offers now, and gives p its fingerprint.
// A fingerprint that p has already must still hold, so that an edit cannot move a call elsewhere.
func (u *Upstream) admit(ctx context.Context, p *payload) error {
	tools, err := u.Server.Tools(ctx, true)
	if err != nil {
		return u.unavailable(err)
	}
	if err := u.plannable(tools, p.Tool); err != nil {
		return err
	}
	if u.Resolver != nil {
		err = u.resolve(ctx, p)
	} else {
		err = tools[p.Tool].Schema.check(p.Arguments, u.write(p.Tool).ruleKeys())
	}
	if err != nil {
		return err
	}
	if bytes.Contains(p.Arguments, []byte(api.SecretMask)) {
		return gate.Errorf(gate.CodeInvalid, "the arguments hold %s, which stands for a secret of the upstream's and would overwrite it; leave that value out", api.SecretMask)
	}
	now := u.fingerprint(tools, p.Tool)
	if p.Fingerprint != "" && p.Fingerprint != now {
		return gate.Errorf(gate.CodeDrift, "upstream %s or its tool %s is defined differently since this was proposed; reject the plan, and have it proposed anew", u.Name, p.Tool)
	}
	p.Upstream, p.Fingerprint = u.Name, now
	return nil
}

// drafted is a payload that is not encoded yet, with its checks and the attachments of its actions.
type drafted struct {
	payload
	checks gate.Checks
	inputs []gate.NewAttachment
}

// draft completes p, which has a tool and arguments or calls that do, from what the upstream says now.
func (u *Upstream) draft(ctx context.Context, p payload, own gate.Own) (gate.Draft, error) {
	if p.Calls != nil {
		return u.finish(u.draftBatch(ctx, p, own))
	}
	return u.finish(u.draftCall(ctx, p, own))
}

// finish encodes d. It passes an error through.
func (u *Upstream) finish(d drafted, err error) (gate.Draft, error) {
	if err != nil {
		return gate.Draft{}, err
	}
	text, attachments, err := d.encode()
	return gate.Draft{
		Payload: text, Attachments: append(attachments, d.inputs...), Title: d.title(), Checks: d.checks, TTL: u.TTL,
		Unrepeatable: d.Action != nil && d.Action.PreviewDigest != "",
	}, err
}

func (u *Upstream) draftCall(ctx context.Context, p payload, own gate.Own) (_ drafted, err error) {
	if err := u.admit(ctx, &p); err != nil {
		return drafted{}, err
	}
	var s scope
	if s, p.Before, err = u.read(ctx, p); err != nil {
		return drafted{}, err
	}
	w := u.write(p.Tool)
	checks := w.check(s)
	if checks.OK() {
		if err := w.describe(&p, s); err != nil {
			return drafted{}, err
		}
	}
	if p.After != nil && same(p.Before, p.After) {
		checks = append(checks, gate.Check{Name: "change", Message: "nothing to do: that is the present value"})
	}
	if err := p.refusal(checks); err != nil {
		return drafted{}, err
	}
	inputs, err := u.preview(ctx, p, own)
	return drafted{p, checks, inputs}, err
}

// describe gives p its label and its value after.
func (w *Write) describe(p *payload, s scope) (err error) {
	if w.after != nil {
		if p.After, err = w.after.json(s); err != nil {
			return unevaluated(err)
		}
		if len(p.After) > maxValueBytes {
			return gate.Errorf(gate.CodeLimit, "the new value has more than %d bytes", maxValueBytes)
		}
	}
	// A text that is one of the arguments takes that argument's spelling, so that a review can show it once.
	if argument := findArgument(p.Arguments, p.After, 2); argument != nil {
		p.After = argument
	}
	if w.label != nil {
		label, err := w.label.json(s)
		if err != nil {
			return unevaluated(err)
		}
		if json.Unmarshal(label, &p.Label) != nil {
			p.Label = string(label)
		}
	}
	return nil
}

// findArgument returns the member of object, at most depth levels down, that is the same long text as want.
func findArgument(object, want jsontext.Value, depth int) jsontext.Value {
	if depth == 0 || len(want) <= longestInline || want.Kind() != '"' || object.Kind() != '{' {
		return nil
	}
	for _, m := range members(object) {
		// An escape is at most six times as long as its character.
		if 6*len(m.value) >= len(want) && same(m.value, want) {
			return m.value
		}
		if found := findArgument(m.value, want, depth-1); found != nil {
			return found
		}
	}
	return nil
}

// fingerprint covers where a call goes, how its value is read, and the definitions of the tools
// for both. The rules are left out: they are tested again anyway, and say more when they refuse.
func (u *Upstream) fingerprint(tools map[string]Tool, tool string) string {
	w := u.write(tool)
	parts := []string{cmp.Or(u.Actions[tool].Digest, u.Address), tools[tool].Definition, w.After}
	if b := w.Before; b != nil {
		parts = append(parts, b.Args, b.Value, b.Absent, tools[b.Tool].Definition+u.Actions[b.Tool].Digest)
	}
	return gate.Digest(fmt.Appendf(nil, "%q", parts))
}

// read returns the value that p's call would change, as it is now, and the scope for p's
// expressions. The value is nil if the recipe does not say how to read it.
func (u *Upstream) read(ctx context.Context, p payload) (scope, jsontext.Value, error) {
	s, b := p.scope(), u.write(p.Tool).Before
	if b == nil {
		return s, nil, nil
	}
	arguments, err := b.arguments(s)
	if err != nil {
		return s, nil, unevaluated(err)
	}
	reply, err := u.Server.Read(ctx, Call{Tool: b.Tool, Arguments: arguments})
	if err != nil {
		return s, nil, u.refused(err)
	}
	value, err := b.take(reply, s)
	if err != nil {
		return s, nil, err
	}
	if len(value) > maxValueBytes {
		return s, nil, gate.Errorf(gate.CodeLimit, "the present value has more than %d bytes", maxValueBytes)
	}
	s.set(varBefore, value)
	return s, value, nil
}

func (b *Before) arguments(s scope) (jsontext.Value, error) {
	if b.args == nil {
		return jsontext.Value("{}"), nil
	}
	return b.args.json(s)
}

// take returns the value in a reply, and adds the reply to s.
func (b *Before) take(reply Reply, s scope) (value jsontext.Value, err error) {
	if reply.IsError {
		s[varError], s[varResult] = reply.Text, nil
		if b.absent != nil {
			// An expression that cannot be evaluated counts as false.
			if absent, _ := b.absent.holds(s); absent {
				return jsontext.Value("null"), nil
			}
		}
		return nil, quoting(gate.CodeInvalid, "cannot read the present value with "+b.Tool, "the upstream says %s", reply.quoted(500))
	}
	if value = reply.Structured; value == nil {
		if value, err = jsontext.AppendQuote(nil, reply.Text); err != nil {
			return nil, err
		}
	}
	if s.set(varResult, value); b.value == nil {
		return value, nil
	}
	if value, err = b.value.json(s); err != nil {
		return nil, unevaluated(err)
	}
	return value, nil
}
