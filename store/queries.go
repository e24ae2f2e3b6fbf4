package store

import (
	"database/sql"
	"errors"
	"strings"

	"agentapprovals/gate"
)

// queries implements gate.Reader.
type queries struct{ *statements }

func (q queries) Proposal(id string) (gate.Proposal, error) {
	return one(q.statements, scanProposal, selectProposals+`WHERE id = ?`, id)
}

func (q queries) IDs(prefix string, limit int) ([]string, error) {
	// "~" sorts after every character of an ID.
	return all(q.statements, value[string], `SELECT id FROM proposals WHERE id >= ? AND id < ? ORDER BY id LIMIT +?`, prefix, prefix+"~", limit)
}

func (q queries) Proposals(query gate.Query) ([]gate.Proposal, error) {
	var w where
	w.add(query.AgentID != 0, `agent_id = ?`, query.AgentID)
	w.add(query.Kind != "", `kind = ?`, string(query.Kind))
	w.add(query.State != "", `state = ?`, string(query.State))
	w.add(query.Request != "", `substr(request, 1, 12) = substr(?, 1, 12)`, query.Request)
	w.add(query.Request != "", `request = ?`, query.Request)
	w.add(query.Before != 0, `seq < ?`, query.Before)
	return all(q.statements, scanProposal, selectProposals+w.sql()+` ORDER BY seq DESC LIMIT +?`, append(w.args, query.Limit)...)
}

// namesakeWindow is how many proposals back Namesake looks, which spares every commit an index of titles.
const namesakeWindow = 1000

func (q queries) Namesake(p gate.Proposal) (gate.Proposal, error) {
	return one(q.statements, scanProposal, selectProposals+`WHERE title = ? AND seq IN (
		SELECT seq FROM proposals WHERE agent_id = ? AND kind = ? AND seq < ? ORDER BY seq DESC LIMIT +?
	) ORDER BY seq DESC LIMIT 1`, p.Title, p.AgentID, string(p.Kind), p.Seq(), namesakeWindow)
}

func (q queries) Unlogged() (string, error) {
	return one(q.statements, value[string], `SELECT id FROM proposals AS p WHERE NOT EXISTS (
		SELECT 1 FROM events WHERE seq = p.seq AND proposal_id = p.id AND type = 'proposed'
	) ORDER BY seq LIMIT 1`)
}

func (q queries) Expirable(limit int) ([]gate.Proposal, error) {
	return all(q.statements, scanProposal, selectProposals+`WHERE ticking ORDER BY expires LIMIT +?`, limit)
}

func (q queries) Count(state gate.State) (int, error) {
	return one(q.statements, value[int], `SELECT count(*) FROM proposals WHERE state = ?`, string(state))
}

func (q queries) Attachment(event int64) ([]byte, error) {
	return one(q.statements, value[[]byte], `SELECT attachment FROM events WHERE seq = ?`, event)
}

func (q queries) Agents() ([]gate.Agent, error) {
	return all(q.statements, scanAgent, `SELECT `+agentColumns+` FROM agents ORDER BY name`)
}

func (q queries) Pins(upstream string) ([]gate.Pin, error) {
	return all(q.statements, func(rows *sql.Rows) (pin gate.Pin, err error) {
		err = rows.Scan(&pin.Tool, &pin.Definition)
		return pin, err
	}, `SELECT tool, definition FROM pins WHERE upstream = ?`, upstream)
}

// trail is the events of one proposal, found by walking back from its last.
const trail = `seq IN (
	WITH RECURSIVE trail (seq) AS (
		SELECT last_event FROM proposals WHERE id = ?
		UNION SELECT follows FROM events JOIN trail USING (seq)
	) SELECT seq FROM trail)`

func (q queries) Events(query gate.EventQuery) ([]gate.Event, error) {
	var w where
	w.add(true, `seq > ?`, query.After)
	w.add(query.ProposalID != "", trail, query.ProposalID)
	w.add(query.Agent != "", `agent = ?`, query.Agent)
	w.add(!query.Since.IsZero(), `time >= ?`, query.Since.UnixMilli())
	w.add(!query.Until.IsZero(), `time < ?`, query.Until.UnixMilli())
	return all(q.statements, scanEvent, `SELECT `+eventColumns+` FROM events `+w.sql()+` ORDER BY seq LIMIT +?`, append(w.args, query.Limit)...)
}

func (q queries) Head() (gate.Head, error) {
	head, err := one(q.statements, func(rows *sql.Rows) (h gate.Head, err error) {
		err = rows.Scan(&h.Seq, &h.Hash)
		return h, err
	}, `SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1`)
	if errors.Is(err, gate.ErrAbsent) {
		return head, nil
	}
	return head, err
}

// where gathers fixed conditions; values only ever travel as arguments. The "+" of "LIMIT +?"
// keeps SQLite from compiling a statement again for each value.
type where struct {
	conditions []string
	args       []any
}

func (w *where) add(wanted bool, condition string, arg any) {
	if wanted {
		w.conditions, w.args = append(w.conditions, condition), append(w.args, arg)
	}
}

func (w *where) sql() string {
	if len(w.conditions) == 0 {
		return ""
	}
	return `WHERE ` + strings.Join(w.conditions, ` AND `)
}
