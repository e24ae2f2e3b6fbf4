package gate

import (
	"errors"
)

const (
	auditPage      = 500
	auditPageBytes = 1 << 20
)

// Record is an event with what is stored for it, exactly as found. The client verifies it.
type Record struct {
	Event Event `json:"event"`
	// Attachment is the bytes stored with the event. Those that an "attached" event names are fetched by digest.
	Attachment []byte `json:"attachment,omitempty"`
	// Version is the LastEvent of the event's proposal, or zero if that is not stored.
	Version int64 `json:"version,omitzero"`
	// Redaction is the proposal's last event, if that removed its content.
	Redaction *Event `json:"redaction,omitzero"`
	// Stored and its last event come with the event that proposed it.
	Stored *Proposal `json:"stored,omitzero"`
	Last   *Event    `json:"last,omitzero"`
	// Mismatch says why a plan that a grant approved is outside its tool or condition, which only the daemon can evaluate.
	Mismatch string `json:"mismatch,omitempty"`
}

// Audit returns a page of records, which is empty at the end of the log.
func (r *Reviewer) Audit(after int64) ([]Record, error) {
	events, err := r.gate.store.Events(EventQuery{After: after, Limit: auditPage})
	var records []Record
	grants := map[string]*loadedGrant{}
	for size := 0; err == nil && len(records) < len(events) && size < auditPageBytes; {
		var record Record
		if record, err = r.record(events[len(records)]); err == nil && record.Event.Via == ViaGrant {
			record.Mismatch, err = r.gate.checkUse(record.Event, grants)
		}
		records, size = append(records, record), size+len(record.Attachment)
	}
	return records, err
}

func (r *Reviewer) record(e Event) (record Record, err error) {
	store, record := r.gate.store, Record{Event: e}
	if e.Attached != "" {
		if record.Attachment, err = store.EventBytes(e.Seq); err != nil {
			return record, err
		}
	}
	p, err := store.Proposal(e.ProposalID)
	if errors.Is(err, ErrAbsent) {
		return record, nil
	}
	if record.Version = p.LastEvent; err != nil || e.Type != EventProposed && !p.Redacted {
		return record, err
	}
	last, err := eventAt(store, p.LastEvent)
	if p.Redacted {
		record.Redaction = last
	}
	if e.Type == EventProposed {
		record.Stored, record.Last = &p, last
	}
	return record, err
}

// AuditLast returns the record of a proposal's last event, without its attachment. There is none
// for an ID that is not stored, which is an answer and no refusal: asking leaves no trace in the log.
func (r *Reviewer) AuditLast(id string) ([]Record, error) {
	p, err := r.gate.store.Proposal(id)
	if errors.Is(err, ErrAbsent) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	last, err := eventAt(r.gate.store, p.LastEvent)
	if last == nil {
		return nil, err
	}
	return []Record{{Event: *last, Version: p.LastEvent}}, err
}

// Unlogged returns the first stored proposal that no event proposed, or "".
func (r *Reviewer) Unlogged() (string, error) {
	id, err := r.gate.store.Unlogged()
	if errors.Is(err, ErrAbsent) {
		return "", nil
	}
	return id, err
}
