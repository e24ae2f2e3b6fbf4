package gate_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export"
	"agentapprovals/gate"
	"agentapprovals/gate/document"
)

func TestChatIsNotInheritedWithAName(t *testing.T) {
	r := newRig(t)
	p := r.must(r.agent("a", false).Propose(t.Context(), gate.Submission{Kind: api.KindCheckpoint, Request: []byte(`{"title":"Deploy"}`)}))
	r.remove("a")
	r.agent("a", true)
	_, err := r.owner.Chat().Approve(t.Context(), p)
	dt.WantCode(t, err, gate.CodeUnauthorized)
}

func TestFormerOwnerGetsNoMoreEvents(t *testing.T) {
	r := newRig(t)
	r.afterEvents = func() {
		r.policy.Owner = new(uint32(ownerUID + 100))
		r.gate.Configure(r.policy)
		dt.Must(t, r.gate.Note(gate.Event{Type: gate.EventRefused}))
	}
	_, err := r.owner.Events(t.Context(), gate.EventQuery{})
	dt.WantCode(t, err, gate.CodeUnauthorized)
}

func TestAgentsShareNoListAndNoKey(t *testing.T) {
	r := newRig(t)
	a, b := r.agent("a", false), r.agent("b", false)
	if r.propose(a, "A").ID == r.propose(b, "A").ID {
		t.Fatal("one agent's key gave it another's proposal")
	}
	if page, err := b.List(api.KindDocument, 0, 10); err != nil || len(page.Views) != 1 || page.Views[0].Agent != "b" {
		t.Fatalf("b's list is %+v, %v", page, err)
	}
}

func TestEndedTokenCommitsNothing(t *testing.T) {
	r := newRig(t)
	a, b := r.agent("a", false), r.agent("b", false)
	p := r.approved(a)
	r.beforeUpdate = func() {
		_, err := r.owner.RotateAgent("a", gate.Digest([]byte("another")))
		dt.Must(t, err)
	}
	_, err := a.Export(t.Context(), p.ID)
	dt.WantCode(t, err, gate.CodeUnauthorized)
	r.wantStored(p, gate.Approved)

	r.beforeUpdate = func() { r.remove("b") }
	_, err = b.Propose(t.Context(), gate.Submission{Kind: api.KindDocument, Request: []byte(dt.Document("B"))})
	dt.WantCode(t, err, gate.CodeUnauthorized)
	dt.WantCode(t, b.NoteRead("u", "get", nil), gate.CodeUnauthorized)
}

func TestDigestCountsInTheCommit(t *testing.T) {
	r := newRig(t)
	p := r.propose(r.agent("a", false), "A")
	r.beforeUpdate = func() { r.must(r.owner.Edit(t.Context(), p, []byte(dt.Document("B")), "")) }
	_, err := r.owner.Revoke(t.Context(), p)
	dt.WantCode(t, err, gate.CodeConflict)
	r.wantStored(p, gate.Approved)
}

func TestChangedBytesAreNeitherShownNorExported(t *testing.T) {
	r := newRig(t)
	a := r.agent("a", false)
	p := r.approved(a)
	r.damage = "One more line.\n"
	if _, err := r.owner.Review(p.ID); err == nil {
		t.Error("they were shown")
	}
	if _, err := a.Export(t.Context(), p.ID); err == nil {
		t.Error("they were exported")
	}
	r.wantStored(p, gate.Approved)
}

func TestDeadlineCountsInTheCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		a := r.agent("a", false)
		p := r.approved(a)
		r.beforeUpdate = func() { time.Sleep(ttl) }
		_, err := a.Export(t.Context(), p.ID)
		dt.WantCode(t, err, gate.CodeWrongState)

		p = r.propose(r.agent("b", false), "B")
		r.beforeUpdate = func() { time.Sleep(ttl) }
		_, err = r.owner.Approve(t.Context(), p)
		dt.WantCode(t, err, gate.CodeWrongState)
	})
}

func TestSlowExportWritesNoReplacedPayload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		a := r.agent("a", false)
		p := r.approved(a)
		r.beforeUpdate = func() {
			time.Sleep(ttl)
			r.must(r.owner.Renew(t.Context(), p))
			r.must(r.owner.Edit(t.Context(), p, []byte(dt.Document("B")), ""))
		}
		_, err := a.Export(t.Context(), p.ID)
		dt.WantCode(t, err, gate.CodeWrongState)
		r.must(a.Export(t.Context(), p.ID))
		dt.Must(t, r.folder.Verify(p.ID, []byte(dt.Document("B"))))
	})
}

func TestClosedGateClaimsNothing(t *testing.T) {
	r := newRig(t)
	a := r.agent("a", false)
	p := r.approved(a)
	r.close()
	_, err := a.Export(t.Context(), p.ID)
	dt.WantCode(t, err, gate.CodeUnavailable)
	r.wantStored(p, gate.Approved)
}

// lossy is a folder that drops a file's last byte, and reports success.
type lossy struct{ export.Folder }

func (l lossy) Create(id string, b []byte) error { return l.Folder.Create(id, b[:len(b)-1]) }

func TestExportThatReadsBackWrongIsUnknown(t *testing.T) {
	r := newRig(t)
	r.setKind(api.KindDocument, document.Kind{Rules: rules, Destination: lossy{r.folder}})
	a := r.agent("a", false)
	r.wantStored(r.must(a.Export(t.Context(), r.approved(a).ID)), gate.Unknown)
}

func TestNoStepWithoutItsEvent(t *testing.T) {
	r := newRig(t)
	p := r.propose(r.agent("a", false), "A")
	r.appendErr = errors.New("no room for the event")
	if _, err := r.owner.Approve(t.Context(), p); !errors.Is(err, r.appendErr) {
		t.Fatalf("the approval gave %v", err)
	}
	r.wantStored(p, gate.Pending)
}

func TestRepeatsUnderNewKeysAreLimited(t *testing.T) {
	r := newRig(t)
	a := r.agent("a", false)
	var err error
	for key := 0; err == nil && key < 1100; key++ {
		_, err = a.Propose(t.Context(), gate.Submission{Kind: api.KindCheckpoint, Request: []byte(`{"title":"Deploy"}`), Key: fmt.Sprint(key)})
	}
	dt.WantCode(t, err, gate.CodeLimit)
}
