package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// deployAction adds its input to a file, so that the file tells how often it ran, and with what.
const deployAction = `
[upstream.ops.action.deploy]
run     = ["sh", "-c", 'cat "$1" >>"$2"; echo deployed', "sh", "{manifest}", %q]
preview = ["cat", "{manifest}"]
check   = ["cmp", "{manifest}", %[1]q]
params.manifest = { type = "file" }
`

// The steps are the upload, the preview and proposal, the approval, the claim, the run, the check and the outcome.
func TestKillAtEveryWriteOfAnAction(t *testing.T) {
	t.Parallel()
	const content = "replicas: 3\n"
	atEveryWrite(t, 9, func(t *testing.T, kill *killPoint) {
		live := filepath.Join(dt.TempDir(t, dt.Self()), "live")
		f := newFixture(t, fmt.Sprintf(deployAction, live)).start()
		runs := func() int {
			text, _ := os.ReadFile(live)
			return strings.Count(string(text), content)
		}
		propose := func() (api.Proposal, error) {
			stored, err := f.upload(content)
			if err != nil {
				return api.Proposal{}, err
			}
			called, err := f.agent.Call(ctx, "ops", "propose_deploy", fmt.Appendf(nil, `{"manifest":{"name":"m","digest":%q,"size":%d}}`, stored.Digest, stored.Size))
			if err != nil {
				return api.Proposal{}, err
			}
			return *called.Plan, nil
		}
		var p, answer api.Proposal
		kill.during(f, func() (err error) {
			if p, err = propose(); err == nil {
				answer, err = f.execute(p)
			}
			return err
		})
		f.Start()
		if p.ID == "" {
			var err error
			p, err = propose()
			dt.Must(t, err)
		}

		state := f.Review(p.ID).State
		if answer.State == gate.Applied && state != gate.Applied || state == gate.Pending && runs() != 0 {
			t.Fatalf("the plan is %s after %d runs, and the answer was %q", state, runs(), answer.State)
		}
		if got, err := f.execute(p); (state == gate.Pending) != (err == nil && got.State == gate.Applied) {
			t.Fatalf("the plan was %s, and approving it gave %s (%v)", state, got.State, err)
		}
		if state == gate.Unknown {
			_, _ = f.Reviewer.Decide(ctx, api.Reconcile, p.ID, p.Digest) // It stays unknown if the program had not run.
		}
		if state = f.Review(p.ID).State; runs() > 1 || state == gate.Applied && runs() != 1 || state != gate.Applied && state != gate.Unknown {
			t.Fatalf("the plan is %s after %d runs", state, runs())
		}
		f.wantVerified()
	})
}
