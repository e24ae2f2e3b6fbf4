package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"agentapprovals/cmd/aactl/internal/review/render"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

// question is a decision that waits for a yes.
type question struct {
	verb api.Verb
	// option is the index of the answer, where the proposal has options.
	option int
}

// decided is the daemon's answer to a decision.
type decided struct {
	id     string
	edit   bool
	result api.Proposal
	err    error
}

// offer starts the decision that a key stands for, if the page allows it.
func (m *model) offer(name string) tea.Cmd {
	p, r := m.page, m.page.stored
	if m.offline != nil || m.sending[r.ID] || m.selected.State != r.State {
		return nil
	}
	pending, unknown := r.State == gate.Pending, r.State == gate.Unknown
	approves := name == "a" || name == "c" && r.Options != nil
	switch {
	case pending && approves && p.refused == nil:
		if !p.endShown() {
			m.notice = notice{render.Warn, "Read to the end first: space pages down."}
			return nil
		}
		return m.ask(question{verb: api.Approve})
	case pending && name == "r":
		m.mode, m.text, m.notice = reasoning, p.reason, notice{}
		return m.fence.raise(func() tea.Cmd { return nil })
	case pending && name == "e" && editable(r):
		return m.hold(m.edit)
	case unknown && name == "R":
		return m.ask(question{verb: api.Reconcile})
	case unknown && name == "X":
		return m.ask(question{verb: api.Abandon})
	}
	return nil
}

func editable(r api.Review) bool { return r.Editable != "" && r.Options == nil }

func (m *model) ask(q question) tea.Cmd {
	m.mode, m.question, m.notice = asking, q, notice{}
	return m.fence.raise(func() tea.Cmd { return nil })
}

func (m *model) answer(name string) tea.Cmd {
	q := m.question
	if n := len(m.page.stored.Options); n > 0 {
		switch name {
		case "tab", "right", "down", "j":
			return m.ask(question{q.verb, (q.option + 1) % n})
		case "shift+tab", "left", "up", "k":
			return m.ask(question{q.verb, (q.option + n - 1) % n})
		}
	}
	switch {
	case m.fence.up():
		return m.burst()
	case name == "y":
		return m.hold(m.confirm)
	default:
		m.notice = notice{render.Plain, "Nothing was decided."}
		return m.hush()
	}
}

func (m *model) confirm() tea.Cmd {
	client, q, r, edit := m.client, m.question, m.page.stored, m.page.edit
	return m.send(edit != nil, func(ctx context.Context) (api.Proposal, error) {
		switch {
		case edit != nil:
			return client.Edit(ctx, r.ID, *edit)
		case r.Options != nil:
			return client.Choose(ctx, r.ID, api.Choice{Digest: r.Digest, Option: r.Options[q.option].ID})
		default:
			return client.Decide(ctx, q.verb, r.ID, r.Digest)
		}
	})
}

func (m *model) reject() tea.Cmd {
	client, r, reason := m.client, m.page.stored, m.text
	return m.send(false, func(ctx context.Context) (api.Proposal, error) {
		return client.Reject(ctx, r.ID, api.Rejection{Digest: r.Digest, Reason: reason})
	})
}

// send decides in the background, since the answer for a plan waits for the upstream's.
func (m *model) send(edit bool, call func(context.Context) (api.Proposal, error)) tea.Cmd {
	ctx, d := m.ctx, decided{id: m.page.stored.ID, edit: edit}
	m.sending[d.id], m.notice = true, notice{}
	return func() tea.Msg {
		d.result, d.err = call(ctx)
		return d
	}
}

func (m *model) report(d decided) tea.Cmd {
	delete(m.sending, d.id)
	p, tone := d.result, render.Good
	text := d.id + " is " + string(p.State)
	_, silent := errors.AsType[*apiclient.UnreachableError](d.err)
	switch {
	case silent:
		tone, text = render.Bad, fmt.Sprintf("%s: the daemon did not answer; `aactl log %[1]s` shows what was decided", d.id)
	case d.err != nil:
		tone, text = render.Bad, d.id+": "+d.err.Error()
	case p.State == gate.Failed || p.State == gate.Unknown:
		tone, text = render.Bad, d.id+" is "+strings.ToUpper(string(p.State))+": "+cmp.Or(p.Message, string(p.Code))
	case p.State == gate.Applied && (p.Verified == nil || !*p.Verified):
		tone, text = render.Warn, text+", but not verified"
	case p.State == gate.Applied:
		text += " and verified"
	case p.Selected != "":
		text = d.id + " is answered: " + p.Selected
	}
	if d.err == nil && p.Cooperative {
		text += " (cooperative)"
	}
	m.notice, m.record = notice{tone, text}, append(m.record, text)
	if d.edit && d.err == nil {
		m.drafts[d.id].Remove()
		delete(m.drafts, d.id)
	}
	if d.id != m.selected.ID {
		return nil
	}
	if d.err == nil {
		// The page follows in a moment. Until then it must offer nothing more.
		m.selected.State = p.State
	}
	return m.load()
}
