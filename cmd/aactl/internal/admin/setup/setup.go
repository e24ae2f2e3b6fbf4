// Package setup turns installed files into an isolated gate.
//
// Each step looks at what is there and changes only what differs, so a second run repairs and a
// run that was cut short can be repeated. All that can be refused is refused before the first change.
package setup

import (
	"context"
	"fmt"
	"slices"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/cmd/aactl/internal/run/lend"
	"agentapprovals/daemon/api"
)

// Result is how things stand after Run.
type Result struct {
	Owner    string `json:"owner"`
	OwnerUID uint32 `json:"ownerUid"`
	// FormerOwner is set if this run took the gate from another account.
	FormerOwner string `json:"formerOwner,omitempty"`
	Agent       string `json:"agent"`
	AgentUID    uint32 `json:"agentUid"`
	// NewToken is false if the agent's token worked and was kept.
	NewToken bool      `json:"newToken"`
	Lent     lend.Loan `json:"lent"`
	Hosts    []Host    `json:"hosts"`
}

// Run sets the machine up for an owner, who is a user name or a UID.
func Run(ctx context.Context, ownerName string) (r Result, err error) {
	service, err := serviceAccount(ctx)
	if err != nil {
		return r, err
	}
	config, err := system.ReadConfig()
	if err != nil {
		return r, err
	}
	// If there is no earlier owner to be found, the zero account stands for none.
	previous, _ := system.Owner(ctx, config)
	owner, err := ownerAccount(ctx, ownerName, service, previous)
	if err != nil {
		return r, err
	}
	if err := checkAgentAccount(ctx, owner, service); err != nil {
		return r, err
	}
	found := lend.Find(owner.Home)
	additions := lend.Additions(config.Lent(), found)
	loan, err := lend.Plan(slices.Concat(additions, config.Lent()), owner.Home)
	if err != nil {
		return r, fmt.Errorf("%w; correct \"lend\" in %s and run setup again", err, api.NewLayout("").Config)
	}

	owned := config.WithOwner(configName(owner))
	changed, err := system.InstallConfig(ctx, config, owned)
	if err == nil && len(additions) > 0 {
		// The daemon makes no use of the list, so this change alone does not restart it.
		_, err = system.InstallConfig(ctx, owned, owned.WithLent(additions))
	}
	if err != nil {
		return r, fmt.Errorf("%w; correct the config and run setup again", err)
	}
	if err := loan.Install(found); err != nil {
		return r, err
	}
	if err := startUnits(ctx, owner, service, changed); err != nil {
		return r, err
	}
	agent, err := makeAgentAccount(ctx)
	if err != nil {
		return r, err
	}
	r = Result{Owner: owner.Name, OwnerUID: owner.UID, Agent: agent.Name, AgentUID: agent.UID, Lent: loan}
	if previous.UID != owner.UID {
		r.FormerOwner = previous.Name
	}
	if r.NewToken, err = enrol(ctx, owner, agent); err != nil {
		return r, err
	}
	hostArguments := [][]string{nil} // With no upstream named, the plugin is added.
	for _, u := range system.Upstreams() {
		hostArguments = append(hostArguments, []string{string(u)})
	}
	r.Hosts = changeHosts(ctx, "add", hostArguments...)
	return r, nil
}
