package plan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Resolver is an upstream of actions. It checks a call's arguments itself.
type Resolver interface {
	// Resolve returns a call's command lines, and runs nothing.
	Resolve(ctx context.Context, tool string, arguments jsontext.Value) (api.Commands, error)
}

// Action is what the daemon knows of an action.
type Action struct {
	// Digest changes whenever the action's table does.
	Digest string
	// Files names, in order, the arguments that are an api.File.
	Files []string
}

// action is what an action adds to a payload.
type action struct {
	Run           []string `json:"run"`
	Preview       []string `json:"preview,omitempty"`
	PreviewDigest string   `json:"previewDigest,omitempty"`
	Check         []string `json:"check,omitempty"`
	Inputs        []string `json:"inputs,omitempty"`

	// previewed is the preview's output, in a draft.
	previewed string
}

func (p payload) hasCheck() bool { return p.Action != nil && len(p.Action.Check) > 0 }

// resolve has the upstream check p's arguments, and gives p its command lines.
func (u *Upstream) resolve(ctx context.Context, p *payload) error {
	c, err := u.Resolver.Resolve(ctx, p.Tool, p.Arguments)
	p.Arguments, p.Label, p.Action = c.Arguments, u.Name+": "+c.Summary, &action{Run: c.Run, Preview: c.Preview, Check: c.Check, Inputs: c.Inputs}
	return u.refused(err)
}

// fileArgument returns the zero value for an argument that is not a file.
func fileArgument(arguments jsontext.Value, name string) (f api.File) {
	_ = json.Unmarshal(argument(arguments, name), &f)
	return f
}

func (u *Upstream) files(tool string, arguments jsontext.Value) (files []api.File) {
	for _, name := range u.Actions[tool].Files {
		files = append(files, fileArgument(arguments, name))
	}
	return files
}

// openFiles returns the Files of a call. The upstream refuses an argument that should be a file and is not.
func (u *Upstream) openFiles(tool string, arguments jsontext.Value, open gate.Opener) (io.Reader, error) {
	var contents []io.Reader
	for _, f := range u.files(tool, arguments) {
		if f.Digest == "" {
			continue
		}
		content, err := open(f.Digest)
		if err != nil {
			return nil, err
		} else if content.Size() != f.Size {
			return nil, gate.Errorf(gate.CodeInvalid, "the upload %.64q has %d bytes, not %d", f.Digest, content.Size(), f.Size)
		}
		contents = append(contents, content)
	}
	if contents == nil {
		return nil, nil
	}
	return io.MultiReader(contents...), nil
}

// query makes a call that needs no approval: a read if step is empty, and else that step of an action.
func (u *Upstream) query(ctx context.Context, tool string, arguments jsontext.Value, step api.Step, open gate.Opener) (Reply, error) {
	files, err := u.openFiles(tool, arguments, open)
	if err != nil {
		return Reply{}, err
	}
	reply, err := u.Server.Read(ctx, Call{Tool: tool, Arguments: arguments, Step: step, Files: files})
	if err != nil && step != "" {
		err = fmt.Errorf("the %s did not finish: %w", step, err)
	}
	return reply, u.refused(err)
}

// preview runs an action's preview, if it has one, and returns the attachments that p then names.
func (u *Upstream) preview(ctx context.Context, p payload, own gate.Own) (attachments []gate.NewAttachment, err error) {
	for i, f := range u.files(p.Tool, p.Arguments) {
		attachments = append(attachments, gate.NewAttachment{Name: p.attachmentName(api.InputPath(u.Actions[p.Tool].Files[i])), Digest: f.Digest})
	}
	if _, err := u.openFiles(p.Tool, p.Arguments, own.Upload); err != nil || p.Action == nil || len(p.Action.Preview) == 0 {
		return attachments, err
	}
	// An agent's preview runs with the secrets and with no approval, as its reads do.
	if own.NoteRead != nil {
		if err := own.NoteRead(u.Name, p.Tool+" (preview)", p.Arguments); err != nil {
			return nil, err
		}
	}
	reply, err := u.query(ctx, p.Tool, p.Arguments, api.StepPreview, own.Upload)
	if err != nil {
		return nil, err
	} else if reply.IsError {
		return nil, quoting(gate.CodeInvalid, fmt.Sprintf("the preview of %s failed with exit status %d, so no plan was made", p.Tool, reply.Exit.Status), "%s", ending(reply.Text, 2000))
	}
	output := []byte(reply.Text)
	p.Action.PreviewDigest, p.Action.previewed = gate.Digest(output), reply.Text
	return append(attachments, gate.NewAttachment{Name: p.attachmentName("preview"), Content: output}), nil
}

// ending returns the last bytes of an output, and marks a cut.
func ending(output string, limit int) string {
	if output = strings.TrimRight(output, "\n"); len(output) > limit {
		return "[earlier output omitted] " + strings.ToValidUTF8(output[len(output)-limit:], "")
	} else if output == "" {
		return "(no output)"
	}
	return output
}

// judgeExit is the outcome of an action whose program has ended by itself.
func (u *Upstream) judgeExit(ctx context.Context, p payload, status int, open gate.Opener) gate.Outcome {
	e := evidence{ExitStatus: &status}
	if status != 0 {
		return e.of(gate.Outcome{State: gate.Failed, Code: CodeUpstreamError, Message: fmt.Sprint("the program ended with exit status ", status)})
	}
	o := gate.Outcome{State: gate.Applied}
	switch err := u.verifyAction(ctx, p, open); {
	case err == nil:
		o.Verified = true
	case errors.Is(err, gate.ErrNoReadBack):
		o.Message = "the program succeeded, and the action has no check"
	default:
		// A check that could not run has not failed.
		if o.Message = "the program succeeded, but " + err.Error(); gate.Refusal(err).Code != gate.CodeUnavailable {
			o.Code = gate.CodeChecksFailed
		}
	}
	return e.of(o)
}

// verifyAction returns nil if the action's check passes, and any value that its write table names reads back.
func (u *Upstream) verifyAction(ctx context.Context, p payload, open gate.Opener) error {
	if !p.hasCheck() {
		return u.verifyAfter(ctx, p)
	}
	switch reply, err := u.query(ctx, p.Tool, p.Arguments, api.StepCheck, open); {
	case err != nil:
		return err
	case reply.IsError:
		return quoting(gate.CodeChecksFailed, fmt.Sprint("its check failed with exit status ", reply.Exit.Status), "%s", ending(reply.Text, 600))
	case p.After != nil:
		return u.verifyAfter(ctx, p)
	}
	return nil
}
