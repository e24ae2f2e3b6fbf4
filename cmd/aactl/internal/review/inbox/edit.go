package inbox

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"agentapprovals/cmd/aactl/internal/review/prompt"
	"agentapprovals/cmd/aactl/internal/review/render"
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// edited comes when the editor has ended.
type edited struct {
	of  api.Review
	err error
}

// previewed is what the daemon makes of a draft.
type previewed struct {
	id      string
	edit    api.Edit
	preview api.Review
	err     error
}

// edit opens the proposal's draft, which lasts until it is approved.
func (m *model) edit() tea.Cmd {
	r := m.page.stored
	if _, ok := m.drafts[r.ID]; !ok {
		draft, err := prompt.NewDraft(r)
		if err != nil {
			m.notice = notice{render.Bad, err.Error()}
			return nil
		}
		m.drafts[r.ID] = draft
	}
	m.mode = discarding
	return tea.ExecProcess(m.drafts[r.ID].Editor(), func(err error) tea.Msg { return edited{r, err} })
}

func (m *model) preview(e edited) tea.Cmd {
	if e.err != nil {
		m.notice = notice{render.Bad, prompt.EditorFailed(e.err).Error()}
		return m.discardInput()
	}
	m.sending[e.of.ID], m.notice = true, notice{}
	parent, client, path := m.ctx, m.client, m.drafts[e.of.ID].Path
	return tea.Batch(m.discardInput(), func() tea.Msg {
		ctx, cancel := context.WithTimeout(parent, requestTimeout)
		defer cancel()
		p := previewed{id: e.of.ID, edit: api.Edit{Digest: e.of.Digest}}
		if p.edit.Content, p.err = prompt.ReadEdit(path); p.err == nil {
			p.preview, p.err = client.Preview(ctx, p.id, p.edit)
			p.edit.Expect = p.preview.Digest
		}
		return p
	})
}

func (m *model) showEdit(p previewed) tea.Cmd {
	delete(m.sending, p.id)
	old, path := m.page, m.drafts[p.id].Path
	if old == nil || old.stored.ID != p.id || old.stored.State != gate.Pending {
		m.notice = notice{render.Warn, "Your edit is kept in " + path}
		return nil
	}
	m.page = &page{stored: old.stored, shown: old.stored, draft: path}
	switch {
	case p.err != nil:
		refusal := gate.Refusal(p.err)
		if m.page.refused = refusal.Checks; len(refusal.Checks) == 0 {
			m.page.refused = gate.Checks{{Name: "edit", Message: refusal.Message}}
		}
	case p.preview.Digest == old.stored.Digest:
		m.page, m.notice = nil, notice{render.Plain, "Nothing was changed."}
		return tea.Batch(m.discardInput(), m.load())
	default:
		m.page.shown, m.page.edit = p.preview, &p.edit
	}
	m.page.layOut(m.style)
	return nil
}
