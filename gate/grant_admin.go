package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// listedPlans is how many of each grant's plans a list has.
	listedPlans = 3
	// A preview tries every pending plan, and up to maxTrials others among the agent's last trialWindow.
	maxTrials, trialWindow = 50, 500
)

// GrantStatus is a grant as it stands.
type GrantStatus struct {
	Grant
	Used int
	// Ended is empty while it is in force.
	Ended GrantEnd
	// Plans are the last that it approved, newest first.
	Plans     []View
	lastEvent int64
}

// Trial is a plan, and why a grant would not approve it. That is empty if it would.
type Trial struct {
	View
	Mismatch string
}

// Grants lists those that are in force or, with ended set, the last that have ended.
func (r *Reviewer) Grants(ended bool) ([]GrantStatus, error) {
	if ended {
		return r.gate.grantStatus(GrantQuery{Ended: true, Limit: MaxPage}, listedPlans)
	}
	live, err := r.gate.grantStatus(GrantQuery{Limit: math.MaxInt32}, listedPlans)
	return slices.DeleteFunc(live, func(s GrantStatus) bool { return s.Ended != "" }), err
}

// Grant returns the one whose ID starts with prefix.
func (r *Reviewer) Grant(prefix string) (GrantStatus, error) {
	found, err := r.gate.grantStatus(GrantQuery{Prefix: strings.ToLower(prefix), Limit: 2}, MaxPage)
	switch {
	case err != nil:
		return GrantStatus{}, err
	case len(found) == 0 || prefix == "":
		return GrantStatus{}, Errorf(CodeNotFound, "there is no grant %.64q; `aactl grant list` shows those that are in force", prefix)
	case len(found) > 1:
		return GrantStatus{}, Errorf(CodeInvalid, "%q is ambiguous: it starts both %s and %s; give more of the ID", prefix, found[0].ID, found[1].ID)
	}
	return found[0], nil
}

func (g *Gate) grantStatus(q GrantQuery, plans int) ([]GrantStatus, error) {
	grants, err := g.storedGrants(q)
	for i := 0; err == nil && i < len(grants); i++ {
		s := &grants[i]
		if s.Ended == "" && !now().Before(s.Expires) {
			s.Ended = GrantExpired
		}
		if s.Used > 0 {
			var granted []Proposal
			granted, err = g.store.Granted(s.ID, plans)
			s.Plans = g.brief(granted)
		}
	}
	return grants, err
}

// brief presents plans as a list does, which reads nothing and so cannot fail.
func (g *Gate) brief(plans []Proposal) (views []View) {
	for _, p := range plans {
		v, _ := g.present(p.At(now()), nil)
		views = append(views, v)
	}
	return views
}

// draftGrant checks terms against the agent and the upstream as they are now.
func (r *Reviewer) draftGrant(ctx context.Context, terms Terms) (_ *loadedGrant, agent int64, err error) {
	a := r.gate.agents.current.Load().byName[terms.Agent]
	if a == nil {
		return nil, 0, noAgent(terms.Agent)
	}
	grant := r.gate.loadGrant(Grant{ID: newID(), Terms: terms, Owner: r.actor.UID})
	if err = terms.check(); err == nil {
		_, err = grant.condition()
	}
	if err == nil {
		_, kind := r.gate.grantable()
		grant.Config, err = kind.Bind(ctx, &grant.Terms, a.ID)
	}
	return grant, a.ID, err
}

// try holds a stored plan against a grant. It returns no payload for a plan that is not a call of the grant's tool.
func (g *Gate) try(grant *loadedGrant, p Proposal) (payload []byte, mismatch error) {
	name, kind := g.grantable()
	stored, err := g.payload(p)
	if err != nil || p.Kind != name {
		return nil, ErrAbsent
	}
	call, err := kind.Call(stored)
	if err != nil || !grant.covers(p.Agent, call) || g.agents.author(p) == nil {
		return nil, ErrAbsent
	}
	if err := grant.mismatch(p.Agent, call); err != nil {
		return stored.Bytes, err
	}
	earlier, err := g.objection(g.store, p, stored.Bytes)
	if earlier != nil && err == nil {
		err = fmt.Errorf("it is like %s", earlier.Fate())
		if earlier.ID == p.ID {
			err = errors.New("no grant approves the like of it again")
		}
	}
	return stored.Bytes, err
}

