package adapter

import (
	"cmp"
	"context"
	"crypto/rand"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

const (
	formKey = "checkpoint"
	// maxOpenForms bounds the forms that hosts never send back. The oldest is forgotten first.
	maxOpenForms = 256
)

// forms asks through MCP elicitation, and accepts each form's answer once.
type forms struct {
	client *Client
	mu     sync.Mutex
	open   []openForm
}

// openForm ties a requestState to its checkpoint, whose payload cannot change while it is pending.
// The asker's call counts as in progress until the form comes back.
type openForm struct {
	state, id string
	asker     *asker
}

func hasForms(host *mcp.ClientCapabilities) bool {
	return host != nil && host.Elicitation != nil && (host.Elicitation.Form != nil || host.Elicitation.URL == nil)
}

// answersForm reports whether a call claims to answer a form. The SDK does not check the claim.
func answersForm(request *mcp.CallToolRequest) bool {
	return request.Params.RequestState != "" || len(request.Params.InputResponses) > 0
}

// ask shows the form for p, which is pending.
func (f *forms) ask(ctx context.Context, w waiter, p api.Proposal) (*mcp.CallToolResult, error) {
	form := newForm(p, w.asker.request.Title, w.request.ProtocolVersion())
	if w.request.ProtocolVersion() < statelessVersion {
		w.timeout = cmp.Or(w.timeout, defaultWaitSeconds*time.Second)
		return f.finish(ctx, w, p, f.elicit(ctx, w, form, p))
	}
	sent := openForm{state: rand.Text(), id: p.ID, asker: w.asker}
	f.client.askers.update(w.asker, func() { w.asker.calls++ })
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open = append(f.open[max(0, len(f.open)+1-maxOpenForms):], sent)
	return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{formKey: form}, RequestState: sent.state}, nil
}

// elicit shows a form during the call, as older protocols do, and cancels it when aactl answers first or
// the wait ends. The SDK's own support for older protocols does neither, and makes a bad reply a protocol error.
func (f *forms) elicit(ctx context.Context, w waiter, form *mcp.ElicitParams, p api.Proposal) *mcp.ElicitResult {
	defer w.reportProgress(ctx, p)()
	open, cancel := context.WithDeadline(ctx, w.deadline())
	defer cancel()
	go func() {
		if now, err := f.client.await(open, p, w.deadline()); err == nil && !now.Waiting() {
			cancel()
		}
	}()
	reply, _ := w.request.Session.Elicit(open, form) // A form that fails has given no answer.
	return reply
}

// take returns the form that a call answers, if it is open and was sent for the same request.
func (f *forms) take(request *mcp.CallToolRequest, checkpoint api.CheckpointRequest) (openForm, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.IndexFunc(f.open, func(o openForm) bool { return o.state == request.Params.RequestState })
	if i < 0 {
		return openForm{}, false
	}
	sent := f.open[i]
	f.open = slices.Delete(f.open, i, i+1)
	return sent, reflect.DeepEqual(sent.asker.request, checkpoint)
}

// resume handles a form that came back. It must not propose, because that would ask again if aactl has approved meanwhile.
func (f *forms) resume(ctx context.Context, w waiter, id string) (*mcp.CallToolResult, error) {
	reply, _ := w.request.Params.InputResponses[formKey].(*mcp.ElicitResult)
	p, err := f.client.poll(ctx, id, 0)
	if err != nil {
		return nil, err
	}
	return f.finish(ctx, w, p, reply)
}

// finish returns the result of a form that has closed, or a new form if the yes went to another asker.
func (f *forms) finish(ctx context.Context, w waiter, shown api.Proposal, reply *mcp.ElicitResult) (*mcp.CallToolResult, error) {
	p, err := f.client.claim(ctx, w.asker, f.applyReply(ctx, shown, reply))
	switch {
	case err != nil:
		return nil, err
	case p.ID != shown.ID && p.State == gate.Pending:
		return f.ask(ctx, w, p)
	}
	return toolResult(p), nil
}

// applyReply records the answer in a reply, if there is one, and returns the checkpoint as it then stands.
func (f *forms) applyReply(ctx context.Context, shown api.Proposal, reply *mcp.ElicitResult) api.Proposal {
	given, ok := readForm(shown, reply)
	cause := "the form gave no answer"
	if ok {
		p, err := f.record(ctx, shown.ID, given)
		if err == nil {
			return p
		}
		cause = "the form's answer was not recorded: " + f.client.explain(err).Message
	}
	p, err := f.client.poll(ctx, shown.ID, 0)
	switch {
	case err != nil:
		return unanswered(shown, cause+"; this is the last known state")
	case p.State == gate.Pending:
		return unanswered(p, cause)
	case ok && p.State == gate.Approved && (given.Decision == api.ChatReject || given.Option != p.Selected):
		p.Message, p.Next = cause, "The owner answered twice, and differently, so stop and ask what they want."
	case ok:
		p.Message = cause
	}
	return p
}

// record relays an answer. The log keeps no reason for an approval, but one may state a condition, so the agent gets it.
func (f *forms) record(ctx context.Context, id string, given api.ChatAnswer) (api.Proposal, error) {
	note := ""
	if given.Decision == api.ChatApprove && given.Reason != "" {
		note, given.Reason = "the owner added: "+given.Reason, ""
	}
	p, err := f.client.relay(ctx, id, given)
	p.Message = note
	return p, err
}

func unanswered(p api.Proposal, cause string) api.Proposal {
	p.Message = cause
	p.Next = "Nothing is decided, so stop before this step: tell the owner to answer with `" + answerCommand(p) +
		"`, then call approval_status with waitSeconds, and wait again for as long as it is pending."
	return p
}
