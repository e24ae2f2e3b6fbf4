package plan

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// request is what an agent asks for: a call, a batch of calls, or the undoing of a plan.
type request struct {
	Upstream  string         `json:"upstream"`
	Tool      string         `json:"tool,omitempty"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Undo      string         `json:"undo,omitempty"`
	Calls     []request      `json:"calls,omitempty"`
}

func (k Kind) parseRequest(text []byte, agent int64) (r request, u *Upstream, err error) {
	if err = json.Unmarshal(text, &r); err == nil {
		u, err = k.Find(r.Upstream, agent)
	}
	return r, u, err
}

func (r request) submission() (s gate.Submission, err error) {
	s.Kind = api.KindPlan
	if s.Request, err = json.Marshal(r, exactly); err != nil || r.Arguments == nil {
		return s, err
	}
	if r.Arguments, err = canonical(r.Arguments); err != nil {
		return s, err
	}
	s.Canonical, err = json.Marshal(r)
	return s, err
}

// Call returns the submission for a call of the upstream's tool. It takes the agent's note out of the arguments.
func (u *Upstream) Call(ctx context.Context, tool string, arguments jsontext.Value) (gate.Submission, error) {
	if err := CheckJSON(arguments); err != nil {
		return gate.Submission{}, err
	}
	var note string
	if rest, value := without(arguments, api.NoteArgument); value != nil && !u.takesNote(ctx, tool) {
		if arguments = rest; json.Unmarshal(value, &note) != nil {
			return gate.Submission{}, gate.Errorf(gate.CodeInvalid, "%q must be a string", api.NoteArgument)
		}
	}
	s, err := request{Upstream: u.Name, Tool: tool, Arguments: arguments}.submission()
	if s.Note = note; u.Preparer != nil {
		s.Input = http.NoBody
	}
	if u.Resolver != nil && err == nil {
		// A default that is left out, or a file under another path, makes no other call.
		commands, err := u.Resolver.Resolve(ctx, tool, arguments)
		s.Canonical = fmt.Appendf(nil, "%s %s %s", u.Name, tool, commands.Identity)
		return s, u.refused(err)
	}
	return s, err
}

// takesNote reports whether the tool has an argument of its own with the note's name.
func (u *Upstream) takesNote(ctx context.Context, tool string) bool {
	tools, _ := u.Server.Tools(ctx, false) // If the upstream is down, the draft says so.
	schema := tools[tool].Schema
	return schema != nil && schema.compiled.Properties[api.NoteArgument] != nil
}

// Undo returns the submission to undo a plan.
func (u *Upstream) Undo(id string) (gate.Submission, error) {
	return request{Upstream: u.Name, Undo: id}.submission()
}

// RepeatOf returns the gate.Proposal.Repeat of a stored plan, from its payload as the agent sent it.
func RepeatOf(original []byte) (string, error) {
	var p payload
	if err := json.Unmarshal(original, &p); err != nil {
		return "", err
	}
	r := request{Upstream: p.Upstream, Tool: p.Tool, Arguments: p.Arguments}
	if p.Undoes != "" {
		r = request{Upstream: p.Upstream, Undo: p.Undoes}
	}
	s, err := r.submission()
	_, repeat := s.Digests(Kind{}.Traits())
	return repeat, err
}
