package adapter

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// callTimeout is how long the daemon has to answer, beyond any wait that was asked of it.
const callTimeout = 20 * time.Second

// Client is the adapter's connection to the daemon. It can explain how to repair one that fails.
type Client struct {
	*apiclient.Agent
	// reviewer relays answers from the chat. It is nil if the agent socket is forwarded from elsewhere.
	reviewer          *apiclient.Reviewer
	socket, tokenFile string
	// startHint tells the user how to start the daemon.
	startHint string
	// workDir is the folder that the host started the adapter in.
	workDir string
	askers  askers
}

// ClientFromEnv returns the client that the environment selects. It opens nothing yet.
func ClientFromEnv() *Client {
	layout := api.LayoutFromEnv()
	c := &Client{socket: layout.AgentSocket, tokenFile: apiclient.TokenFile()}
	c.workDir, _ = syscall.Getwd() // If the folder has been deleted, proposals name no project.
	switch forwarded := os.Getenv(api.EnvAgentSocket); {
	case forwarded != "":
		c.socket = forwarded
		c.startHint = "check that " + api.EnvAgentSocket + " is still forwarded, and to start agentapprovalsd at its other end"
	case layout.System:
		c.startHint = "run `sudo systemctl start agentapprovals` or, for an `agentapprovalsd --dir DIR` daemon, to set " +
			api.EnvServiceDir + "=DIR in this MCP server's environment"
	default:
		c.startHint = "run `agentapprovalsd --dir " + escape.Word(layout.State) + "`"
	}
	if c.socket == layout.AgentSocket {
		c.reviewer = apiclient.NewReviewer(apiclient.Socket(layout.ReviewerSocket))
	}
	c.Agent = apiclient.NewAgent(apiclient.Socket(c.socket), c.token)
	return c
}

func (c *Client) token() (string, error) {
	token, err := apiclient.ReadToken(c.tokenFile)
	if err != nil {
		return "", gate.Errorf(gate.CodeUnauthorized, "%v", err)
	}
	return token, nil
}

// origin returns where a call comes from. Over HTTP the caller did not start the adapter and may work
// in any folder, so only the host's name is known.
func (c *Client) origin(request *mcp.CallToolRequest) gate.Origin {
	dir, host := c.workDir, ""
	if httpHeader(request) != nil {
		dir = ""
	}
	if info := request.ClientInfo(); info != nil {
		host = info.Name
	}
	return apiclient.FindOrigin(dir, host)
}

// httpHeader returns nil for a call on stdio.
func httpHeader(request mcp.Request) http.Header {
	if extra := request.GetExtra(); extra != nil {
		return extra.Header
	}
	return nil
}

// proposeError is the failure of a call that may propose a plan. Repeating such a call can make a
// second plan, because each call has a new request key.
type proposeError struct{ error }

func (e proposeError) Unwrap() error { return e.error }

// explain returns the refusal for err. If the remedy lies outside the daemon, it adds that.
func (c *Client) explain(err error) *gate.Error {
	if errors.As(err, new(*apiclient.UnreachableError)) {
		advice := "Repeating the same call is safe."
		if errors.As(err, new(proposeError)) {
			advice = "If this call proposes a plan, the plan may have been stored: look at list_plans before you repeat the call."
		}
		return &gate.Error{Code: gate.CodeUnavailable, Message: c.describe(err) + " " + advice}
	}
	refusal := gate.Refusal(err)
	if refusal.Code != gate.CodeUnauthorized {
		return refusal
	}
	return &gate.Error{Code: gate.CodeUnauthorized, Message: fmt.Sprintf(
		"%s. The token file is %s (set by %s). Ask the owner to remove that file and write a new one with `aactl agent add NAME --user %d --token-file %s` "+
			"(with --cooperative if that is the owner's own account), or with `aactl agent rotate NAME --token-file FILE` if the agent exists. Then call again.",
		strings.TrimSuffix(refusal.Message, "."), c.tokenFile, api.EnvTokenFile, os.Getuid(), escape.Word(c.tokenFile))}
}

// describe says what went wrong, without advice on repeating the call.
func (c *Client) describe(err error) string {
	unreachable, ok := errors.AsType[*apiclient.UnreachableError](err)
	if !ok {
		return c.explain(err).Message
	}
	cause := unreachable.Err
	if errors.Is(cause, context.DeadlineExceeded) {
		return fmt.Sprintf("the daemon at %s did not answer in time, and may still serve the call. Ask the user to check it with `aactl status`.", c.socket)
	}
	if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err
	}
	return fmt.Sprintf("cannot reach the daemon at %s: %v. Ask the user to %s.", c.socket, cause, c.startHint)
}
