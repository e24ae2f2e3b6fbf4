package adapter

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// callTimeout is how long the daemon has to answer, beyond any wait that was asked of it.
const callTimeout = 20 * time.Second

// Link is the way to the daemon, and knows what to fix when it fails.
type Link struct {
	*apiclient.Agent
	// reviewer relays answers from the chat. It is nil if the daemon is at the far end of a forwarded socket.
	reviewer          *apiclient.Reviewer
	socket, tokenFile string
	// start tells how to get a daemon behind the socket.
	start string
}

// LinkFromEnv returns the link that the environment selects. It opens nothing yet.
func LinkFromEnv() *Link {
	layout := api.LayoutFromEnv()
	l := &Link{socket: layout.AgentSocket, tokenFile: apiclient.TokenFile()}
	switch forwarded := os.Getenv(api.EnvAgentSocket); {
	case forwarded != "":
		l.socket = forwarded
		l.start = "check that " + api.EnvAgentSocket + " is still forwarded, and to start agentapprovalsd at its other end"
	case layout.System:
		l.start = "run `sudo systemctl start agentapprovals` or, for an `agentapprovalsd --dir DIR` daemon, to set " +
			api.EnvServiceDir + "=DIR in this MCP server's environment"
	default:
		l.start = "run `agentapprovalsd --dir " + escape.Word(layout.State) + "`"
	}
	if l.socket == layout.AgentSocket {
		l.reviewer = apiclient.NewReviewer(apiclient.Socket(layout.ReviewerSocket))
	}
	l.Agent = apiclient.NewAgent(apiclient.Socket(l.socket), l.token)
	return l
}

func (l *Link) token() (string, error) {
	token, err := apiclient.ReadToken(l.tokenFile)
	if err != nil {
		return "", gate.Errorf(gate.CodeUnauthorized, "%v", err)
	}
	return token, nil
}

// explain returns the refusal for err, with the remedy where that lies outside the daemon.
func (l *Link) explain(err error) *gate.Error {
	if silence, ok := errors.AsType[*apiclient.UnreachableError](err); ok {
		return &gate.Error{Code: gate.CodeUnavailable, Message: l.unreachable(silence.Err)}
	}
	refusal := gate.Refusal(err)
	if refusal.Code != gate.CodeUnauthorized {
		return refusal
	}
	return &gate.Error{Code: gate.CodeUnauthorized, Message: fmt.Sprintf(
		"%s. The token file is %s (set by %s). Ask the owner to remove any such file and write it anew with `aactl agent add NAME --user %d --token-file %s` "+
			"(with --cooperative if that is the owner's own account), or with `aactl agent rotate NAME --token-file FILE` if the agent exists. Then call again.",
		strings.TrimSuffix(refusal.Message, "."), l.tokenFile, api.EnvTokenFile, os.Getuid(), escape.Word(l.tokenFile))}
}

func (l *Link) unreachable(cause error) string {
	if errors.Is(cause, context.DeadlineExceeded) {
		return fmt.Sprintf("the daemon at %s did not answer in time, and may yet serve the call. "+
			"Ask the user to check it with `aactl status`. Repeating the same call is safe.", l.socket)
	}
	if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err
	}
	return fmt.Sprintf("cannot reach the daemon at %s: %v. Ask the user to %s. Repeating the same call is then safe.", l.socket, cause, l.start)
}
