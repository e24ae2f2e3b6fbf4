package bench

import (
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func BenchmarkAttachment(b *testing.B) {
	const size = 100 << 20
	d := dt.Start(b, unlimited)
	a := d.Agent("a")
	var uploaded api.Attachment
	in := timed(func() {
		var err error
		uploaded, err = a.Upload(ctx, io.LimitReader(rand.Reader, size), size)
		dt.Must(b, err)
	})
	p, err := a.ProposeCheckpoint(ctx, api.CheckpointRequest{Action: api.Action{Title: "Large"}, Attachments: []api.NamedAttachment{{Name: "input", Digest: uploaded.Digest}}})
	dt.Must(b, err)
	out := run(b, d.Command(d.Owner, "aactl", "show", p.ID, "--attachment", "input"))
	_, err = d.Reviewer.Backup(ctx, io.Discard)
	dt.Must(b, err)
	d.Decide(api.Approve, p)
	removed := timed(func() { d.Decide(api.Redact, p) })
	fmt.Printf("  100 MiB: in %v, out %v, redacted in %v\n", in, out, removed)
	memory(b, "Daemon, peak with a 100 MiB attachment", d.PID(), "VmHWM", 64)
}

func BenchmarkWaiters(b *testing.B) {
	const waiters, size = 1024, 4_000_000
	u := dt.NewUpstream(b, dt.Self())
	u.On("send", `{"content":[{"type":"text","text":"`+strings.Repeat("x", size)+`"}]}`)
	d := dt.Start(b, unlimited+u.Config("u"))
	a := d.Agent("a")
	called, err := a.Call(ctx, "u", "propose_send", []byte("{}"))
	dt.Must(b, err)
	ended := make(chan error, waiters+1)
	for range waiters + 1 {
		go func() {
			got, err := a.Status(ctx, called.Plan.ID, api.MaxWait)
			if err == nil && len(got.Result) < size {
				err = fmt.Errorf("the result has %d bytes", len(got.Result))
			}
			ended <- err
		}()
	}
	// One too many is refused, which shows that the others are all waiting.
	dt.WantCode(b, <-ended, gate.CodeLimit)
	fmt.Printf("  all answered in %v\n", timed(func() {
		d.Decide(api.Approve, *called.Plan)
		for range waiters {
			dt.Must(b, <-ended)
		}
	}))
	memory(b, "Daemon, peak with 1,024 waiters on 4 MB", d.PID(), "VmHWM", 128)
}
