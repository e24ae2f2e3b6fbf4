package daemon_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// onDisk returns all that the files of the daemon's database hold.
func onDisk(t *testing.T, d *dt.Daemon) (all string) {
	t.Helper()
	entries, err := os.ReadDir(d.Database())
	dt.Must(t, err)
	for _, e := range entries {
		all += read(t, filepath.Join(d.Database(), e.Name()))
	}
	return all
}

func verifyLog(t *testing.T, d *dt.Daemon) {
	t.Helper()
	if out, err := d.Command(d.Owner, "aactl", "log", "--verify").CombinedOutput(); err != nil {
		t.Fatalf("the log does not verify: %v: %s", err, out)
	}
}

func reject(t *testing.T, d *dt.Daemon, p api.Proposal) api.Proposal {
	t.Helper()
	p, err := d.Reviewer.Reject(ctx, p.ID, api.Rejection{Digest: p.Digest})
	dt.Must(t, err)
	return p
}

func prune(t *testing.T, d *dt.Daemon, before time.Time) int {
	t.Helper()
	pruned, err := d.Reviewer.Prune(ctx, before)
	dt.Must(t, err)
	return pruned.Proposals
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// attach uploads content, and proposes a checkpoint that names it.
func attach(t *testing.T, a *dt.Agent, title string, content []byte) api.Proposal {
	t.Helper()
	uploaded, err := a.Upload(ctx, bytes.NewReader(content), int64(len(content)))
	dt.Must(t, err)
	want(t, "the upload's digest", uploaded.Digest, gate.Digest(content))
	p, err := a.ProposeCheckpoint(ctx, api.CheckpointRequest{Action: api.Action{Title: title}, Attachments: []api.NamedAttachment{{Name: "input", Digest: uploaded.Digest}}})
	dt.Must(t, err)
	return p
}

func TestAttachmentIsStoredOnceAndKeptWhileAnythingNamesIt(t *testing.T) {
	d := dt.Start(t, "")
	a, b := d.Agent("a"), d.Agent("b")
	content := noise(3<<20 + 17)
	first := attach(t, a, "One", content)
	_, err := b.ProposeCheckpoint(ctx, api.CheckpointRequest{Action: api.Action{Title: "Borrowed"}, Attachments: []api.NamedAttachment{{Name: "x", Digest: gate.Digest(content)}}})
	dt.WantCode(t, err, gate.CodeNotFound)
	second := attach(t, b, "Two", content)

	d.Decide(api.Redact, reject(t, d, first))
	want(t, "the copies on the disk", strings.Count(onDisk(t, d), string(content[1<<20:][:32])), 1)
	var got bytes.Buffer
	dt.Must(t, d.Reviewer.Attachment(ctx, d.Review(second.ID).Attachments[0].Digest, &got))
	want(t, "the content being whole", bytes.Equal(got.Bytes(), content), true)
	verifyLog(t, d)

	d.Decide(api.Redact, d.Decide(api.Approve, second))
	dt.WantCode(t, d.Reviewer.Attachment(ctx, gate.Digest(content), io.Discard), gate.CodeNotFound)
	want(t, "the room being given back", len(onDisk(t, d)) < 1<<20, true)
	verifyLog(t, d)
	attach(t, a, "Empty", nil)
	verifyLog(t, d)
}

func TestLargeValueBeforeIsStoredOnce(t *testing.T) {
	r := newRig(t, "")
	value := `"` + hex.EncodeToString(noise(200<<10)) + `"`
	r.u.Put("value", value)
	var p api.Proposal
	for n := range 20 {
		p = r.set(fmt.Sprint(n))
	}
	r.Stop()
	want(t, "20 plans taking less room than 3 values", len(onDisk(t, r.Daemon)) < 3*len(value), true)
	r.Start()
	review := r.Review(p.ID)
	wantIn(t, review.Payload, `"beforeDigest":"`+gate.Digest([]byte(value)))
	want(t, "the first section holding the value", review.Sections[0].Before.Content == value, true)
	r.Decide(api.Approve, p)
	undo, err := r.a.Undo(ctx, "u", api.UndoRequest{PlanID: p.ID})
	dt.Must(t, err)
	want(t, "the undo", outcome(r.Decide(api.Approve, *undo.Plan)), "applied verified")
	want(t, "the value being back", r.u.Get("value") == value, true)
	verifyLog(t, r.Daemon)
}

func TestRewrittenFileIsStoredAndSentOnce(t *testing.T) {
	r := newRig(t, "")
	var lines []string
	for n := range 5000 {
		lines = append(lines, fmt.Sprint("line ", n, " of the file"))
	}
	r.u.Put("value", quote(strings.Join(lines, "\n")))
	lines[2500] = "the changed line"
	p := r.set(quote(strings.Join(lines, "\n")))
	wantIn(t, p.Diff, "\n+the changed line\n")
	review := r.Review(p.ID)
	want(t, "the copies in the review", strings.Count(fmt.Sprint(review.Payload, review.Contents), "the changed line"), 1)
	for _, s := range review.Sections {
		want(t, "a part of the payload being left out", strings.HasPrefix(s.Title, "Also"), false)
	}
	want(t, "the outcome", outcome(r.Decide(api.Approve, p)), "applied verified")
}

func TestQuotaCountsWhatTheOwnerHasNotApproved(t *testing.T) {
	d := dt.Start(t, "[limits]\nstored_bytes = 100000")
	a := d.Agent("a")
	large := func(title string) string { return dt.Document(title) + strings.Repeat("x", 30000) }
	approved, rejected, pending := a.Submit(large("A")), a.Submit(large("B")), a.Submit(large("C"))
	wantFull := func() {
		t.Helper()
		_, err := a.ProposeDocument(ctx, large("Too much"), "key")
		wantIn(t, dt.WantCode(t, err, gate.CodeLimit).Message, "limits.stored_bytes")
		_, err = a.Upload(ctx, bytes.NewReader(noise(30000)), 30000)
		dt.WantCode(t, err, gate.CodeLimit)
		want(t, "the warnings", warnings(t, d), api.WarnQuota)
	}
	reject(t, d, rejected)
	wantFull()
	d.Agent("b").Submit(large("Another agent's"))
	d.Decide(api.Approve, approved)
	a.Submit(large("D"))
	d.Stop()
	d.Start()
	wantFull()

	want(t, "the number closed an hour ago", prune(t, d, time.Now().Add(-time.Hour)), 0)
	want(t, "the number pruned", prune(t, d, time.Now().Add(time.Hour)), 1)
	a.Submit(large("E"))
	want(t, "the approved payload", d.Review(approved.ID).Payload, large("A"))
	want(t, "the pending payload", d.Review(pending.ID).Payload, large("C"))
	verifyLog(t, d)
}

func TestRepeatsUnderNewKeysCountAgainstTheQuota(t *testing.T) {
	d := dt.Start(t, unlimited+"stored_bytes = 20000")
	a := d.Agent("a").From(gate.Origin{Project: strings.Repeat("p", gate.MaxProjectBytes)})
	var err error
	for key := 0; err == nil && key < 30; key++ {
		_, err = a.ProposeDocument(ctx, dt.Document("T"), fmt.Sprint(key))
	}
	dt.WantCode(t, err, gate.CodeLimit)
	_, err = a.ProposeDocument(ctx, dt.Document("T"), "1")
	dt.Must(t, err)
}

func TestRedactionLeavesNoCopyOfAPlan(t *testing.T) {
	r := newRig(t, "")
	r.u.Put("value", `"hunter2-before`+strings.Repeat(" ", 40<<10)+`"`)
	r.u.On("set", "progress")
	p := r.plan("set", `{"value":"hunter2-argument","approval_note":"hunter2-note"}`)
	_, err := r.Reviewer.Decide(ctx, api.Redact, p.ID, p.Digest)
	dt.WantCode(t, err, gate.CodeWrongState)
	p, err = r.Reviewer.NoWait().Edit(ctx, p.ID, api.Edit{Digest: p.Digest, Content: []byte(`{"value":"hunter2-edit"}`)})
	dt.Must(t, err)
	dt.Eventually(t, "the output", func() bool { return strings.Contains(r.output(p), "step 2") })
	r.u.On("set", strings.Replace(refused, "quota", "hunter2-reply", 1))
	want(t, "the outcome", r.outcome(p), "failed upstream_error")
	wantIn(t, onDisk(t, r.Daemon), "hunter2")

	for range 2 {
		want(t, "the digest", r.Decide(api.Redact, p).Digest, p.Digest)
	}
	if left := regexp.MustCompile(`hunter2-\w+|step 2`).FindAllString(onDisk(t, r.Daemon), -1); left != nil {
		t.Fatalf("%q are still on the disk", left)
	}
	want(t, "what is left to show", r.Review(p.ID).Payload+r.output(p), "")
	want(t, "what the agent gets", r.outcome(p), "failed upstream_error")
	verifyLog(t, r.Daemon)
}

// SQLite moves rows between pages as their neighbours shrink, and could leave a copy where one was.
func TestRedactionLeavesNoCopyAmongManyNeighbours(t *testing.T) {
	d := dt.Start(t, unlimited)
	a := d.Agent("a")
	random := rand.New(rand.NewPCG(1, 2))
	var all []api.Proposal
	for n := range 400 {
		all = append(all, a.Submit(dt.Document(fmt.Sprint("T", n))+strings.Repeat(fmt.Sprintf("hunter2-%d ", n), 1+random.IntN(1<<random.IntN(9)))))
	}
	for _, n := range random.Perm(len(all)) {
		d.Decide(api.Redact, reject(t, d, all[n]))
		if secret := fmt.Sprintf("hunter2-%d ", n); strings.Contains(onDisk(t, d), secret) {
			t.Errorf("%s is still on the disk", secret)
		}
	}
}

func TestPrunedDocumentCanBeProposedAnew(t *testing.T) {
	d := dt.Start(t, "ttl = '1ms'")
	a := d.Agent("a")
	p := a.Submit(dt.Document("T"))
	dt.Eventually(t, "the expiry to be stored", func() bool { return prune(t, d, time.Now().Add(time.Hour)) == 1 })
	d.Reload("")
	_, err := d.Reviewer.Decide(ctx, api.Renew, p.ID, p.Digest)
	dt.WantCode(t, err, gate.CodeWrongState)
	want(t, "the same text again", a.Submit(dt.Document("T")).State, gate.Pending)
}
