package apiclient_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestMain(m *testing.M) { os.Exit(dt.Main(m)) }

func TestRefusalOfAnUnreadBodyArrives(t *testing.T) {
	d := dt.Start(t, "")
	// More than a socket holds, so the daemon hangs up in mid-write.
	_, err := d.Client(dt.Self(), "wrong").Check(t.Context(), strings.Repeat("x", api.MaxBodyBytes-100))
	dt.WantCode(t, err, gate.CodeUnauthorized)
}

func TestClientOutlivesARestart(t *testing.T) {
	d := dt.Start(t, "")
	c := d.Agent("a")
	_, err := c.Rules(t.Context())
	dt.Must(t, err)
	d.Kill()
	d.Start()
	_, err = c.ProposeDocument(t.Context(), dt.Document("T"), "key")
	dt.Must(t, err)

	d.Stop()
	_, err = c.Rules(t.Context())
	if _, ok := errors.AsType[*apiclient.UnreachableError](err); !ok {
		t.Fatalf("with no daemon the call gave %v", err)
	}
}
