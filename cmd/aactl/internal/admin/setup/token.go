package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

// TokenJob runs as the agent. It keeps a token that works, and else stores the one that it is
// offered. It answers whether it stored it.
var TokenJob = system.Job[string, bool]{Args: []string{"setup", "token"}, Do: offerToken}

// registerAgent leaves the agent with a working token, which is written to disk before the daemon is told of it.
func registerAgent(ctx context.Context, owner, agent system.Account) (renewed bool, err error) {
	token, hash := apiclient.NewToken()
	if renewed, err = TokenJob.As(ctx, agent, token); err != nil {
		return false, fmt.Errorf("cannot give %s its token: %w; correct that and run setup again", agent.Name, err)
	} else if !renewed {
		return false, nil
	}
	client := system.Reviewer(owner)
	defer client.Close()
	agents, err := client.Agents(ctx)
	if err != nil {
		return false, err
	}
	if i := slices.IndexFunc(agents, func(a api.Agent) bool { return a.Name == agent.Name }); i >= 0 {
		if agents[i].UID == agent.UID && !agents[i].Cooperative {
			_, err = client.RotateAgent(ctx, agent.Name, hash)
			return true, err
		}
		if _, err := client.RemoveAgent(ctx, agent.Name); err != nil {
			return false, err
		}
	}
	_, err = client.AddAgent(ctx, api.NewAgent{Name: agent.Name, UID: &agent.UID, TokenHash: hash})
	return true, err
}

func offerToken(ctx context.Context, agent system.Account, token string) (stored bool, err error) {
	if err := os.Chmod(agent.Home, 0o700); err != nil {
		return false, err
	}
	path := filepath.Join(agent.Home, apiclient.TokenPath)
	if rules, err := system.TryToken(ctx, path); err == nil && !rules.Cooperative {
		return false, os.Chmod(path, 0o600)
	} else if err != nil && !errors.Is(err, system.ErrNoToken) && gate.Refusal(err).Code != gate.CodeUnauthorized {
		return false, err
	}
	return system.WriteFile(path, []byte(token+"\n"), 0o600)
}
