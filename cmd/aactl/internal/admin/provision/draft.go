package provision

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Draft is a request that has passed every test which changes nothing.
type Draft struct {
	Request
	unit  system.Upstream
	table system.Table
	// account is zero for a dynamic one.
	account system.Account
	// homes are the folders that the unit hides.
	homes   []string
	service string
}

// Draft works out the table and the unit.
func (m *Machine) Draft(ctx context.Context, r Request) (*Draft, error) {
	d := &Draft{Request: r, unit: system.Upstream(r.Name), homes: slices.Clone(protectedHomes)}
	if slices.Contains(system.Upstreams(), d.unit) {
		return nil, gate.Errorf(gate.CodeConflict, "upstream %[1]s exists; to replace it, first run `sudo aactl upstream remove %[1]s`", r.Name)
	}
	config, err := system.ReadConfig()
	if err == nil {
		config, err = d.edit(config)
	}
	if err != nil {
		return nil, err
	}
	tables, err := config.Tables()
	if err != nil {
		return nil, err
	}
	if d.table = tables[r.Name]; len(d.table.Command) == 0 && d.table.URL == "" {
		return nil, errors.New("say where the server is: give its command after --, or --url, or --recipe")
	}
	for _, variable := range slices.Sorted(maps.Values(d.table.HeaderEnv)) {
		if !isVariable(variable) {
			return nil, errors.New("header_env takes the names of variables, never their values")
		} else if !d.has(variable) {
			d.secrets = append(d.secrets, secret{variable: variable})
		}
	}
	if home := m.owner.OutlyingHome(); home != "" {
		d.homes = append(d.homes, home)
	}
	if d.account, err = m.account(ctx, r.User); err != nil {
		return nil, err
	}
	for i, dir := range d.Write {
		if d.Write[i], err = d.writable(ctx, dir); err != nil {
			return nil, err
		}
	}
	if len(d.table.Command) > 0 {
		if err := d.reachable(d.table.Command[0]); err != nil {
			return nil, err
		}
	}
	d.service, err = d.serviceUnit()
	return d, err
}

// edit adds the table if it is missing. An address on the command line replaces the table's.
func (d *Draft) edit(c system.Config) (system.Config, error) {
	tables, err := c.Tables()
	switch _, has := tables[d.Name]; {
	case err != nil:
	case has && d.Recipe != "":
		err = fmt.Errorf("the config already has [upstream.%s]; leave out --recipe to use that, or delete it first", d.Name)
	case d.Recipe != "":
		var recipe string
		if recipe, err = readFile(d.Recipe); err == nil {
			c, err = c.WithRecipe(d.Name, system.Config(recipe))
		}
		if err != nil {
			err = fmt.Errorf("cannot use the recipe %s: %w", d.Recipe, err)
		}
	case !has:
		c, err = c.WithRecipe(d.Name, system.Config("[upstream.new]"))
	}
	switch {
	case err != nil:
		return nil, err
	case len(d.Command) > 0 && !slices.Equal(d.Command, tables[d.Name].Command):
		return c.Without(d.Name, "url").Without(d.Name, "header_env").With(d.Name, "command", system.QuoteAll(d.Command))
	case d.URL == "":
		return c, nil
	case len(d.headerEnv) > 0:
		var pairs []string
		for _, header := range slices.Sorted(maps.Keys(d.headerEnv)) {
			pairs = append(pairs, header+" = "+system.Quote(d.headerEnv[header]))
		}
		if c, err = c.With(d.Name, "header_env", "{ "+strings.Join(pairs, ", ")+" }"); err != nil {
			return nil, err
		}
	}
	return c.Without(d.Name, "command").With(d.Name, "url", system.Quote(d.URL))
}

// account refuses one that would bring third-party code to a decision, or a secret to an agent.
func (m *Machine) account(ctx context.Context, user string) (a system.Account, err error) {
	if user == "" {
		return a, nil
	}
	if a, err = system.Lookup(ctx, user); err != nil {
		return a, fmt.Errorf("%w; create it with `sudo useradd --system`, or leave out --user", err)
	}
	service, err := system.Lookup(ctx, system.ServiceAccount)
	if err != nil {
		return a, err
	}
	if a.UID == 0 || a.UID == m.owner.UID || a.UID == service.UID || a.Name == system.AgentAccount || gate.CheckUID(a.UID) != nil ||
		slices.ContainsFunc(m.agents, func(agent api.Agent) bool { return agent.UID == a.UID }) {
		return a, fmt.Errorf("an upstream cannot run as %s: it needs an account that is not root, the owner, the service, an agent or nobody", a.Name)
	}
	groups, err := a.ForbiddenGroups(ctx, service)
	if len(groups) > 0 {
		err = fmt.Errorf("%s is in the group %s, which %s; run `%s`", a.Name, groups[0].Group, groups[0].Why, groups[0].Fix)
	}
	return a, err
}

// Hinted returns the tools that the server calls read-only, unless the table has its own word on them.
func (d *Draft) Hinted(u api.Upstream) (tools []string) {
	for _, t := range u.Tools {
		var definition struct {
			Annotations struct {
				ReadOnly bool `json:"readOnlyHint"`
			} `json:"annotations"`
		}
		ruled := d.table.Read != nil || d.table.Write[t.Name] != nil || slices.Contains(d.table.Deny, t.Name)
		if !ruled && json.Unmarshal(t.Definition, &definition) == nil && definition.Annotations.ReadOnly {
			tools = append(tools, t.Name)
		}
	}
	return tools
}
