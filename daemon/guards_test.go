package daemon_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// SIGKILL spares the page cache, so only a sync that fails shows that the answer waits for one.
func TestNothingIsAcknowledgedBeforeItsSync(t *testing.T) {
	d := dt.Start(t, "")
	p := d.Agent("a").Submit(dt.Document("T"))
	d.Inject("fsync,fdatasync", "error=EIO")
	_, err := d.Reviewer.Decide(ctx, api.Approve, p.ID, p.Digest)
	want(t, "the approval being acknowledged", err == nil, false)
	want(t, "the daemon still running", d.Running(), true)
	d.Kill()
}

func TestBodyOfUnstatedLengthIsLimited(t *testing.T) {
	d := dt.Start(t, "")
	token := d.Agent("a").Token
	conn, err := net.Dial("unix", d.AgentSocket)
	dt.Must(t, err)
	defer conn.Close()
	body := strings.Repeat(" ", api.MaxBodyBytes+1)
	// The refusal may cut the write short.
	fmt.Fprintf(conn, "GET /v1/rules HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nConnection: close\r\n"+
		"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", token, len(body), body)
	answer, _ := io.ReadAll(conn)
	wantIn(t, string(answer), `"code":"limit"`)
}

func TestPlanWaitsForTheCallBeforeIt(t *testing.T) {
	r := newRig(t, "")
	one, two := r.set("50"), r.set("60")
	r.u.On("set", "hold")
	first := r.approving(ctx, one)
	r.u.AwaitCall("set")
	second := r.approving(ctx, two)
	dt.Eventually(t, "the second claim", func() bool { return r.Review(two.ID).State != gate.Pending })
	// Time for it to read the old value and call, were it free to.
	_, err := r.a.Status(ctx, two.ID, time.Second)
	dt.Must(t, err)
	r.u.On("set", "")
	want(t, "the outcomes", <-first+", "+<-second, "applied verified, failed drift")
	r.wantCalls("set", `{"value":50}`)
}
