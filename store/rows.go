package store

import (
	"database/sql"
	"fmt"
	"math"
	"time"

	"agentapprovals/gate"
)

// Each list of columns is followed by the code that reads it, in the same order.

const (
	fixedColumns    = `seq, id, kind, agent_id, agent, request, repeat, project, branch, host, created`
	changingColumns = `state, title, original_event, original_digest, payload_event, digest, evidence_event, evidence_digest,
		updated, expires, ticking, cooperative, reason, choice, code, message, verified, last_event, charge, asker, redacted`
	selectProposals = `SELECT ` + fixedColumns + `, ` + changingColumns + ` FROM proposals `

	fixedMarks    = `?,?,?,?,?,?,?,?,?,?,?`
	changingMarks = `?,?,?,?,?,?,?,?, ?,?,?,?,?,?,?,?,?,?,?,?,?`
)

func scanProposal(rows *sql.Rows) (p gate.Proposal, err error) {
	err = rows.Scan(&p.Seq, &p.ID, (*string)(&p.Kind), &p.AgentID, &p.Agent, &p.Request, &p.Repeat,
		&p.Origin.Project, &p.Origin.Branch, &p.Origin.Host, (*millis)(&p.Created),
		(*string)(&p.State), &p.Title, &p.Original.Event, &p.Original.Digest, &p.Payload.Event, &p.Payload.Digest, &p.Evidence.Event, &p.Evidence.Digest,
		(*millis)(&p.Updated), (*millis)(&p.Expires), (*flag)(&p.Expirable), (*flag)(&p.Cooperative),
		&p.Reason, &p.Choice, (*string)(&p.Code), &p.Message, (*flag)(&p.Verified), &p.LastEvent, &p.Charge, &p.Asker, (*flag)(&p.Redacted))
	return p, err
}

func fixedValues(p gate.Proposal) []any {
	return []any{p.Seq, p.ID, string(p.Kind), p.AgentID, p.Agent, p.Request, p.Repeat, p.Origin.Project, p.Origin.Branch, p.Origin.Host, p.Created.UnixMilli()}
}

func changingValues(p gate.Proposal) []any {
	return []any{
		string(p.State), p.Title, p.Original.Event, p.Original.Digest, p.Payload.Event, p.Payload.Digest, p.Evidence.Event, p.Evidence.Digest,
		p.Updated.UnixMilli(), p.Expires.UnixMilli(), p.Expirable, p.Cooperative,
		p.Reason, p.Choice, string(p.Code), p.Message, p.Verified, p.LastEvent, p.Charge, p.Asker, p.Redacted,
	}
}

const eventColumns = `seq, time, type, actor, uid, via, agent, proposal_id, kind, title, state, digest,
	cooperative, detail, attached, seal, hash`

func scanEvent(rows *sql.Rows) (e gate.Event, err error) {
	err = rows.Scan(&e.Seq, (*millis)(&e.Time), (*string)(&e.Type), (*string)(&e.Role), (*uid)(&e.UID), &e.Via, &e.Agent, &e.ProposalID,
		(*string)(&e.Kind), &e.Title, (*string)(&e.State), &e.Digest, (*flag)(&e.Cooperative), &e.Detail, &e.Attached, &e.Seal, &e.Hash)
	return e, err
}

func eventValues(e gate.Event) []any {
	return []any{
		e.Seq, e.Time.UnixMilli(), string(e.Type), string(e.Role), int64(e.UID), e.Via, e.Agent, e.ProposalID,
		string(e.Kind), e.Title, string(e.State), e.Digest, e.Cooperative, e.Detail, e.Attached, e.Seal, e.Hash,
	}
}

const agentColumns = `id, name, uid, token_hash, cooperative, created`

func scanAgent(rows *sql.Rows) (a gate.Agent, err error) {
	err = rows.Scan(&a.ID, &a.Name, &a.UID, &a.TokenHash, &a.Cooperative, (*millis)(&a.Created))
	return a, err
}

// The scanners below accept any integer. A value that is out of range then fails its hash, so that a
// verification names the record. An error here would only hide the whole page of records.

type flag bool

func (f *flag) Scan(src any) error {
	*f = src != int64(0)
	return nil
}

type uid uint32

func (u *uid) Scan(src any) error {
	n, ok := src.(int64)
	if !ok || n < 0 || n > math.MaxUint32 {
		n = math.MaxUint32
	}
	*u = uid(n)
	return nil
}

// lastMilli ends the year 9999, after which RFC 3339 has no spelling.
const lastMilli = 253402300799999

// millis reads a time that is stored as Unix milliseconds.
type millis time.Time

func (m *millis) Scan(src any) error {
	n, ok := src.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", src)
	}
	*m = millis(time.UnixMilli(min(max(n, time.Time{}.UnixMilli()), lastMilli)).UTC())
	return nil
}
