package audit

import (
	"github.com/go-json-experiment/json"

	"agentapprovals/gate"
)

// grants follows the grants that are in force at each event, and checks each use against its grant.
// Whether the condition held is the daemon's word, since aactl cannot evaluate CEL.
func (w *walk) grants(r gate.Record) {
	switch e := r.Event; {
	case e.Type == gate.EventGrantAdded:
		var g gate.Grant
		if json.Unmarshal(r.Attachment, &g) != nil || g.ID != e.Detail || e.Role != gate.RoleOwner || e.Via != "" || e.UID != g.Owner ||
			g.Expires.Sub(e.Time) > gate.MaxGrantTime {
			w.recordFault(Fault{Subject: Grant, Seq: e.Seq}, "event %d adds a grant that the owner cannot have made", e.Seq)
		}
		g.When = "" // It may be long, and is not needed.
		w.live[g.ID] = &g
	case e.Type == gate.EventGrantEnded:
		id, _ := e.Grant()
		delete(w.live, id)
	case e.Via == gate.ViaGrant:
		w.GrantUses++
		if why := takeUse(w.live[e.Detail], r); why != "" {
			w.recordFault(Fault{Subject: Grant, Seq: e.Seq, ProposalID: e.ProposalID},
				"event %d approves %s outside grant %s: %s", e.Seq, e.ProposalID, e.Detail, why)
		}
	}
}

// takeUse counts a use of g, which is nil unless it is in force, and returns what is wrong with that use.
func takeUse(g *gate.Grant, r gate.Record) string {
	switch e := r.Event; {
	case g == nil:
		return "it was not in force"
	case !e.Time.Before(g.Expires):
		return "its time had run out"
	case g.Uses < 1:
		return "its uses had run out"
	case e.Agent != g.Agent:
		return "it is for another agent"
	}
	g.Uses--
	return r.Mismatch
}
