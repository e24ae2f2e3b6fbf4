package plan

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Preparer is an upstream of our own that draws up its plans itself, from the agent's arguments and
// a stream of input. It makes a call only if the value before still stands, and else fails with drift.
type Preparer interface {
	// Open calls a read whose input and output are streams.
	Open(ctx context.Context, tool string, arguments jsontext.Value) (Stream, error)
	// Prepare has the upstream check a call and hold its input. The caller reads the preview from the stream, and closes it.
	Prepare(ctx context.Context, id, tool string, arguments jsontext.Value, input io.Reader) (api.Preparation, Stream, error)
	// Drift refuses with CodeDrift if the value before no longer stands.
	Drift(ctx context.Context, tool string, arguments jsontext.Value) error
	// ReadBack reads the value that a call changes. One that builds on the call's effect counts as the value after.
	ReadBack(ctx context.Context, tool string, arguments jsontext.Value) (jsontext.Value, error)
	// Release deletes the inputs that are not needed.
	Release(ctx context.Context, needed func(id string) bool) error
	// CheckAccess returns what keeps the upstream from using its tools that are not denied, and changes nothing.
	CheckAccess(ctx context.Context, denied []string) error
}

// Stream is a connection to a tool.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// prepared is what a Preparer adds to a payload.
type prepared struct {
	PreviewDigest string      `json:"previewDigest"`
	PreviewFormat gate.Format `json:"previewFormat"`
	Warnings      []string    `json:"warnings"`
	Topics        []string    `json:"topics"`
	HeldBytes     int64       `json:"heldBytes"`
}

// preparedPart returns the zero value for any other plan.
func preparedPart(text []byte) prepared {
	var p struct {
		Prepared prepared `json:"prepared"`
	}
	_ = json.Unmarshal(text, &p) // Whoever needs the rest of a payload that cannot be read reports it.
	return p.Prepared
}

// Held implements gate.Holder.
func (Kind) Held(text []byte) int64 { return preparedPart(text).HeldBytes }

// Topics implements gate.Topical.
func (Kind) Topics(text []byte) []string { return preparedPart(text).Topics }

// Release implements gate.Holder.
func (k Kind) Release(ctx context.Context, needed func(id string) bool) (problems error) {
	for _, u := range k {
		if u.Preparer != nil {
			problems = errors.Join(problems, u.refused(u.Preparer.Release(ctx, needed)))
		}
	}
	return problems
}

// DraftWithInput implements gate.Holder.
func (k Kind) DraftWithInput(ctx context.Context, text []byte, input *gate.Input) (gate.Draft, error) {
	r, u, err := k.parseRequest(text)
	if err != nil {
		return gate.Draft{}, err
	}
	p := payload{Tool: r.Tool, Arguments: r.Arguments}
	if err := u.admit(ctx, &p); err != nil {
		return gate.Draft{}, err
	}
	if u.Preparer == nil {
		return gate.Draft{}, gate.Errorf(gate.CodeInvalid, "upstream %s takes no input", u.Name)
	}
	made, preview, err := u.Preparer.Prepare(ctx, input.ID, p.Tool, p.Arguments, &limitedInput{input, u.MaxInput, u})
	if err != nil {
		return gate.Draft{}, u.refused(err)
	}
	defer preview.Close()
	p.Arguments, p.Label, p.Before, p.After = made.Arguments, made.Label, made.Before, made.After
	w, s := u.write(p.Tool), p.scope()
	checks := w.check(s)
	if err := p.refusal(checks); err != nil {
		return gate.Draft{}, err
	}
	if err := w.describe(&p, s); err != nil {
		return gate.Draft{}, err
	}
	attached, err := input.Attach("preview", preview, made.PreviewBytes)
	if err != nil {
		return gate.Draft{}, err
	}
	p.Prepared = &prepared{attached.Digest, made.PreviewFormat, made.Warnings, nil, made.HeldBytes}
	for _, topic := range made.Topics {
		p.Prepared.Topics = append(p.Prepared.Topics, u.Name+" "+topic)
	}
	text, attachments, err := p.encode()
	return gate.Draft{Payload: text, Attachments: append(attachments, attached), Title: p.title(), Checks: checks, TTL: u.TTL}, err
}

type limitedInput struct {
	io.Reader
	left     int64
	upstream *Upstream
}

func (in *limitedInput) Read(into []byte) (int, error) {
	n, err := in.Reader.Read(into)
	if in.left -= int64(n); in.left < 0 {
		return 0, gate.Errorf(gate.CodeLimit, "the pack is larger than the limit of %s, which is max_pack of upstream %s; send it in parts, or leave the large files out",
			humanize.IBytes(uint64(in.upstream.MaxInput)), in.upstream.Name)
	}
	return n, err
}

