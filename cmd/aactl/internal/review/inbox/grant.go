package inbox

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

// grantFeed is what the inbox knows of grants. It is part of a snapshot.
type grantFeed struct{ live []api.Grant }

// update follows a page of events. With afresh set, any number may have been missed.
func (g *grantFeed) update(context.Context, *apiclient.Reviewer, []gate.Event, bool) error {
	return nil
}

// grantRows returns the rows about grants that stand below the list.
func (m *model) grantRows() []string { return nil }

// offerGrant opens "allow more like this" on the selected plan.
func (m *model) offerGrant() tea.Cmd { return nil }

// showGrants opens the list of grants.
func (m *model) showGrants() tea.Cmd { return nil }
