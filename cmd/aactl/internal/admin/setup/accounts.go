package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

func serviceAccount(ctx context.Context) (system.Account, error) {
	service, err := system.Lookup(ctx, system.ServiceAccount)
	if errors.Is(err, system.ErrNoAccount) {
		err = fmt.Errorf("%w; install the package, or run `make install`", err)
	}
	return service, err
}

func ownerAccount(ctx context.Context, name string, service, previous system.Account) (system.Account, error) {
	const instead = "name the account that you log in as: `sudo aactl setup --owner USER`"
	owner, err := system.Lookup(ctx, name)
	if err != nil {
		return owner, fmt.Errorf("%w; %s", err, instead)
	}
	var what string
	switch {
	case owner.UID == 0:
		what = "root"
	case owner.UID == service.UID:
		what = "the service account"
	case isUnmapped(owner.UID):
		what = fmt.Sprintf("UID %d, which stands for any unmapped user,", owner.UID)
	case owner.Name == system.AgentAccount, previous.UID != owner.UID && isAgent(ctx, previous, owner.UID):
		what = owner.Name + ", which is an agent's account,"
	default:
		return owner, nil
	}
	return owner, fmt.Errorf("%s cannot be the owner; %s", what, instead)
}

func isUnmapped(uid uint32) bool { return gate.CheckUID(uid) != nil }

// isAgent asks the daemon, as the previous owner, whether uid is an isolated agent. Without an answer it reports false.
func isAgent(ctx context.Context, previous system.Account, uid uint32) bool {
	if previous.Name == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	client := system.Reviewer(previous)
	defer client.Close()
	agents, _ := client.Agents(ctx)
	return slices.ContainsFunc(agents, func(a api.Agent) bool { return a.UID == uid && !a.Cooperative })
}

// configName is the owner's name if the daemon, which reads /etc/passwd alone, can resolve it, and else the UID.
func configName(owner system.Account) string {
	if uid, err := api.LookupUID(owner.Name); err == nil && uid == owner.UID && gate.IsName(owner.Name) {
		return owner.Name
	}
	return fmt.Sprint(owner.UID)
}

// checkAgentAccount refuses an existing agent account or home that would not be isolated.
func checkAgentAccount(ctx context.Context, owner, service system.Account) error {
	agent, err := system.Lookup(ctx, system.AgentAccount)
	if errors.Is(err, system.ErrNoAccount) {
		if _, err := os.Lstat(system.AgentHome); err == nil {
			return fmt.Errorf("%s exists, but its account does not; move the folder away and run setup again", system.AgentHome)
		}
		return nil
	} else if err != nil {
		return err
	}
	problem, err := agentAccountProblem(ctx, agent, owner, service)
	if problem != "" {
		return fmt.Errorf("cannot use the existing account %s: %s, then run setup again", agent.Name, problem)
	}
	return err
}

// agentAccountProblem says why the account cannot be used and how to fix that. It returns "" if it can be used.
func agentAccountProblem(ctx context.Context, agent, owner, service system.Account) (string, error) {
	first, err := system.Lookup(ctx, fmt.Sprint(agent.UID))
	if err != nil {
		return "", err
	}
	if isUnmapped(agent.UID) || first.Name != agent.Name || slices.Contains([]uint32{0, owner.UID, service.UID}, agent.UID) {
		return fmt.Sprintf("UID %d is not its alone; remove the account with `sudo userdel -f %s`", agent.UID, agent.Name), nil
	}
	if agent.Home != system.AgentHome {
		return fmt.Sprintf("its home is %s; run `sudo usermod --home %s %s`", agent.Home, system.AgentHome, agent.Name), nil
	}
	if info, err := os.Lstat(agent.Home); err == nil && (!info.IsDir() || info.Sys().(*syscall.Stat_t).Uid != agent.UID) {
		return agent.Home + " is not a folder of its own; move that away", nil
	}
	groups, err := agent.ForbiddenAgentGroups(ctx, owner, service)
	if err != nil {
		return "", err
	}
	if len(groups) > 0 {
		return fmt.Sprintf("it is in the group %s, which %s; run `%s`", groups[0].Group, groups[0].Why, groups[0].Fix), nil
	}
	rules, err := agent.SudoRules(ctx)
	if len(rules) > 0 {
		return "sudo lets it run " + rules[0] + "; remove that rule with `sudo visudo`", nil
	}
	return "", err
}

// makeAgentAccount creates whatever is missing of the account and its home. It has no password, and
// as a system account it stays off the login screen.
func makeAgentAccount(ctx context.Context) (system.Account, error) {
	agent, err := system.Lookup(ctx, system.AgentAccount)
	if errors.Is(err, system.ErrNoAccount) {
		_, err = system.Run(ctx, "useradd", "--system", "--user-group", "--create-home", "--home-dir", system.AgentHome,
			"--shell", "/bin/bash", "--comment", "AgentApprovals agent", system.AgentAccount)
		if err == nil {
			agent, err = system.Lookup(ctx, system.AgentAccount)
		}
	}
	if err != nil {
		return agent, err
	}
	if err = os.Mkdir(agent.Home, 0o700); err == nil {
		err = os.Lchown(agent.Home, int(agent.UID), int(agent.GID))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return agent, fmt.Errorf("cannot create the agent's home: %w", err)
	}
	return agent, nil
}
