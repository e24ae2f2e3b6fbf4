package gate_test

import (
	"testing"
	"testing/synctest"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export"
	"agentapprovals/gate"
	"agentapprovals/gate/document"
)

// slow is a folder that writes once proceed is closed.
type slow struct {
	export.Folder
	proceed chan struct{}
}

func (s slow) Create(id string, b []byte) error {
	<-s.proceed
	return s.Folder.Create(id, b)
}

func TestWaiterOnARunningExportGetsItsOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		folder := slow{r.folder, make(chan struct{})}
		r.setKind(api.KindDocument, document.Kind{Rules: rules, Destination: folder})
		a := r.agent("a", false)
		p := r.propose(a, "A")
		heard := make(chan gate.State, 1)
		// The export is claimed and waited for before the approval has been answered.
		r.afterUpdate = func() {
			go func() { _, _ = a.Export(t.Context(), p.ID) }()
			synctest.Wait()
			go func() {
				v, _ := a.Wait(t.Context(), p.ID)()
				heard <- v.State
			}()
			synctest.Wait()
		}
		_, err := r.owner.Approve(t.Context(), p)
		synctest.Wait()
		close(folder.proceed)
		dt.Must(t, err)
		if got := <-heard; got != gate.Exported {
			t.Fatalf("one who waited on a running export heard %q", got)
		}
	})
}
