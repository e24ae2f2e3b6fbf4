package daemontest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/gate"
)

// Agent is a registered agent, with a client connected as its UID.
type Agent struct {
	*apiclient.Agent
	Name      string
	UID       uint32
	Token     string
	TokenFile string

	daemon *Daemon
}

// Agent adds an agent: under AgentUID if the daemon is isolated, and else as a cooperative one.
func (d *Daemon) Agent(name string) *Agent {
	d.t.Helper()
	if d.Service != Self() {
		return d.AgentAs(name, AgentUID)
	}
	return d.AgentAs(name, Self())
}

// AgentAs adds an agent under uid, as a cooperative one if that is the owner's.
func (d *Daemon) AgentAs(name string, uid uint32) *Agent {
	d.t.Helper()
	token, hash := apiclient.NewToken()
	_, err := d.Reviewer.AddAgent(context.Background(), api.NewAgent{Name: name, UID: &uid, TokenHash: hash, Cooperative: uid == d.Owner})
	Must(d.t, err)
	a := &Agent{Name: name, UID: uid, Token: token, TokenFile: filepath.Join(TempDir(d.t, uid), "token"), daemon: d}
	Must(d.t, os.WriteFile(a.TokenFile, []byte(token+"\n"), 0o600))
	Must(d.t, os.Chown(a.TokenFile, int(uid), -1))
	a.Agent = d.Client(uid, token)
	return a
}

// Client returns a client of the agent socket with any UID and token.
func (d *Daemon) Client(uid uint32, token string) *apiclient.Agent {
	c := apiclient.NewAgent(DialAs(d.AgentSocket, uid), func() (string, error) { return token, nil })
	d.t.Cleanup(c.Close)
	return c
}

// Adapter returns agentapprovals-mcp, as this agent's host would start it.
func (a *Agent) Adapter(args ...string) *exec.Cmd {
	cmd := a.daemon.Command(a.UID, "agentapprovals-mcp", args...)
	cmd.Env = append(cmd.Env, api.EnvTokenFile+"="+a.TokenFile)
	return cmd
}

// Submit proposes a document under a fresh key, and ends the test if it is refused.
func (a *Agent) Submit(markdown string) api.Proposal {
	a.daemon.t.Helper()
	p, err := a.ProposeDocument(context.Background(), markdown, rand.Text())
	Must(a.daemon.t, err)
	return p
}

// Decide applies a verb as the owner, and ends the test if it is refused.
func (d *Daemon) Decide(verb api.Verb, p api.Proposal) api.Proposal {
	d.t.Helper()
	p, err := d.Reviewer.Decide(context.Background(), verb, p.ID, p.Digest)
	Must(d.t, err)
	return p
}

// Review returns a proposal as the owner sees it.
func (d *Daemon) Review(id string) api.Review {
	d.t.Helper()
	r, err := d.Reviewer.Review(context.Background(), id)
	Must(d.t, err)
	return r
}

// WantState fails the test unless the proposal is in that state.
func (d *Daemon) WantState(id string, want gate.State) {
	d.t.Helper()
	if got := d.Review(id).State; got != want {
		d.t.Fatalf("%s is %s, want %s", id, got, want)
	}
}

// Events returns the whole log, or one proposal's part of it.
func (d *Daemon) Events(id string) []gate.Event {
	d.t.Helper()
	var all []gate.Event
	for q := (gate.EventQuery{ProposalID: id}); ; q.After = all[len(all)-1].Seq {
		page, err := d.Reviewer.Events(context.Background(), q, 0)
		Must(d.t, err)
		if len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

// Document returns a document that passes the default checks.
func Document(title string) string {
	return fmt.Sprintf("# %s\n\n## Summary\n\nShort.\n\n## Details\n\nLonger.\n\n## Verification\n\nThe tests pass.\n", title)
}

// WantCode fails the test unless err is a refusal with that code, which it returns.
func WantCode(t testing.TB, err error, want gate.Code) gate.Error {
	t.Helper()
	e, ok := errors.AsType[*gate.Error](err)
	if !ok || e.Code != want {
		t.Fatalf("got %#v, want a refusal with code %s", err, want)
	}
	return *e
}
