package gate

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
)

// matchTimeout bounds the search among the grants for one plan, whose arguments may make each condition slow.
const matchTimeout = 2 * time.Second

// errGrantGone says that the grant which a plan matched has ended since.
var errGrantGone = errors.New("the grant has ended")

// mismatch returns nil if an agent's call is within the grant's terms, and else why not.
func (grant *loadedGrant) mismatch(agent string, call Call) error {
	switch {
	case !grant.covers(agent, call):
		return errors.New("it is for another agent or tool")
	case grant.Fingerprint != call.Fingerprint:
		return errors.New("its tool was defined differently")
	}
	condition, err := grant.condition()
	if err != nil {
		return err
	}
	return call.Satisfies(condition)
}

// matching returns the first grant, other than those that are gone, whose terms a draft is within, or nil.
// Conditions are evaluated here, outside the transaction, so that they hold up no decision.
func (g *Gate) matching(p Proposal, draft Draft, gone []*loadedGrant) *loadedGrant {
	name, kind := g.grantable()
	if name != p.Kind {
		return nil
	}
	grants := g.grants.where(func(grant *loadedGrant) bool { return grant.Agent == p.Agent })
	if grants == nil {
		return nil
	}
	call, err := kind.Call(Payload{Bytes: draft.Payload, Load: draft.load})
	if err != nil {
		return nil
	}
	grants = slices.DeleteFunc(grants, func(grant *loadedGrant) bool { return !grant.covers(p.Agent, call) || slices.Contains(gone, grant) })
	if slices.ContainsFunc(grants, func(grant *loadedGrant) bool { return grant.Fingerprint != call.Fingerprint }) {
		g.CheckGrants()
	}
	for deadline := time.Now().Add(matchTimeout); len(grants) > 0 && time.Now().Before(deadline); grants = grants[1:] {
		if grants[0].mismatch(p.Agent, call) == nil {
			return grants[0]
		}
	}
	return nil
}

// load is a Loader on the attachments, which are not stored yet.
func (d Draft) load(s Stored) ([]byte, error) {
	for _, a := range d.Attachments {
		if Digest(a.Content) == s.Digest {
			return a.Content, nil
		}
	}
	return nil, ErrAbsent
}

// use approves a pending plan that is within a grant's terms, as its nth use, unless an earlier plan objects.
// The approval's event is the record of the use.
func (c *change) use(grant *loadedGrant, nth int, p *Proposal, payload []byte) error {
	if grant.ended || nth > grant.Uses || !c.now.Before(grant.Expires) || !c.gate.policy.Load().IsOwner(grant.Owner) {
		return errGrantGone
	}
	if earlier, err := c.gate.objection(c, *p, payload); earlier != nil || err != nil {
		return err
	}
	c.AfterCommit(func() {
		grant.used = nth
		c.gate.grants.place(grant)
	})
	_, kind := c.gate.grantable()
	approval := approval(OnApproval, "")
	approval.by, approval.detail = Actor{Role: RoleOwner, UID: grant.Owner, Via: ViaGrant}, grant.ID
	err := c.step(p, approval)
	if err == nil && nth == grant.Uses {
		err = c.endGrants([]*loadedGrant{grant}, c.gate.daemon(), GrantUsedUp)
	}
	return cmp.Or(err, c.enqueue(kind.Queue(payload), *p))
}

// grantOf returns the ID of the grant whose approval of p stands, or "".
func grantOf(log Reader, p Proposal) (id string, err error) {
	events, err := log.Events(EventQuery{ProposalID: p.ID, Limit: MaxEvents})
	for _, e := range events {
		if e.Via == ViaGrant {
			id = e.Detail
		} else if e.State == Pending {
			id = ""
		}
	}
	return id, err
}

// addGrantFacts says in a review which grant approved the plan, and whether one can be drawn from it.
func (g *Gate) addGrantFacts(v *Review, kind Kind, payload Payload) (err error) {
	grantable, ok := kind.(Grantable)
	if !ok {
		return nil
	}
	if _, err := grantable.Call(payload); err == nil && g.agents.author(v.Proposal) != nil {
		v.Verbs = append(v.Verbs, VerbGrant)
	}
	if v.Grant, err = grantOf(g.store, v.Proposal); v.Grant != "" {
		v.Sections = slices.Insert(v.Sections, 0, Section{Type: SectionFields, Fields: []Field{{Label: "Approved", Text: "by your grant " + v.Grant}}})
	}
	return err
}

// checkUse holds the plan that an event approved against its grant's terms again, and returns why it is outside them, or "".
// loaded keeps the grants that have been read.
func (g *Gate) checkUse(e Event, loaded map[string]*loadedGrant) (string, error) {
	if loaded[e.Detail] == nil {
		found, err := g.storedGrants(GrantQuery{Prefix: e.Detail, Limit: 1})
		if len(found) == 0 {
			return "there is no such grant", err
		}
		loaded[e.Detail] = g.loadGrant(found[0].Grant)
	}
	// The plan may have been edited or renewed since.
	events, err := g.store.Events(EventQuery{ProposalID: e.ProposalID, Limit: MaxEvents})
	i := slices.IndexFunc(events, func(stored Event) bool { return stored.Type != EventAttached && stored.Attached == e.Digest })
	if i < 0 {
		return "no such payload was proposed", err
	}
	// Content that is redacted cannot be checked, and damage is reported at the event that stored it.
	readable := true
	load := func(s Stored) ([]byte, error) {
		b, err := g.load(s)
		readable = readable && err == nil
		return b, err
	}
	payload, _ := load(Stored{Event: events[i].Seq, Digest: e.Digest})
	_, kind := g.grantable()
	call, err := kind.Call(Payload{Bytes: payload, Load: load})
	if !readable {
		return "", nil
	} else if err == nil {
		err = loaded[e.Detail].mismatch(e.Agent, call)
	}
	return explain(err), nil
}

// explain words a mismatch on one line, and is empty if there is none.
func explain(mismatch error) string {
	if mismatch == nil {
		return ""
	}
	return clip(strings.Replace(mismatch.Error(), "\n", ": ", 1), maxMessage)
}
