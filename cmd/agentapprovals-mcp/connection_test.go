package main

import (
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestDaemonDownThenRestarted(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	d.Stop()
	h, request := a.Host(), dt.Args{Markdown: dt.Document("One"), RequestKey: "k"}
	wantText(t, listTools(t, h)["request_approval"].Description, "check_markdown gives the rules")
	wantText(t, h.Refused("request_approval", request, gate.CodeUnavailable).Message, d.AgentSocket, "agentapprovalsd --dir "+d.State)

	d.Start()
	p := h.Proposal("request_approval", request)
	d.Kill()
	d.Start()
	if again := h.Proposal("request_approval", request); !reflect.DeepEqual(again, p) {
		t.Errorf("after a restart got %+v, want %+v", again, p)
	}
}

func TestHungDaemonDoesNotHoldTheList(t *testing.T) {
	d := dt.Start(t, "")
	h := d.Agent("a").Host()
	d.Signal(syscall.SIGSTOP)
	defer d.Signal(syscall.SIGCONT)
	dt.Eventually(t, "a list without rules", func() bool {
		return strings.Contains(listTools(t, h)["check_markdown"].Description, "check_markdown gives the rules")
	})
}

func TestTokenIsReadAtEachCall(t *testing.T) {
	a := dt.Start(t, "").Agent("a")
	id := dt.Args{ProposalID: a.Submit(dt.Document("One")).ID}
	dt.Must(t, os.Remove(a.TokenFile))
	h := a.Host()
	wrong, _ := apiclient.NewToken()
	for _, next := range []string{wrong, wrong + "\nsecond line", "\uFEFF" + a.Token + "\r\n"} {
		wantText(t, listTools(t, h)["check_markdown"].Description, "check_markdown gives the rules")
		message := h.Refused("approval_status", id, gate.CodeUnauthorized).Message
		wantText(t, message, a.TokenFile, "aactl agent add")
		if strings.Contains(message, wrong) {
			t.Errorf("the token is in: %s", message)
		}
		dt.Must(t, os.WriteFile(a.TokenFile, []byte(next), 0o600))
	}
	h.Proposal("approval_status", id)
}

func TestForwardedSocketComesFirst(t *testing.T) {
	d := dt.Start(t, "")
	a := d.Agent("a")
	cmd := a.Adapter()
	cmd.Env = append(cmd.Env, api.EnvServiceDir+"="+t.TempDir(), api.EnvAgentSocket+"="+d.AgentSocket)
	h, id := dt.Connect(t, cmd, nil), dt.Args{ProposalID: a.Submit(dt.Document("One")).ID}
	h.Proposal("approval_status", id)
	d.Stop()
	wantText(t, h.Refused("approval_status", id, gate.CodeUnavailable).Message, d.AgentSocket, api.EnvAgentSocket)
}
