package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Limits on all the calls of a batch together.
const (
	// maxBatchBytes bounds what a review shows: the values before and after, the previews and the files.
	maxBatchBytes = 8 << 20
	// maxBatchInputs bounds its files and previews, each of which takes an event in the log.
	maxBatchInputs = 3 * api.MaxCalls
)

// Batch returns the submission for a batch, whose calls give their tools' offered names.
func (u *Upstream) Batch(ctx context.Context, batch api.Batch) (gate.Submission, error) {
	if u.Preparer != nil {
		return gate.Submission{}, gate.Errorf(gate.CodeInvalid, "upstream %s takes no batch; one push can hold several refs", u.Name)
	}
	r, meanings, notes := request{Upstream: u.Name}, []string(nil), []string{batch.Note}
	for i, call := range batch.Calls {
		var one request
		s, err := u.batchCall(ctx, call)
		if err == nil {
			err = json.Unmarshal(s.Request, &one)
		}
		if err != nil {
			return s, payload{number: i + 1}.named(err)
		}
		if r.Calls, meanings = append(r.Calls, one), append(meanings, gate.Digest(s.Canonical)); s.Note != "" && !slices.Contains(notes, s.Note) {
			notes = append(notes, s.Note)
		}
	}
	s, err := r.submission()
	s.Canonical, s.Note = fmt.Append(nil, meanings), strings.TrimSpace(strings.Join(notes, "\n"))
	return s, err
}

func (u *Upstream) batchCall(ctx context.Context, call api.BatchCall) (gate.Submission, error) {
	if reserved(call.Tool) {
		return gate.Submission{}, gate.Errorf(gate.CodeInvalid, "%s is one of the gate's own tools, which a batch cannot hold", call.Tool)
	}
	tool, err := u.Lookup(ctx, call.Tool)
	if err != nil {
		return gate.Submission{}, err
	} else if u.Mode(tool) == ModeRead {
		return gate.Submission{}, gate.Errorf(gate.CodeInvalid, "%s is a read, which needs no approval; call it by itself", tool)
	}
	if call.Arguments == nil || call.Arguments.Kind() == 'n' {
		call.Arguments = jsontext.Value("{}")
	}
	return u.Call(ctx, tool, call.Arguments)
}

// batchDraft is a batch while its calls are added.
type batchDraft struct {
	drafted
	upstream *Upstream
	// targets holds the number of the call that changes each value.
	targets             map[string]int
	shownBytes, inFiles int64
}

func (u *Upstream) newBatch(ctx context.Context, p payload) (*batchDraft, error) {
	p.Upstream, p.Calls = u.Name, nil
	listed, err := u.listedOnce(ctx)
	return &batchDraft{drafted: drafted{payload: p}, upstream: listed, targets: map[string]int{}}, err
}

func (u *Upstream) draftBatch(ctx context.Context, p payload, own gate.Own) (drafted, error) {
	b, err := u.newBatch(ctx, p)
	for i := 0; err == nil && i < len(p.Calls); i++ {
		var call drafted
		p.Calls[i].number = i + 1
		if call, err = b.upstream.draftCall(ctx, p.Calls[i], own); err != nil {
			return drafted{}, p.Calls[i].named(err)
		}
		err = b.add(call)
	}
	return b.finish(), err
}

// add refuses a second call on one value. The review would show a value before that is gone by the
// call's turn; and if the calls were chained instead, many small steps would get past a rule on one step.
func (b *batchDraft) add(call drafted) error {
	if target := b.upstream.target(call.payload); b.targets[target] != 0 {
		return call.named(gate.Errorf(gate.CodeInvalid, "it changes the same value as call %d; make them one call, or propose it once the batch has applied", b.targets[target]))
	} else if target != "" {
		b.targets[target] = call.number
	}
	b.Calls, b.inputs = append(b.Calls, call.payload), append(b.inputs, call.inputs...)
	if b.shownBytes += int64(len(call.Before) + len(call.After)); call.Action != nil {
		b.shownBytes += int64(len(call.Action.previewed))
	}
	for _, f := range b.upstream.files(call.Tool, call.Arguments) {
		if b.inFiles += f.Size; f.Size <= maxShownBytes {
			b.shownBytes += f.Size
		}
	}
	if b.shownBytes > maxBatchBytes || b.inFiles > api.MaxFileBytes || len(b.inputs) > maxBatchInputs {
		return call.named(gate.Errorf(gate.CodeLimit, "with it the batch has more than %d MiB for the owner to read, %d MiB of files, or %d files and previews; split it",
			maxBatchBytes>>20, api.MaxFileBytes>>20, maxBatchInputs))
	}
	return nil
}

