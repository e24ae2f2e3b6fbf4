package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"agentapprovals/cmd/aactl/internal/admin/tokenfile"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

func (a *app) agent() *cobra.Command {
	cmd := group("agent", "Add, list, rotate and remove agents", a.agentAdd(), a.agentList(), a.agentRotate(), a.agentRemove())
	cmd.Example = `  aactl agent add claude --user agent --token-file claude.token
  aactl agent list`
	return cmd
}

func (a *app) agentAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME --user USER --token-file F",
		Short: "Add an agent, and write its token to a new file",
		Example: `  aactl agent add claude --user agent --token-file claude.token
  aactl agent add codex --user "$USER" --cooperative --token-file ~/` + apiclient.TokenPath,
		Args: takes(1, 1),
	}
	user := cmd.Flags().String("user", "", "the `USER` name or UID that the agent runs as")
	path := tokenFileFlag(cmd)
	cooperative := cmd.Flags().Bool("cooperative", false, "accept an account that could approve for itself, which isolates nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *user == "" {
			return usageError("--user is required: the account that the agent runs as")
		}
		uid, err := api.LookupUID(*user)
		if err != nil {
			return err
		}
		return a.issueToken(cmd.Context(), "Added", *path, "name a new file, or delete this one if no agent uses it", func(ctx context.Context, hash string) (api.Agent, error) {
			return a.client.AddAgent(ctx, api.NewAgent{Name: args[0], UID: &uid, TokenHash: hash, Cooperative: *cooperative})
		})
	}
	return cmd
}

func (a *app) agentRotate() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rotate NAME --token-file F",
		Short:   "Give an agent a new token; the old one stops working at once",
		Example: `  aactl agent rotate claude --token-file claude.token.new && mv claude.token.new claude.token`,
		Args:    takes(1, 1),
	}
	path := tokenFileFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ifExists := fmt.Sprintf("rotate with `--token-file %[1]s`, then run `mv %[1]s %[2]s`", escape.Word(*path+".new"), escape.Word(*path))
		return a.issueToken(cmd.Context(), "Rotated", *path, ifExists, func(ctx context.Context, hash string) (api.Agent, error) {
			return a.client.RotateAgent(ctx, args[0], hash)
		})
	}
	return cmd
}

func tokenFileFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("token-file", "", "write the token to the new file `F`")
}

// issued is an agent that has just been given a token.
type issued struct {
	api.Agent
	TokenFile string `json:"tokenFile"`
}

// issueToken writes a new token to path and has register tell the daemon its hash.
func (a *app) issueToken(ctx context.Context, done, path, ifExists string, register func(ctx context.Context, hash string) (api.Agent, error)) error {
	if path == "" {
		return usageError("--token-file is required: a token is never printed")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	token, hash := apiclient.NewToken()
	file, err := tokenfile.Create(path, token)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a token file is never overwritten; %s", path, ifExists)
	} else if err != nil {
		return fmt.Errorf("cannot write the token file: %w; name a place that you can write to", err)
	}
	defer file.Close()
	// The client resends a request whose reply was lost, so its last error says nothing about the earlier attempts.
	var attempts atomic.Int32
	agent, err := register(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { attempts.Add(1) }}), hash)
	if refusal, ok := errors.AsType[*gate.Error](err); ok && refusal.Code != gate.CodeUnavailable {
		attempts.Add(-1) // The last one is known to have changed nothing.
	}
	if err != nil && attempts.Load() > 0 {
		return fmt.Errorf("%s is kept, because the daemon may have taken its token: %w", path, err)
	} else if err != nil {
		return errors.Join(err, file.Remove())
	}

	lines := []string{describe(done, agent), escape.Line("Its token is in " + path)}
	switch uint32(os.Geteuid()) {
	case agent.UID:
	case 0:
		if err := file.Give(agent.UID); err != nil {
			return fmt.Errorf("the token in %s is in force, but cannot be given to UID %d: %w", path, agent.UID, err)
		}
	default:
		lines = append(lines, "Only you can read it. Hand it to the agent's account:", escape.Line(fmt.Sprintf(
			`  sudo -Hu '#%d' sh -c 'umask 077; mkdir -p ~/%s && cat > ~/%s' < %[4]s && rm %[4]s`,
			agent.UID, filepath.Dir(apiclient.TokenPath), apiclient.TokenPath, escape.Word(path))))
	}
	lines = append(lines, "The adapter reads ~/"+apiclient.TokenPath+", or $"+api.EnvTokenFile+".")
	return a.print(issued{agent, path}, lines...)
}

func describe(done string, agent api.Agent) string {
	text := fmt.Sprintf("%s agent %s, UID %d", done, agent.Name, agent.UID)
	if agent.Cooperative {
		text += ", " + api.ModeCooperative
	}
	return escape.Line(text)
}

func (a *app) agentList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the agents",
		Example: "  aactl agent list --json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			agents, err := a.client.Agents(cmd.Context())
			if err != nil {
				return err
			}
			if len(agents) == 0 {
				return a.print(agents, "No agents. Add one with `aactl agent add`.")
			}
			return a.print(agents, a.out.style().Agents(agents, time.Local)...)
		},
	}
}

func (a *app) agentRemove() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove an agent at once, and close its open proposals",
		Example: "  aactl agent remove claude",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			agent, err := a.client.RemoveAgent(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.print(agent, describe("Removed", agent))
		},
	}
}
