package apiclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// EnvironmentHelp lists the variables that EndpointFromEnv reads, for a program's help.
const EnvironmentHelp = `  AA_AGENT_TOKEN_FILE   the agent's token (default ~/` + TokenPath + `)
  AA_SERVICE_DIR        the folder of an "agentapprovalsd --dir" daemon (default: the system service)
  AA_AGENT_SOCKET       a forwarded agent socket, used in place of either`

// Endpoint is where an agent's program finds the daemon and its token.
type Endpoint struct {
	Socket, TokenFile string
	// startHint tells the user how to start the daemon.
	startHint string
}

// EndpointFromEnv returns the endpoint that the environment selects.
func EndpointFromEnv() Endpoint {
	layout := api.LayoutFromEnv()
	e := Endpoint{Socket: layout.AgentSocket, TokenFile: TokenFile()}
	switch forwarded := os.Getenv(api.EnvAgentSocket); {
	case forwarded != "":
		e.Socket = forwarded
		e.startHint = "check that " + api.EnvAgentSocket + " is still forwarded, and to start agentapprovalsd at its other end"
	case layout.System:
		e.startHint = "run `sudo systemctl start agentapprovals` or, for an `agentapprovalsd --dir DIR` daemon, to set " +
			api.EnvServiceDir + "=DIR in this program's environment"
	default:
		e.startHint = "run `agentapprovalsd --dir " + escape.Word(layout.State) + "`"
	}
	return e
}

// Agent returns a client. It opens nothing yet.
func (e Endpoint) Agent() *Agent {
	return NewAgent(Socket(e.Socket), func() (string, error) {
		token, err := ReadToken(e.TokenFile)
		if err != nil {
			return "", gate.Errorf(gate.CodeUnauthorized, "%v", err)
		}
		return token, nil
	})
}

// Describe says what went wrong. If the socket or the token is at fault, it also says how to repair that.
func (e Endpoint) Describe(err error) string {
	if unreachable, ok := errors.AsType[*UnreachableError](err); ok {
		cause := unreachable.Err
		if errors.Is(cause, context.DeadlineExceeded) {
			return fmt.Sprintf("the daemon at %s did not answer in time, and may still serve the call. Ask the user to check it with `aactl status`.", e.Socket)
		}
		if op, ok := errors.AsType[*net.OpError](cause); ok {
			cause = op.Err
		}
		return fmt.Sprintf("cannot reach the daemon at %s: %v. Ask the user to %s.", e.Socket, cause, e.startHint)
	}
	refusal := gate.Refusal(err)
	if refusal.Code != gate.CodeUnauthorized {
		return refusal.Message
	}
	return fmt.Sprintf(
		"%s. The token file is %s (set by %s). Ask the owner to remove that file and write a new one with `aactl agent add NAME --user %d --token-file %s` "+
			"(with --cooperative if that is the owner's own account), or with `aactl agent rotate NAME --token-file FILE` if the agent exists. Then try again.",
		strings.TrimSuffix(refusal.Message, "."), e.TokenFile, api.EnvTokenFile, os.Getuid(), escape.Word(e.TokenFile))
}
