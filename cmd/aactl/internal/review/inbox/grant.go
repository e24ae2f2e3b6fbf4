package inbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentapprovals/cmd/aactl/internal/review/render"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

const (
	// maxEnded is how many ended grants are kept, and endedAge how long after its deadline one is still news.
	maxEnded = 20
	endedAge = 24 * time.Hour
)

// grantFeed is what the inbox knows of grants. It is part of a snapshot, so its lists are replaced and never changed.
type grantFeed struct {
	// live starts with the newest, and ended with the last to have ended.
	live, ended []api.Grant
}

func (g *grantFeed) all() []api.Grant { return slices.Concat(g.live, g.ended) }

// update follows a page of events. With afresh set, any number may have been missed.
func (g *grantFeed) update(ctx context.Context, client *apiclient.Reviewer, events []gate.Event, afresh bool) error {
	changed := g.changedBy(events)
	if afresh || len(changed) > maxLookups {
		return g.list(ctx, client)
	}
	for _, id := range changed {
		grant, err := client.Grant(ctx, id)
		if err != nil {
			return g.list(ctx, client)
		}
		g.live, g.ended = placeGrant(g.live, grant, grant.Ended == ""), placeGrant(g.ended, grant, grant.Ended != "")
		g.ended = g.ended[:min(len(g.ended), maxEnded)]
	}
	return nil
}

// changedBy returns the grants that some events add, use or end, or whose plans they move.
func (g *grantFeed) changedBy(events []gate.Event) (ids []string) {
	add := func(id string) {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	moved := map[string]bool{}
	for _, e := range events {
		if moved[e.ProposalID] = true; e.Type == gate.EventGrantAdded || e.Type == gate.EventGrantEnded || e.Via == gate.ViaGrant {
			id, _, _ := strings.Cut(e.Detail, ": ")
			add(id)
		}
	}
	for _, grant := range g.all() {
		if slices.ContainsFunc(grant.Plans, func(p api.Proposal) bool { return moved[p.ID] }) {
			add(grant.ID)
		}
	}
	return ids
}

func (g *grantFeed) list(ctx context.Context, client *apiclient.Reviewer) error {
	live, err := client.Grants(ctx)
	if err != nil {
		return err
	}
	ended, err := client.EndedGrants(ctx)
	if err != nil {
		return err
	}
	ended = slices.DeleteFunc(ended, func(grant api.Grant) bool { return time.Since(grant.Expires) > endedAge })
	g.live, g.ended = live, ended[:min(len(ended), maxEnded)]
	return nil
}

// placeGrant returns a copy of a list that has the grant, in its old place or first, or that does not have it.
func placeGrant(grants []api.Grant, grant api.Grant, belongs bool) []api.Grant {
	grants = slices.Clone(grants)
	at := slices.IndexFunc(grants, func(g api.Grant) bool { return g.ID == grant.ID })
	if at >= 0 {
		grants = slices.Delete(grants, at, at+1)
	}
	if belongs {
		grants = slices.Insert(grants, max(at, 0), grant)
	}
	return grants
}

// lapsed returns the last grant to have ended, unless the owner revoked it or has made another in its place.
func (g *grantFeed) lapsed() (api.Grant, bool) {
	for _, ended := range g.ended {
		replaces := func(other api.Grant) bool {
			return other.Created.After(ended.Created) && other.Agent == ended.Agent && other.Upstream == ended.Upstream && other.Tool == ended.Tool
		}
		if ended.Ended != gate.GrantRevoked && !slices.ContainsFunc(g.live, replaces) && !slices.ContainsFunc(g.ended, replaces) {
			return ended, true
		}
	}
	return api.Grant{}, false
}

// grantRows returns the rows about grants that stand below the list.
func (m *model) grantRows() (rows []string) {
	most, live := min(max(m.height/12, 1), 2), m.grants.live
	if g, ok := m.grants.lapsed(); ok {
		rows = append(rows, m.style.Row(render.Warn, " Grant ended (M): "+string(g.Ended)+"; "+grantUse(g)))
	}
	shown := live[:min(len(live), most-len(rows))]
	for i, g := range shown {
		label := " Grant (M): "
		if len(live) > len(shown) {
			label = fmt.Sprintf(" Grant %d of %d (M): ", i+1, len(live))
		}
		rows = append(rows, m.style.Row(render.Good, label+render.GrantLeft(g, time.Now())+"; "+grantUse(g)))
	}
	return rows
}

// grantUse says what a grant is for, and what last ran under it.
func grantUse(g api.Grant) string {
	text := render.GrantScope(g.Terms)
	if len(g.Plans) > 0 {
		text += fmt.Sprintf("; approved %d, last %s: %s", g.Used, g.Plans[0].State, g.Plans[0].Title)
	}
	return text
}
