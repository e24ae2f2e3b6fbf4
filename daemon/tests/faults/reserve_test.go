package faults

import (
	"fmt"
	"os"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const largeDocumentBytes = 1_000_000

// onSmallDisk moves the whole state folder to a file system of its own, before the daemon starts.
func (f *fixture) onSmallDisk(size string) *fixture {
	config, err := os.ReadFile(f.Config)
	dt.Must(f.t, err)
	f.mountTmpfs(f.State, size)
	f.WriteConfig(string(config))
	return f
}

func (f *fixture) freeBytes() int64 { return freeBytes(f.t, f.State) }

// fillWithProposals proposes large documents until one is refused.
func (f *fixture) fillWithProposals() (stored []api.Proposal) {
	for {
		title := fmt.Sprint("Large ", len(stored))
		p, err := f.agent.ProposeDocument(ctx, documentWith(title, secret, largeDocumentBytes), title)
		if err != nil {
			f.wantDiskFull(err)
			return stored
		}
		stored = append(stored, p)
	}
}

func (f *fixture) wantDiskFull(err error) {
	f.t.Helper()
	dt.WantCode(f.t, err, gate.CodeUnavailable)
	f.wantError(err, "the disk under the database is full")
}

func TestRoomIsKeptForTheOwnersDecisions(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name                     string
		byAgent, byFile, restart bool
	}{
		{name: "an agent fills the disk", byAgent: true},
		{name: "another file fills it", byFile: true},
		{name: "both do, and the daemon starts on it", byAgent: true, byFile: true, restart: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, fmt.Sprintf("document.max_bytes = %d\n", 1<<20)).onSmallDisk("16m").start()
			pending, approved, plan := f.agent.Submit(dt.Document("Pending")), f.prepare(api.KindDocument), f.prepare(api.KindPlan)
			other := f.Agent("other")
			orphan := other.Submit(dt.Document("Of the other agent"))
			large := []api.Proposal{f.agent.Submit(documentWith("First", secret, largeDocumentBytes)), f.agent.Submit(documentWith("Second", secret, largeDocumentBytes))}
			if f.warnsOfFullDisk() {
				t.Fatal("the disk is called full too early")
			}

			removeFile := func() {}
			if c.byAgent {
				large = append(large, f.fillWithProposals()...)
			}
			if c.restart {
				f.Stop()
			}
			if c.byFile {
				removeFile = fillDisk(f, f.State)
			}
			if c.restart {
				f.Start()
			}
			f.wantAgentsRefused(pending)

			f.reject(pending)
			f.Decide(api.Revoke, approved)
			_, err := f.Reviewer.RemoveAgent(ctx, other.Name)
			dt.Must(t, err)
			f.WantState(orphan.ID, gate.Rejected)
			for _, p := range large {
				f.reject(p)
			}
			f.wantExecutedOnce(plan)
			f.Decide(api.Redact, large[0])
			_, err = f.prune()
			dt.Must(t, err)
			f.wantNoCopy(secret)
			if size := f.databaseBytes(); size > largeDocumentBytes/2 {
				t.Errorf("the database still has %d bytes, and the disk has %d free", size, f.freeBytes())
			}

			removeFile()
			f.wantAgentsServed()
			// The reserve is taken again, so it serves a second time.
			last := f.agent.Submit(dt.Document("Last"))
			fillDisk(f, f.State)
			f.reject(last)
			f.wantVerified()
		})
	}
}

func (f *fixture) wantAgentsRefused(pending api.Proposal) {
	f.t.Helper()
	if !f.warnsOfFullDisk() {
		f.t.Errorf("the status has no warning, with %d bytes free", f.freeBytes())
	}
	_, err := f.agent.ProposeDocument(ctx, dt.Document("Small"), "small")
	f.wantDiskFull(err)
	_, err = f.upload("small")
	f.wantDiskFull(err)
	_, err = f.agent.Call(ctx, "u", "look", []byte("{}"))
	if f.wantDiskFull(err); f.upstream.Calls("look") != nil {
		f.t.Error("a read was sent that is not in the log")
	}
	_, err = f.agent.Status(ctx, pending.ID, 0)
	dt.Must(f.t, err)
}

func (f *fixture) wantAgentsServed() {
	f.t.Helper()
	if f.warnsOfFullDisk() {
		f.t.Errorf("the status still has its warning, with %d bytes free", f.freeBytes())
	}
	f.wantExecutedOnce(f.prepare(api.KindDocument))
	_, err := f.agent.Call(ctx, "u", "look", []byte("{}"))
	dt.Must(f.t, err)
}

func TestUploadThatFillsTheDiskIsRefusedAndFreed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "").onSmallDisk("16m").start()
	pending := f.agent.Submit(dt.Document("Pending"))
	// The refusal comes before the end of the body, so the client may see only a closed connection.
	if _, err := f.upload(documentWith("Huge", secret, 20<<20)); err == nil {
		t.Fatal("an upload larger than the disk was taken")
	}
	dt.Eventually(t, "the room", func() bool { return !f.warnsOfFullDisk() })
	f.reject(pending)
	f.wantAgentsServed()
	f.wantVerified()
}

func TestPruneGivesSpaceBackToTheFileSystem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "").onSmallDisk("32m").start()
	const size = 12 << 20
	p := f.proposeWith("Large", documentWith("Notes", secret, size))
	// What is stored after it must not keep the file from shrinking.
	open := documentWith("Notes", kept, 100<<10)
	f.proposeWith("Open", open)
	before := f.freeBytes()
	removeFile := fillDisk(f, f.State)
	f.reject(p)
	_, err := f.prune()
	dt.Must(t, err)
	f.wantAgentsServed()
	if removeFile(); f.freeBytes()-before < size {
		t.Errorf("pruning %d bytes freed %d", size, f.freeBytes()-before)
	}
	f.wantNoCopy(secret)
	f.wantAttachment(open)
	f.wantVerified()
}
