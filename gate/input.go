package gate

import (
	"context"
	"errors"
	"io"
	"time"
)

// Holder is implemented by a kind whose proposals can come with an input that is too large for the
// store. The destination holds the input under the proposal's ID, until the proposal is closed.
type Holder interface {
	// DraftWithInput is Draft for a Submission that has an Input.
	DraftWithInput(ctx context.Context, request []byte, input *Input) (Draft, error)
	// Held returns how many bytes are held for a payload. They count toward the agent's quota.
	Held(payload []byte) int64
	// Release deletes whatever is held and is not needed.
	Release(ctx context.Context, needed func(id string) bool) error
}

// Input reads a submission's input, and fails once that passes the agent's quota.
type Input struct {
	// ID is that of the proposal, should there be one.
	ID string

	source   io.Reader
	proposer *Proposer
	used     Usage
	read     int64
}

func (in *Input) Read(into []byte) (int, error) {
	n, err := in.source.Read(into)
	in.read += int64(n)
	agent := in.proposer.agent
	if err := in.proposer.gate.checkQuota(agent.Name, in.used, agent.uploading.Add(int64(n))); err != nil {
		return 0, err
	}
	return n, err
}

// Attach takes in content for the draft, and returns it with its Digest set. It streams a large one to the store.
func (in *Input) Attach(name string, content io.Reader, size int64) (NewAttachment, error) {
	const small = 256 << 10
	if size > small {
		stored, err := in.proposer.Upload(content, size)
		if err == nil && stored.Size != size {
			err = io.ErrUnexpectedEOF
		}
		return NewAttachment{Name: name, Digest: stored.Digest}, err
	}
	whole := make([]byte, size)
	_, err := io.ReadFull(content, whole)
	return NewAttachment{Name: name, Content: whole, Digest: Digest(whole)}, err
}

// draft drafts the proposal id. What is held for it is kept until done is called, and after that if it was created.
func (a *Proposer) draft(ctx context.Context, kind Kind, id string, s Submission) (_ Draft, done func(), err error) {
	if s.Input == nil {
		draft, err := kind.Draft(ctx, s.Request, Own{a.agent.ID, a.lookup, a.OpenUpload, a.NoteRead, s.Spend})
		return draft, func() {}, err
	}
	g, in := a.gate, &Input{ID: id, source: s.Input, proposer: a}
	g.drafting.Store(id, nil)
	done = func() {
		a.agent.uploading.Add(-in.read)
		g.drafting.Delete(id)
		g.wakeReleaser()
	}
	if in.used, err = g.store.Usage(a.agent.ID); err != nil {
		return Draft{}, done, err
	}
	draft, err := kind.(Holder).DraftWithInput(ctx, s.Request, in)
	return draft, done, err
}

// uncharge returns the charge of a proposal that is closing, less what its destination holds, which is now released.
func (c *change) uncharge(p Proposal) int64 {
	holder, holds := c.gate.policy.Load().Kinds[p.Kind].(Holder)
	if holds {
		c.AfterCommit(c.gate.wakeReleaser)
	}
	if !holds || p.Charge == 0 {
		return p.Charge
	}
	payload, _ := c.EventBytes(p.Payload.Event) // A payload that cannot be read keeps its charge.
	return p.Charge - holder.Held(payload)
}

func (g *Gate) wakeReleaser() {
	select {
	case g.releaseDue <- struct{}{}:
	default:
	}
}

// release has the destinations delete the inputs of closed proposals. It also runs at a start, which
// catches whatever a crash or a restore left behind.
func (g *Gate) release() {
	for failing := false; ; {
		var err error
		for _, kind := range g.policy.Load().Kinds {
			if holder, ok := kind.(Holder); ok {
				err = errors.Join(err, holder.Release(g.open, g.needed))
			}
		}
		if err != nil && !failing && g.open.Err() == nil {
			g.log.Error("cannot delete the input of closed proposals, and will keep trying", "error", err)
		}
		var retry <-chan time.Time
		if failing = err != nil; failing {
			retry = time.After(time.Minute)
		}
		select {
		case <-retry:
		case <-g.releaseDue:
		case <-g.open.Done():
			return
		}
	}
}

// needed looks among the drafts first, since a draft leaves them only after it is stored.
func (g *Gate) needed(id string) bool {
	if _, drafting := g.drafting.Load(id); drafting {
		return true
	}
	p, err := g.store.Proposal(id)
	return !errors.Is(err, ErrAbsent) && (err != nil || !p.Closed())
}