// Open calls a read that is a stream.
func (u *Upstream) Open(ctx context.Context, tool string, arguments jsontext.Value) (Stream, error) {
	stream, err := u.Preparer.Open(ctx, tool, arguments)
	return stream, u.refused(err)
}

// refused passes on a Preparer's refusal, whose words may quote the input and so stay out of the log.
func (u *Upstream) refused(err error) error {
	if refusal, ok := errors.AsType[*gate.Error](err); ok {
		return &gate.Error{Code: refusal.Code, Message: refusal.Message, Logged: fmt.Sprintf("upstream %s refused the call: %s", u.Name, refusal.Code)}
	} else if err != nil {
		return u.unavailable(err)
	}
	return nil
}

func (u *Upstream) readBack(ctx context.Context, p payload) (jsontext.Value, error) {
	value, err := u.Preparer.ReadBack(ctx, p.Tool, p.Arguments)
	return value, u.refused(err)
}

func (u *Upstream) driftOfPrepared(ctx context.Context, p payload) error {
	if err := u.sameDefinition(ctx, p); err != nil {
		return err
	}
	return u.refused(u.Preparer.Drift(ctx, p.Tool, p.Arguments))
}

// executePrepared leaves the test for drift to the call itself, so that nothing can come between the two.
func (u *Upstream) executePrepared(ctx context.Context, id string, p payload, output io.Writer) gate.Outcome {
	if err := u.sameDefinition(ctx, p); err != nil {
		return notCalled(gate.Refusal(err).Code, "%v", err)
	}
	call, cancel := u.CallContext(ctx)
	defer cancel()
	reply, err := u.Server.Write(call, id, p.Tool, p.Arguments, output)
	if err != nil && gate.Refusal(err).Code == gate.CodeDrift {
		found, _ := u.readBack(ctx, p) // The message says enough without it.
		return evidence{Expected: p.Before, Found: found}.of(gate.Outcome{State: gate.Failed, Code: gate.CodeDrift, Message: "nothing was changed: " + err.Error()})
	} else if err != nil {
		return u.unanswered(context.Cause(call), err)
	}
	found, err := u.readBack(context.WithoutCancel(ctx), p)
	reply.JSON = nil // The message and the output hold all that it says.
	o := p.judge(reply, found, err)
	if o.State == gate.Failed {
		o.Message = reply.Text
	}
	return o
}

// verifyPrepared can also tell that a call had no effect, since the upstream makes all of it or none.
func (u *Upstream) verifyPrepared(ctx context.Context, p payload) error {
	if err := u.sameDefinition(ctx, p); err != nil {
		return err
	}
	switch found, err := u.readBack(ctx, p); {
	case err != nil || same(found, p.After):
		return err
	case same(found, p.Before):
		return gate.ErrNoEffect
	default:
		return fmt.Errorf("the value is %s, which is neither the one before nor the one that the plan sets", brief(found))
	}
}

// describePrepared shows the upstream's preview, which stands for the change and the arguments.
func (p payload) describePrepared(text []byte, proposal gate.Proposal, rejected *gate.Proposal, load gate.Loader) (d gate.Description, err error) {
	preview := func(of prepared) *gate.Value { return gate.Stored{Digest: of.PreviewDigest}.Whole(of.PreviewFormat) }
	for _, warning := range p.Prepared.Warnings {
		d.Sections = append(d.Sections, gate.Warning(warning))
	}
	// The gate itself tells what became of the very same request.
	if rejected != nil && rejected.Repeat != proposal.Repeat {
		earlier, err := load(rejected.Payload)
		if err != nil {
			return d, err
		}
		d.Sections = append(d.Sections, gate.Warning("This follows plan "+rejected.Fate()), gate.Section{
			Type: gate.SectionDiff, Title: "Changes since the rejected plan", Before: preview(preparedPart(earlier)), After: preview(*p.Prepared),
		})
	}
	d.Sections, d.Final = append(d.Sections, gate.Section{Type: gate.SectionText, Text: preview(*p.Prepared)}), true
	outcome, err := outcomeFields(proposal, load)
	if outcome != nil {
		d.Sections = append(d.Sections, gate.Section{Type: gate.SectionFields, Title: "Outcome", Fields: outcome})
	}
	details := gate.Section{Type: gate.SectionFields, Title: "Details", Folded: true}
	for _, m := range members(text) {
		details.Fields = append(details.Fields, gate.Field{Label: m.name, Value: proposal.Payload.At("/" + m.name)})
	}
	d.Sections = append(d.Sections, details)
	return d, err
}