// PreviewGrant returns the terms that AddGrant would store, and how they judge the agent's pending and recent plans for that tool.
func (r *Reviewer) PreviewGrant(ctx context.Context, terms Terms) (_ Terms, trials []Trial, err error) {
	grant, agent, err := r.draftGrant(ctx, terms)
	if err != nil {
		return terms, nil, err
	}
	g, q := r.gate, Query{AgentID: agent, Limit: trialWindow}
	q.Kind, _ = g.grantable()
	recent, errRecent := g.store.Proposals(q)
	q.State, q.Expirable, q.Limit = Pending, true, math.MaxInt32
	pending, err := g.store.Proposals(q)
	plans := slices.Concat(pending, recent)
	slices.SortFunc(plans, func(a, b Proposal) int { return cmp.Compare(b.Seq, a.Seq) })
	closed := 0
	for _, v := range g.brief(slices.CompactFunc(plans, func(a, b Proposal) bool { return a.ID == b.ID })) {
		if v.State != Pending && closed == maxTrials || ctx.Err() != nil {
			continue
		}
		if payload, mismatch := g.try(grant, v.Proposal); payload != nil {
			if trials = append(trials, Trial{v, explain(mismatch)}); v.State != Pending {
				closed++
			}
		}
	}
	return grant.Terms, trials, cmp.Or(err, errRecent, ctx.Err())
}

// AddGrant makes a grant. It at once approves those of the pending plans that match, and are still as the owner saw them.
func (r *Reviewer) AddGrant(ctx context.Context, terms Terms, pending []Target) (GrantStatus, error) {
	g := r.gate
	grant, agent, err := r.draftGrant(ctx, terms)
	if err != nil {
		return GrantStatus{}, err
	}
	var matched []Proposal
	payloads := map[string][]byte{}
	for _, t := range pending {
		if s, err := r.subject(t); err == nil && payloads[s.ID] == nil {
			if payload, mismatch := g.try(grant, s.Proposal); mismatch == nil {
				matched, payloads[s.ID] = append(matched, s.Proposal), payload
			}
		}
	}
	// While this is held the agent cannot be removed, which would miss this grant.
	g.agents.changing.Lock()
	err = g.update(func(c *change) error {
		if g.agents.author(Proposal{Agent: grant.Agent, AgentID: agent}) == nil {
			return noAgent(grant.Agent)
		}
		return c.addGrant(grant, r.actor, matched, payloads)
	})
	if g.agents.changing.Unlock(); err != nil {
		return GrantStatus{}, err
	}
	// A reload may have come since the upstream was asked.
	if _, kind := g.grantable(); !kind.Stands(grant.Grant) {
		g.CheckGrants()
	}
	return r.Grant(grant.ID)
}

func (c *change) addGrant(grant *loadedGrant, by Actor, matched []Proposal, payloads map[string][]byte) error {
	grant.Created, grant.Expires = c.now, c.now.Add(time.Duration(grant.Seconds*1000)*time.Millisecond)
	content, err := json.Marshal(grant.Grant)
	if err != nil {
		return err
	}
	added := grant.event(EventGrantAdded, by, grant.ID)
	added.Attached = Digest(content)
	c.AfterCommit(func() {
		c.gate.grants.place(grant)
		c.gate.alarm.bringForward(grant.Expires)
	})
	err = c.record(added, content)
	for i, used := 0, 0; err == nil && i < len(matched) && used < grant.Uses; i++ {
		var p Proposal
		if p, err = c.current(matched[i]); err == nil && p.State == Pending && p.LastEvent == matched[i].LastEvent {
			if err = c.use(grant, used+1, &p, payloads[p.ID]); p.State == Approved {
				used++
			}
		}
	}
	return err
}

// RevokeGrants ends the grant whose ID starts with prefix or, if that is empty, every grant. It also revokes the
// plans that they queued and that have not begun, even if they had ended. It returns those grants and plans.
func (r *Reviewer) RevokeGrants(prefix string) (ended []GrantStatus, stopped []View, err error) {
	g := r.gate
	var only GrantStatus
	if prefix != "" {
		if only, err = r.Grant(prefix); err != nil {
			return nil, nil, err
		}
	}
	chosen := func(id string) bool { return id != "" && (prefix == "" || id == only.ID) }
	var ending []*loadedGrant
	var revoked []Proposal
	err = g.update(func(c *change) error {
		ending = g.grants.where(func(grant *loadedGrant) bool { return chosen(grant.ID) })
		queued, err := c.Proposals(Query{State: Approved, Expirable: true, Limit: math.MaxInt32})
		for _, p := range queued {
			id, errLog := grantOf(c, p)
			if err = cmp.Or(err, errLog); err == nil && chosen(id) {
				err = c.turnDown(&p, r.actor, "")
				revoked = append(revoked, p)
			}
		}
		return cmp.Or(err, c.endGrants(ending, r.actor, GrantRevoked))
	})
	for i := 0; err == nil && i < len(ending); i++ {
		var found []GrantStatus
		found, err = g.grantStatus(GrantQuery{Prefix: ending[i].ID, Limit: 1}, listedPlans)
		ended = append(ended, found...)
	}
	return ended, g.brief(revoked), err
}
