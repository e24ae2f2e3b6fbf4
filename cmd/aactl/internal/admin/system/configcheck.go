package system

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"agentapprovals/daemon/config/configfile"
)

// CheckConfig has the daemon's program validate the installed config.
func CheckConfig(ctx context.Context) error { return runCheck(ctx) }

// Check validates c as if it were the installed config.toml, together with the installed upstream files.
func (c Config) Check(ctx context.Context) error {
	return checkCopy(ctx, ConfigPath, c, configfile.Folder(ConfigPath))
}

// CheckFile validates text as a whole config. Errors refer to it by name.
func CheckFile(ctx context.Context, name string, text []byte) error {
	return checkCopy(ctx, name, text, "")
}

// checkCopy validates text in a private folder, so that nothing is installed before it has passed.
func checkCopy(ctx context.Context, name string, text []byte, upstreamFolder string) error {
	dir, err := os.MkdirTemp("/run", "aactl-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "config.toml")
	if err = os.WriteFile(path, text, 0o600); err == nil && upstreamFolder != "" {
		err = os.Symlink(upstreamFolder, configfile.Folder(path))
	}
	if err != nil {
		return err
	}
	if err := runCheck(ctx, "--dir", dir); err != nil {
		return errors.New(strings.NewReplacer(path, name, configfile.Folder(path), upstreamFolder).Replace(err.Error()))
	}
	return nil
}

func runCheck(ctx context.Context, args ...string) error {
	_, err := Run(ctx, "agentapprovalsd", append(args, "--check")...)
	if exit, ok := errors.AsType[*ExitError](err); ok {
		cause := strings.TrimPrefix(strings.TrimSpace(exit.Output), "agentapprovalsd: ")
		return errors.New(strings.ReplaceAll(cause, "\n", "; "))
	}
	return err
}