func (b *batchDraft) finish() drafted {
	b.checks = b.upstream.checkBatch(b.payload)
	return b.drafted
}

// target names the value that a drafted call changes, by how it is read. It is empty if that is not known.
func (u *Upstream) target(p payload) string {
	b := u.write(p.Tool).Before
	if b == nil {
		return ""
	}
	arguments, _ := b.arguments(p.scope()) // The draft has evaluated them.
	parts := []jsontext.Value{arguments}
	if b.value != nil {
		for _, key := range b.value.keys {
			parts = append(parts, argument(p.Arguments, key))
		}
	}
	for i := range parts {
		parts[i], _ = canonical(parts[i]) // An argument that is absent stays so.
	}
	return fmt.Sprintf("%q %q %q", b.Tool, b.Value, parts)
}

// checkBatch lists each rule that a call fails, and once each rule that is met.
func (u *Upstream) checkBatch(p payload) (all gate.Checks) {
	for _, call := range p.Calls {
		for _, c := range u.check(call) {
			if c.Name = call.Tool + " " + c.Name; !c.OK {
				c.Message = fmt.Sprintf("call %d: %s", call.number, c.Message)
			}
			if !slices.Contains(all, c) {
				all = append(all, c)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(c gate.Check) bool {
		return c.OK && slices.ContainsFunc(all, func(other gate.Check) bool { return other.Name == c.Name && !other.OK })
	})
}

// driftOfBatch prefers a call that has drifted to one that cannot be checked.
func (u *Upstream) driftOfBatch(ctx context.Context, p payload) (unchecked error) {
	u, err := u.listedOnce(ctx)
	if err != nil {
		return err
	}
	for _, call := range p.Calls {
		err := call.named(u.drift(ctx, call))
		if err != nil && gate.Refusal(err).Code != gate.CodeInvalid {
			return err
		}
		unchecked = cmp.Or(unchecked, err)
	}
	return unchecked
}

// listedOnce returns u with its tools as they are now, so that a pass over a batch asks for them only once.
func (u *Upstream) listedOnce(ctx context.Context) (*Upstream, error) {
	tools, err := u.Server.Tools(ctx, true)
	if err != nil {
		return u, u.unavailable(err)
	}
	listed := *u
	listed.Server = listedServer{u.Server, tools}
	return &listed, nil
}

type listedServer struct {
	Server
	tools map[string]Tool
}

func (s listedServer) Tools(context.Context, bool) (map[string]Tool, error) { return s.tools, nil }

func (p payload) batchTitle() string {
	var tools []string
	for _, call := range p.Calls {
		if !slices.Contains(tools, call.Tool) {
			tools = append(tools, call.Tool)
		}
	}
	return fmt.Sprintf("%s: batch of %d (%s)", p.Upstream, len(p.Calls), strings.Join(tools, ", "))
}

// batchDiff is what the agent is shown of a drafted batch. Each call gets a share of the room that one preview has.
func (p payload) batchDiff() string {
	var all strings.Builder
	room := max(maxPreviewBytes/len(p.Calls), 160)
	for _, call := range p.Calls {
		text := call.label()
		if call.After != nil {
			text = strings.TrimSuffix(call.diff(), "\n")
		}
		if len(text) > room {
			text = strings.ToValidUTF8(text[:room], "") + " [the rest is omitted here; the owner sees all of it]"
		}
		if call.Action != nil && call.Action.PreviewDigest != "" {
			text += "\npreview: " + ending(call.Action.previewed, room)
		}
		fmt.Fprintf(&all, "call %d: %s\n", call.number, text)
	}
	return all.String()
}
