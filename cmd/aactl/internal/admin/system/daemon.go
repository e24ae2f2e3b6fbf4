package system

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
)

// Owner returns the account that the config names as the owner.
func Owner(ctx context.Context, c Config) (Account, error) {
	if c.Owner() == "" {
		return Account{}, errors.New("no owner is configured")
	}
	return Lookup(ctx, c.Owner())
}

// Installed returns the installed config.toml and the owner that it names.
func Installed(ctx context.Context) (Config, Account, error) {
	config, err := ReadConfig()
	if err != nil {
		return nil, Account{}, err
	}
	owner, err := Owner(ctx, config)
	if err != nil {
		err = fmt.Errorf("%w; run `sudo aactl setup` first", err)
	}
	return config, owner, err
}

// Reviewer returns a client that reaches the installed daemon as the owner, since root is refused there.
func Reviewer(owner Account) *apiclient.Reviewer {
	return apiclient.NewReviewer(func(ctx context.Context) (net.Conn, error) {
		return apiclient.DialAs(ctx, api.NewLayout("").ReviewerSocket, owner.UID)
	})
}

// ErrNoToken means that a token file is missing or holds no token.
var ErrNoToken = errors.New("no token")

// TryToken calls the installed daemon with the token in a file. It is for a Job that runs as the agent.
func TryToken(ctx context.Context, path string) (api.Rules, error) {
	const maxTokenFile = 4096
	// A pipe would never end, nor would a device.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxTokenFile {
		return api.Rules{}, ErrNoToken
	}
	token, err := apiclient.ReadToken(path)
	if err != nil {
		return api.Rules{}, fmt.Errorf("%w: %w", ErrNoToken, err)
	}
	client := apiclient.NewAgent(apiclient.Socket(api.NewLayout("").AgentSocket), func() (string, error) { return token, nil })
	defer client.Close()
	return client.Rules(ctx)
}
