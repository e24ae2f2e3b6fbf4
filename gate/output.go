package gate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	// outputName is the name of the attachment that holds a call's output.
	outputName = "output"
	// maxOutputBytes is how much of one call's output is kept.
	maxOutputBytes = 16 << 20
	// outputPage is the most output in one Progress.
	outputPage = 64 << 10
)

// output takes what a running call reports. It goes to a file, which a crash leaves behind, and
// becomes an attachment with the outcome. It never fails, since the call must go on regardless.
type output struct {
	gate *Gate
	id   string

	mu   sync.Mutex
	size int
}

func (o *output) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.size <= maxOutputBytes {
		kept := bytes.ToValidUTF8(text, []byte("\uFFFD"))
		if o.size += len(kept); o.size > maxOutputBytes {
			kept = fmt.Appendf(nil, "(The output is longer than %d MiB, and the rest was not kept.)\n", maxOutputBytes>>20)
		}
		if err := o.gate.store.AppendOutput(o.id, kept); err != nil {
			o.gate.log.Error("cannot keep the output of a call", "proposal", o.id, "error", err)
			o.size = maxOutputBytes + 1
		}
		o.gate.notifier.notify(progressTopic(o.id))
	}
	return len(text), nil
}

// stageOutput copies a call's output, if it wrote any, into the store.
func (g *Gate) stageOutput(id string) (Staged, error) {
	file, err := g.store.OpenOutput(id)
	if errors.Is(err, ErrAbsent) {
		return Staged{}, nil
	} else if err != nil {
		return Staged{}, err
	}
	defer file.Close()
	return g.store.Stage(file)
}

// Progress is a proposal with part of its output.
type Progress struct {
	View
	// WaitingFor says what a queued proposal waits for.
	WaitingFor string
	Output     []byte
	// Offset is where Output ends.
	Offset int64
	// Done is whether nothing more is to come.
	Done bool
}

// progress waits until there is output from offset on, or the proposal is not in the state seen, or it
// waits for something else, or ctx ends. The result gives the Progress; see Proposer.Wait for why.
func (g *Gate) progress(ctx context.Context, id string, read func(string) (Proposal, error), seen State, offset int64) func() (Progress, error) {
	waitingFor := g.waitingFor(id)
	g.poll(ctx, id, progressTopic(id), func() bool {
		p, err := read(id)
		if err != nil || p.State != cmp.Or(seen, p.State) || !g.waiting(p) || g.waitingFor(id) != waitingFor {
			return true
		}
		seen = p.State
		more, _, err := g.readOutput(p, offset, 1)
		return err != nil || len(more) > 0
	})
	return func() (now Progress, err error) {
		// The state is read first: whatever the call wrote before its outcome is then there to be read.
		p, err := read(id)
		if err == nil {
			now.Output, now.Offset, err = g.readOutput(p, offset, outputPage)
		}
		if now.Done = !g.waiting(p) && len(now.Output) < outputPage; len(now.Output) == outputPage {
			now.Output = wholeCharacters(now.Output)
		}
		now.WaitingFor, now.Offset = g.waitingFor(id), now.Offset+int64(len(now.Output))
		now.View, err = g.view(p, err)
		return now, err
	}
}

// readOutput returns part of p's output, and where that starts. A negative offset counts from the end.
func (g *Gate) readOutput(p Proposal, offset, limit int64) (text []byte, start int64, err error) {
	file, err := g.store.OpenOutput(p.ID)
	var output io.ReadSeeker = file
	if err == nil {
		defer file.Close()
	} else if errors.Is(err, ErrAbsent) {
		output, err = g.storedOutput(p)
	}
	if err != nil {
		return nil, 0, err
	}
	if offset < 0 {
		size, _ := output.Seek(0, io.SeekEnd)
		offset = max(0, size+offset)
	}
	if _, err := output.Seek(offset, io.SeekStart); err != nil {
		return nil, 0, Errorf(CodeInvalid, "the output has no offset %d", offset)
	}
	text, err = io.ReadAll(io.LimitReader(output, limit))
	return text, offset, err
}

func (g *Gate) storedOutput(p Proposal) (io.ReadSeeker, error) {
	// Only a queued effect has output. Another kind's attachment may have that name by an agent's choice.
	if _, queued := g.policy.Load().Kinds[p.Kind].(QueuedEffect); !queued || p.Redacted || p.Expirable {
		return strings.NewReader(""), nil
	}
	attachments, err := g.store.Attachments(p.ID)
	if i := slices.IndexFunc(attachments, func(a Attachment) bool { return a.Name == outputName }); i >= 0 {
		return g.store.OpenAttachment(attachments[i].Digest)
	}
	return strings.NewReader(""), err
}

// wholeCharacters drops a character that the end of a page has cut in two.
func wholeCharacters(text []byte) []byte {
	for i := len(text) - 1; i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}
