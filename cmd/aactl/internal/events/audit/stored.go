package audit

import "agentapprovals/gate"

// stored holds what is kept for a sound event against it. A proposal may have moved on since the
// walk began, so it is compared with the last event that came with it.
func (w *walk) stored(r gate.Record) error {
	e := r.Event
	at := func(subject Subject, seq int64) Fault {
		return Fault{Subject: subject, Seq: seq, ProposalID: e.ProposalID}
	}
	switch {
	case e.Attached != "" && gate.Digest(r.Attachment) != e.Attached:
		w.recordFault(at(Payload, e.Seq), "the payload stored with event %d, of proposal %s, was changed", e.Seq, e.ProposalID)
	case e.Seal == "":
	case r.Version == 0 || e.Type == gate.EventProposed && r.Stored == nil:
		w.recordFault(at(Proposal, e.Seq), "proposal %s, of event %d, was removed", e.ProposalID, e.Seq)
	case r.Version < e.Seq:
		w.recordFault(at(Proposal, e.Seq), "proposal %s was rolled back to before event %d, which left it %s", e.ProposalID, e.Seq, e.State)
	case e.Type != gate.EventProposed:
	case r.Last == nil:
		w.recordFault(at(Proposal, r.Version), "proposal %s was last moved by event %d, which is missing: the log was cut short, or the proposal changed", e.ProposalID, r.Version)
	case r.Last.Seal != r.Stored.Seal():
		w.recordFault(at(Proposal, r.Version), "proposal %s was changed, and is not as event %d left it", e.ProposalID, r.Version)
	default:
		w.Proposals++
		if w.exports != nil && r.Stored.State == gate.Exported {
			return w.exported(*r.Last)
		}
	}
	return nil
}
