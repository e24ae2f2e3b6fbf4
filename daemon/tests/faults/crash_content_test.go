package faults

import (
	"io"
	"strings"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// The tests look for secret in every file once it has been removed, and for kept in what must stay.
const (
	secret = "hunter2-must-go"
	kept   = "this-must-stay"
)

func (f *fixture) upload(content string) (api.Attachment, error) {
	return f.agent.Upload(ctx, strings.NewReader(content), int64(len(content)))
}

// proposeWith proposes a checkpoint that has content as its attachment.
func (f *fixture) proposeWith(title, content string) api.Proposal {
	f.t.Helper()
	uploaded, err := f.upload(content)
	dt.Must(f.t, err)
	p, err := f.agent.ProposeCheckpoint(ctx, api.CheckpointRequest{
		Action: api.Action{Title: title}, Attachments: []api.NamedAttachment{{Name: "notes", Digest: uploaded.Digest}},
	})
	dt.Must(f.t, err)
	return p
}

func (f *fixture) wantAttachment(content string) {
	f.t.Helper()
	var got strings.Builder
	dt.Must(f.t, f.Reviewer.Attachment(ctx, gate.Digest([]byte(content)), &got))
}

func (f *fixture) storedBytes(agent string) int64 {
	f.t.Helper()
	agents, err := f.Reviewer.Agents(ctx)
	dt.Must(f.t, err)
	for _, a := range agents {
		if a.Name == agent {
			return a.StoredBytes
		}
	}
	f.t.Fatalf("there is no agent %s", agent)
	return 0
}

func (f *fixture) prune() (api.Pruned, error) {
	return f.Reviewer.Prune(ctx, time.Now().Add(time.Minute))
}

func TestKillAtEveryWriteOfAnUpload(t *testing.T) {
	t.Parallel()
	content := documentWith("Notes", secret, 40<<10)
	atEveryWrite(t, 6, func(t *testing.T, kill *killPoint) {
		f := newFixture(t, "").start()
		var answer api.Attachment
		kill.during(f, func() (err error) {
			answer, err = f.upload(content)
			return err
		})
		f.Start()
		if answer.Digest != "" {
			f.wantAttachment(content)
		}
		p := f.proposeWith("Look", content)
		f.wantAttachment(content)
		f.Decide(api.Redact, f.reject(p))
		f.wantNoCopy(secret)
		if n := f.storedBytes(f.agent.Name); n != 0 {
			t.Errorf("the agent is still charged for %d bytes", n)
		}
		f.wantVerified()
	})
}

// An upload of several transactions is cut off when some of them have committed.
func TestKillDuringALargeUploadLeavesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "").start()
	content, stalled := documentWith("Notes", secret, 5<<20), make(chan struct{})
	failed := make(chan error)
	go func() {
		_, err := f.agent.Upload(ctx, io.MultiReader(strings.NewReader(content), stalledReader(stalled)), 2*int64(len(content)))
		failed <- err
	}()
	dt.Eventually(t, "the first chunks", func() bool { return f.databaseBytes() > 4<<20 })
	f.Kill()
	if close(stalled); <-failed == nil {
		t.Fatal("half an upload was acknowledged")
	}
	f.Start()
	_, err := f.prune()
	dt.Must(t, err)
	f.wantNoCopy(secret)
	if size, charged := f.databaseBytes(), f.storedBytes(f.agent.Name); size > 1<<20 || charged != 0 {
		t.Errorf("the database has %d bytes, and the agent is charged for %d", size, charged)
	}
	f.wantVerified()
}

// stalledReader ends when it is closed.
type stalledReader chan struct{}

func (r stalledReader) Read([]byte) (int, error) {
	<-r
	return 0, io.EOF
}

func TestKillAtEveryWriteOfARemoval(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*fixture, []api.Proposal) error{
		"redact": func(f *fixture, closed []api.Proposal) (err error) {
			for i := 0; err == nil && i < len(closed); i++ {
				_, err = f.Reviewer.Decide(ctx, api.Redact, closed[i].ID, closed[i].Digest)
			}
			return err
		},
		"prune": func(f *fixture, _ []api.Proposal) error {
			_, err := f.prune()
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			atEveryWrite(t, 6, func(t *testing.T, kill *killPoint) {
				f := newFixture(t, "").start()
				closed := []api.Proposal{
					f.reject(f.agent.Submit(documentWith("Closed", secret, 6<<10))),
					f.reject(f.proposeWith("Closed", documentWith("Notes", secret, 6<<10))),
				}
				// What is stored later moves into the pages that are freed.
				attachment := documentWith("Notes", kept, 6<<10)
				open := f.proposeWith("Open", attachment)
				if f.filesWith(secret) == nil {
					t.Fatal("the search does not find what is stored")
				}
				kill.during(f, func() error { return remove(f, closed) })
				f.Start()
				f.wantVerified()

				dt.Must(t, remove(f, closed))
				f.wantNoCopy(secret)
				for _, p := range closed {
					f.wantSteps(p, "rejected redacted")
				}
				f.wantAttachment(attachment)
				f.Decide(api.Approve, open)
				f.wantVerified()
			})
		})
	}
}

// A plan's output is in a file of its own until the outcome is stored.
func TestKillAtEveryWriteOfAnOutputLeavesNothingToARedaction(t *testing.T) {
	t.Parallel()
	atEveryWrite(t, 4, func(t *testing.T, kill *killPoint) {
		q := newBusyQueue(t)
		q.Decide(api.Revoke, q.queued)
		kill.during(q.fixture, func() error {
			q.upstream.On("send", "")
			_, err := q.agent.Status(ctx, q.running.ID, time.Minute)
			return err
		})
		q.restart()
		if q.Review(q.running.ID).State == gate.Unknown {
			q.Decide(api.Abandon, q.running)
		}
		q.Decide(api.Redact, q.running)
		q.wantNoCopy("step 2")
		q.wantVerified()
	})
}

// The file of a plan's output outlives its outcome if it could not be removed, or the disk was too full to store it.
func TestKillDuringARedactionLeavesNoOutputFile(t *testing.T) {
	t.Parallel()
	q := newBusyQueue(t)
	lift := q.Inject("unlinkat", "error=EIO")
	q.upstream.On("send", "")
	_, err := q.agent.Status(ctx, q.queued.ID, time.Minute)
	dt.Must(t, err)
	lift()
	q.Inject("unlinkat", sigkill)
	if _, err := q.Reviewer.Decide(ctx, api.Redact, q.running.ID, q.running.Digest); err == nil {
		t.Fatal("the daemon answered, so the kill missed its step")
	}
	q.Kill()
	q.Start()
	q.Decide(api.Redact, q.running)
	q.wantNoCopy("step 2")
	q.wantVerified()
}

func TestKillDuringABackupLeavesNothingToARedaction(t *testing.T) {
	t.Parallel()
	atEveryWrite(t, 3, func(t *testing.T, kill *killPoint) {
		f := newFixture(t, "").start()
		p := f.reject(f.agent.Submit(documentWith("Closed", secret, 6<<10)))
		backUp := func() error {
			_, err := f.Reviewer.Backup(ctx, io.Discard)
			return err
		}
		kill.during(f, backUp)
		f.Start()
		f.Decide(api.Redact, p)
		f.wantNoCopy(secret)
		dt.Must(t, backUp())
		f.wantVerified()
	})
}
