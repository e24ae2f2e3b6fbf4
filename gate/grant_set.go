package gate

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

// loadedGrant is a grant that plans can be held against.
type loadedGrant struct {
	Grant
	condition func() (Condition, error)
	// used and ended are read inside a transaction, and written as one commits.
	used  int
	ended bool
}

// grantSet holds the grants that are in force. The one that was last made or used comes last, and is tried first.
type grantSet struct {
	mu   sync.Mutex
	live []*loadedGrant
}

func (s *grantSet) where(wanted func(*loadedGrant) bool) (found []*loadedGrant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, grant := range slices.Backward(s.live) {
		if wanted(grant) {
			found = append(found, grant)
		}
	}
	return found
}

func (s *grantSet) all() []*loadedGrant { return s.where(func(*loadedGrant) bool { return true }) }

// place puts a grant last or, once it has ended, takes it out.
func (s *grantSet) place(grant *loadedGrant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.live = slices.DeleteFunc(s.live, func(other *loadedGrant) bool { return other == grant }); !grant.ended {
		s.live = append(s.live, grant)
	}
}

// grantable returns the kind that grants are for, or nil.
func (g *Gate) grantable() (KindName, Grantable) {
	for name, kind := range g.policy.Load().Kinds {
		if kind, ok := kind.(Grantable); ok {
			return name, kind
		}
	}
	return "", nil
}

// loadGrant compiles the condition when it is first needed, so that many grants do not slow a start.
func (g *Gate) loadGrant(grant Grant) *loadedGrant {
	return &loadedGrant{Grant: grant, condition: sync.OnceValues(func() (Condition, error) {
		_, kind := g.grantable()
		return kind.Compile(grant.When)
	})}
}

// storedGrants leaves out any whose bytes have been changed, which `aactl log --verify` reports.
func (g *Gate) storedGrants(q GrantQuery) (grants []GrantStatus, err error) {
	records, err := g.store.Grants(q)
	for _, record := range records {
		_, end := Event{Type: EventGrantEnded, Detail: record.End}.Grant()
		s := GrantStatus{Used: record.Used, Ended: end, lastEvent: record.LastEvent}
		if Digest(record.Content) == record.Digest && json.Unmarshal(record.Content, &s.Grant) == nil {
			grants = append(grants, s)
		}
	}
	return grants, err
}

func (g *Gate) recoverGrants() error {
	stored, err := g.storedGrants(GrantQuery{Limit: math.MaxInt32})
	slices.SortFunc(stored, func(a, b GrantStatus) int { return cmp.Compare(a.lastEvent, b.lastEvent) })
	for _, s := range stored {
		grant := g.loadGrant(s.Grant)
		grant.used, g.grants.live = s.Used, append(g.grants.live, grant)
	}
	return err
}

func (c *change) endGrants(grants []*loadedGrant, by Actor, cause GrantEnd) error {
	for _, grant := range grants {
		if grant.ended {
			continue
		}
		c.AfterCommit(func() {
			grant.ended = true
			c.gate.grants.place(grant)
		})
		if err := c.record(grant.event(EventGrantEnded, by, grant.ID+": "+string(cause)), nil); err != nil {
			return err
		}
	}
	return nil
}

// endGrantsWhere has the daemon end some grants. wanted may be slow, so it runs under no lock.
func (g *Gate) endGrantsWhere(cause GrantEnd, wanted func(*loadedGrant) bool) error {
	ending := slices.DeleteFunc(g.grants.all(), func(grant *loadedGrant) bool { return !wanted(grant) })
	if len(ending) == 0 {
		return nil
	}
	return g.update(func(c *change) error { return c.endGrants(ending, g.daemon(), cause) })
}

// expireGrants ends those that are due, and returns the time until the next is.
func (g *Gate) expireGrants() (time.Duration, error) {
	next, at := longestSleep, now()
	err := g.endGrantsWhere(GrantExpired, func(grant *loadedGrant) bool {
		left := grant.Expires.Sub(at)
		if left > 0 {
			next = min(next, left)
		}
		return left <= 0
	})
	return next, err
}

// CheckGrants ends the grants whose tool, upstream or owner has changed. They stay ended if that is changed back.
func (g *Gate) CheckGrants() {
	_, kind := g.grantable()
	err := errors.Join(
		g.endGrantsWhere(GrantOwnerChanged, func(grant *loadedGrant) bool { return !g.policy.Load().IsOwner(grant.Owner) }),
		g.endGrantsWhere(GrantToolChanged, func(grant *loadedGrant) bool { return !kind.Stands(grant.Grant) }))
	if err != nil {
		// They match nothing meanwhile, since each use checks the owner and the fingerprint.
		g.log.Error("cannot record the end of a grant", "error", err)
	}
}
