package adapter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

const (
	// A host gets a notification at least every progressInterval, and a batch of them at most every batchInterval.
	progressInterval = 2 * time.Second
	batchInterval    = 100 * time.Millisecond
	maxBatchLines    = 20
	maxLineBytes     = 1 << 10
	// maxOutputBytes keeps a plan's output small in a model's context. It can ask for the rest, in pages of pageBytes.
	maxOutputBytes = 8 << 10
	pageBytes      = 16 << 10
	cutMark        = "[earlier output omitted; get_plan with offset 0 reads it from the start]\n"
)

// progress is what the daemon reports about a proposal that is queued or has been run.
type progress struct {
	WaitingFor string `json:"waitingFor,omitempty"`
	Output     string `json:"output,omitempty"`
	NextOffset *int64 `json:"nextOffset,omitzero"`
}

// proposalResult is a proposal as a tool returns it.
type proposalResult struct {
	api.Proposal
	progress
}

// withProgress adds what p waits for, or the end of its output. If those cannot be read, p is still worth returning.
func (c *Client) withProgress(ctx context.Context, p api.Proposal) proposalResult {
	r := proposalResult{Proposal: trimCalls(p)}
	if p.Queued || slices.Contains([]gate.State{gate.Running, gate.Applied, gate.Failed, gate.Unknown, gate.Abandoned}, p.State) {
		now, _ := c.tail(ctx, p.ID, "", -maxOutputBytes-1, 0)
		r.progress = progress{WaitingFor: now.WaitingFor, Output: now.Output}
	}
	return r
}

// page returns a plan with its output from offset on, and where to go on if more is there or may come.
func (c *Client) page(ctx context.Context, id string, offset int64, wait time.Duration) (proposalResult, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+callTimeout)
	defer cancel()
	now, err := c.Progress(ctx, id, "", offset, wait)
	end := min(len(now.Output), pageBytes)
	for end < len(now.Output) && !utf8.RuneStart(now.Output[end]) {
		end--
	}
	r := proposalResult{trimCalls(now.Proposal), progress{WaitingFor: now.WaitingFor, Output: now.Output[:end]}}
	if rest := len(now.Output) - end; rest > 0 || !now.Done {
		r.NextOffset = new(now.Offset - int64(rest))
	}
	return r, err
}

// tail is Progress, but reads on to the end of the output and keeps only the last of it.
func (c *Client) tail(ctx context.Context, id string, seen gate.State, offset int64, wait time.Duration) (api.Progress, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+callTimeout)
	defer cancel()
	for output := ""; ; wait = 0 {
		now, err := c.Progress(ctx, id, seen, offset, wait)
		if err != nil {
			return now, err
		}
		// A short page means that no more output is there yet.
		last := now.Done || len(now.Output) < maxOutputBytes
		output, offset = lastBytes(output+now.Output, maxOutputBytes), now.Offset
		if last {
			now.Output = output
			return now, nil
		}
	}
}

// lastBytes returns the end of text, from the start of a line if there is one, and marks a cut.
func lastBytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text = text[len(text)-limit+len(cutMark):]
	if _, rest, _ := strings.Cut(text, "\n"); rest != "" {
		text = rest
	}
	return cutMark + strings.ToValidUTF8(text, "")
}

// lines returns the last lines of output, each made safe and short enough for a host's status line.
func lines(output string) (last []string) {
	all := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range all[max(0, len(all)-maxBatchLines):] {
		if len(line) > maxLineBytes {
			line = strings.ToValidUTF8(line[:maxLineBytes], "") + "…"
		}
		last = append(last, escape.Line(line))
	}
	return last
}

// statusLine says in one line what a proposal that has no outcome yet is doing.
func (r proposalResult) statusLine() string {
	output := lines(r.Output)
	switch {
	case r.State == gate.Pending:
		return "Waiting for the owner: " + answerCommand(r.Proposal)
	case r.Queued && r.WaitingFor != "":
		return "Approved, and waiting for " + escape.Line(r.WaitingFor)
	case r.Queued:
		return "Approved and queued"
	case len(output) > 0:
		return "Running: " + output[len(output)-1]
	}
	return fmt.Sprintf("The %s is %s", r.Kind, r.State)
}

// reportProgress sends the state and output of p to a host that asked for progress, until stop is called.
func (w waiter) reportProgress(ctx context.Context, p api.Proposal) (stop func()) {
	token := w.request.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	notify := func(message string) {
		// If the host has gone, ctx ends the wait.
		_ = w.request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
			ProgressToken: token, Progress: time.Since(w.started).Seconds(), Total: w.timeout.Seconds(), Message: message,
		})
	}
	following, cancel := context.WithCancel(ctx)
	var follower sync.WaitGroup
	follower.Go(func() { w.client.followProgress(following, p, notify) })
	return func() {
		cancel()
		follower.Wait()
	}
}

// followProgress calls notify with each new line of output, and with the state whenever there is none.
func (c *Client) followProgress(ctx context.Context, p api.Proposal, notify func(string)) {
	shown := proposalResult{Proposal: p}
	notify(shown.statusLine())
	for offset := int64(0); ; {
		pause := batchInterval
		switch now, err := c.tail(ctx, p.ID, shown.State, offset, progressInterval); {
		case ctx.Err() != nil:
			return
		case err != nil:
			pause = progressInterval // The wait itself reports an outage.
		case now.Output != "":
			shown, offset = proposalResult{now.Proposal, progress{Output: now.Output}}, now.Offset
			for _, line := range lines(now.Output) {
				notify(line)
			}
		case !now.Proposal.Waiting():
			return
		default:
			shown.Proposal, shown.WaitingFor = now.Proposal, now.WaitingFor
			notify(shown.statusLine())
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
