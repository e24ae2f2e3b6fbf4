package store

import (
	"database/sql"

	"agentapprovals/gate"
)

// usesOf and the ID of a grant select the events of its uses.
const usesOf = `FROM events WHERE via = 'grant' AND type = 'approved' AND detail = `

func (q queries) Grants(query gate.GrantQuery) ([]gate.GrantRecord, error) {
	// "~" sorts after every character of an ID, and ";" after the colon that follows one.
	return all(q.statements, func(rows *sql.Rows) (g gate.GrantRecord, err error) {
		err = rows.Scan(&g.Digest, &g.Content, &g.Used, &g.LastEvent, &g.End)
		return g, err
	}, `SELECT added.attached, added.content, (SELECT count(*) `+usesOf+`added.detail),
			coalesce((SELECT max(seq) `+usesOf+`added.detail), added.seq), coalesce(ended.detail, '')
		FROM events AS added LEFT JOIN events AS ended
			ON ended.type = 'grant_ended' AND ended.detail > added.detail AND ended.detail < added.detail || ';'
		WHERE added.type = 'grant_added' AND added.detail >= ?1 AND added.detail < ?1 || '~' AND (?1 != '' OR (ended.seq IS NOT NULL) = ?2)
		ORDER BY coalesce(ended.seq, added.seq) DESC LIMIT +?3`, query.Prefix, query.Ended, query.Limit)
}

func (q queries) Granted(grant string, limit int) ([]gate.Proposal, error) {
	return all(q.statements, scanProposal, selectProposals+`WHERE id IN (SELECT proposal_id `+usesOf+`? ORDER BY seq DESC LIMIT +?) ORDER BY seq DESC`, grant, limit)
}

func (q queries) Objection(agent int64, likeness string) (gate.Proposal, error) {
	return q.at(`SELECT proposal FROM objections WHERE agent_id = ? AND likeness = ? ORDER BY proposal DESC LIMIT 1`, agent, likeness)
}

func (t *tx) PutObjection(p gate.Proposal, likeness string) error {
	return t.run(`INSERT OR IGNORE INTO objections VALUES (?, ?, ?)`, p.AgentID, likeness, p.Seq)
}

func (t *tx) DeleteObjections(agent int64, likeness string, only int64) error {
	return t.run(`DELETE FROM objections WHERE agent_id = ? AND likeness = ? AND ? IN (0, proposal)`, agent, likeness, only)
}
