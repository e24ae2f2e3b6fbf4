package faults

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// wantOldLog checks that the log starts with every old event and its content, and returns the events after those.
func (s *oldState) wantOldLog() (added []gate.Event) {
	s.t.Helper()
	records := s.audit()
	if len(records) < len(s.records) {
		s.t.Fatalf("the log has %d events, and had %d", len(records), len(s.records))
	}
	for i, old := range s.records {
		if now := records[i]; now.Event != old.Event || !bytes.Equal(now.Attachment, old.Attachment) {
			s.t.Fatalf("%+v with %d bytes has become %+v with %d", old.Event, len(old.Attachment), now.Event, len(now.Attachment))
		}
	}
	for _, r := range records[len(s.records):] {
		added = append(added, r.Event)
	}
	s.wantVerified()
	return added
}

// wantUpgraded checks that the only change is that the running plan has become unknown.
func (s *oldState) wantUpgraded() {
	s.t.Helper()
	running := s.proposals["running plan"].ID
	if added := s.wantOldLog(); len(added) != 1 || added[0].Type != gate.EventUnknown || added[0].ProposalID != running {
		s.t.Fatalf("the upgrade added the events %+v", added)
	}
	for name, old := range s.proposals {
		if old.ID == running {
			old.State = gate.Unknown
		}
		if now := s.Review(old.ID); now.State != old.State || now.Digest != old.Digest || now.Edited != old.Edited || !now.ExpiresAt.Equal(old.ExpiresAt) {
			s.t.Errorf("the %s has become %+v", name, now.Proposal)
		}
	}
	files, err := filepath.Glob(filepath.Join(s.Database(), "*"))
	if dt.Must(s.t, err); !slices.Equal(files, []string{s.db(), s.db() + "-shm", s.wal()}) {
		s.t.Errorf("the database's folder holds %v", files)
	}
}

// wantManualsProgramToAgree runs the program that the manual gives for checking a log.
func (f *fixture) wantManualsProgramToAgree() {
	f.t.Helper()
	manual, err := os.ReadFile("../../../docs/log.md")
	dt.Must(f.t, err)
	_, program, _ := strings.Cut(string(manual), "```python\n")
	program, _, _ = strings.Cut(program, "```")
	log, err := f.Command(f.Owner, "aactl", "log", "--json").Output()
	dt.Must(f.t, err)
	cmd := dt.Command(dt.Self(), dt.NeedProgram(f.t, "python3"), "-c", program)
	cmd.Stdin = bytes.NewReader(log)
	events := f.Events("")
	if out, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(out)) != events[len(events)-1].Hash {
		f.t.Errorf("the manual's program ended with %v: %s", err, out)
	}
}

func TestUpgradeFromTheFirstRelease(t *testing.T) {
	t.Parallel()
	old := writeOldState(t)
	// These share one upstream, so they take turns, and the one that changes it comes last.
	for _, c := range []struct {
		name string
		test func(*oldState)
	}{
		{"requests are recognised", (*oldState).wantRequestsRecognised},
		{"limits count what is stored", (*oldState).wantLimitsCounted},
		{"pins hold", (*oldState).wantPinsKept},
		{"old content can be removed", (*oldState).wantContentRemovable},
		{"grants heed what was refused", (*oldState).wantOldRefusalsHeeded},
		{"open proposals can be decided", (*oldState).wantProposalsDecidable},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := old.clone(t, "")
			s.Start()
			s.wantUpgraded()
			c.test(s)
			s.wantVerified()
		})
	}
}

func (s *oldState) wantRequestsRecognised() {
	want := func(name string) func(api.Proposal, error) {
		return func(p api.Proposal, err error) {
			s.t.Helper()
			if p.ID != s.proposals[name].ID {
				s.t.Errorf("sending the %s again gave %s, which is %s (%v)", name, p.ID, p.State, err)
			}
		}
	}
	want("pending document")(s.agent.ProposeDocument(ctx, dt.Document("Ünïcode notes"), "notes"))
	want("other agent's document")(s.other.ProposeDocument(ctx, dt.Document("Of the other agent"), "notes"))
	want("edited and exported document")(s.agent.ProposeDocument(ctx, dt.Document("As sent"), "a new key"))
	want("pending checkpoint")(s.agent.ProposeCheckpoint(ctx, oldAction))
	want("pending question")(s.agent.ProposeCheckpoint(ctx, oldQuestion))
	want("rejected plan")(s.propose("send", `{"count":1,"to":"x"}`), nil)
	want("unknown plan")(s.propose("send", `{"count":2,"to":"y"}`), nil)
	want("running plan")(s.propose("send", `{ "count": 3, "to": "z" }`), nil)
	want("edited plan")(s.propose("set", `{"value":42}`), nil)
	want("pending plan")(s.propose("set", `{"value":44}`), nil)

	_, err := s.agent.ProposeDocument(ctx, dt.Document("Other content"), "notes")
	dt.WantCode(s.t, err, gate.CodeConflict)
	_, err = s.other.Status(ctx, s.proposals["pending document"].ID, 0)
	dt.WantCode(s.t, err, gate.CodeNotFound)
}

func (s *oldState) wantLimitsCounted() {
	// Each proposal that was never approved counts with its payload, and a KiB for its rows.
	var unapproved int64
	for _, r := range s.records {
		if e := r.Event; e.Type == gate.EventProposed && e.Agent == s.agent.Name && !strings.Contains(s.steps(e.ProposalID), "approved") {
			unapproved += int64(len(r.Attachment)) + 1<<10
		}
	}
	if got := s.storedBytes(s.agent.Name); got != unapproved || got < int64(len(largeValue)) {
		s.t.Errorf("the agent is charged for %d bytes, want %d", got, unapproved)
	}
	for _, limit := range []string{fmt.Sprint("limits.stored_bytes = ", unapproved), "limits.pending = 4"} {
		s.Reload(limit + "\n")
		_, err := s.agent.ProposeDocument(ctx, dt.Document("One more"), "more")
		dt.WantCode(s.t, err, gate.CodeLimit)
	}
	s.reject(s.proposals["pending document"])
	_, err := s.agent.ProposeDocument(ctx, dt.Document("One more"), "more")
	dt.Must(s.t, err)
}

func (s *oldState) wantPinsKept() {
	s.upstream.Put("tools", strings.Replace(dt.UpstreamTools, `"name":"look"`, `"name":"look","description":"New"`, 1))
	defer s.upstream.Put("tools", dt.UpstreamTools)
	u, err := s.Reviewer.Upstream(ctx, "u")
	if dt.Must(s.t, err); len(u.Tools) == 0 {
		s.t.Fatalf("the upstream has no tools: %s", u.Error)
	}
	for _, tool := range u.Tools {
		if tool.Changed != (tool.Name == "look") {
			s.t.Errorf("%s counts as changed: %t", tool.Name, tool.Changed)
		}
	}
}

func (s *oldState) wantContentRemovable() {
	if s.filesWith(secret) == nil {
		s.t.Fatal("the search does not find what is stored")
	}
	s.reject(s.proposals["pending plan"])
	for _, name := range []string{"rejected document", "small rejected document", "pending plan"} {
		s.Decide(api.Redact, s.proposals[name])
	}
	s.wantNoCopy(secret)
	s.wantManualsProgramToAgree()
}

// wantOldRefusalsHeeded checks that a grant would not approve what 0.1.0 had rejected, or left unknown.
func (s *oldState) wantOldRefusalsHeeded() {
	preview, err := s.Reviewer.PreviewGrant(ctx, gate.Terms{Agent: s.agent.Name, Upstream: "u", Tool: "send", When: "true", Seconds: 60, Uses: 1})
	dt.Must(s.t, err)
	for _, name := range []string{"rejected plan", "unknown plan", "running plan"} {
		i := slices.IndexFunc(preview.Plans, func(t api.Trial) bool { return t.ID == s.proposals[name].ID })
		if i < 0 || !strings.Contains(preview.Plans[i].Mismatch, "the like of it") {
			s.t.Errorf("the %s is not held back in %+v", name, preview.Plans)
		}
	}
}

func (s *oldState) wantProposalsDecidable() {
	calls := len(s.upstream.Calls("set"))
	if p := s.Decide(api.Approve, s.proposals["pending plan"]); p.State != gate.Applied || s.upstream.Get("value") != "44" {
		s.t.Errorf("the pending plan is %s: %s", p.State, p.Message)
	}
	s.wantExecutedOnce(s.Decide(api.Approve, s.proposals["pending document"]))
	s.wantExecutedOnce(s.proposals["approved document"])
	s.wantExecutedOnce(s.proposals["edited and exported document"])
	s.reject(s.proposals["other agent's document"])
	s.Decide(api.Approve, s.proposals["pending checkpoint"])
	question, unknown := s.proposals["pending question"], s.proposals["unknown plan"]
	_, err := s.Reviewer.Choose(ctx, question.ID, api.Choice{Digest: question.Digest, Option: "b"})
	dt.Must(s.t, err)
	_, err = s.Reviewer.ReconcileAs(ctx, unknown.ID, unknown.Digest, gate.Failed)
	dt.Must(s.t, err)
	s.Decide(api.Abandon, s.proposals["running plan"])
	if sets, sends := len(s.upstream.Calls("set")), len(s.upstream.Calls("send")); sets != calls+1 || sends != 2 {
		s.t.Errorf("the upstream has had %d new calls of set, and %d of send in all", sets-calls, sends)
	}
	for name, p := range s.proposals {
		if out, err := s.Command(s.Owner, "aactl", "show", p.ID).CombinedOutput(); err != nil {
			s.t.Errorf("cannot show the %s: %v\n%s", name, err, out)
		}
	}
	s.wantOldLog()
	s.wantManualsProgramToAgree()
}

// restoreBackup runs `aactl restore` with the backup that 0.1.0 made.
func (s *oldState) restoreBackup() {
	file := filepath.Join(s.t.TempDir(), "backup.db")
	dt.Must(s.t, os.WriteFile(file, s.backup, 0o600))
	if out, err := s.Command(s.Owner, "aactl", "restore", file).CombinedOutput(); err != nil {
		s.t.Fatalf("aactl restore: %v\n%s", err, out)
	}
}

// wantRestored checks that all that was open in the backup is closed, once, and that the rest is as it was.
func (s *oldState) wantRestored() {
	s.t.Helper()
	added := s.wantOldLog()
	if slices.IndexFunc(added, func(e gate.Event) bool { return e.Type == gate.EventRestored }) != len(added)-1 || len(added) == 0 {
		s.t.Fatalf("the restore added the events %+v", added)
	}
	for name, p := range s.proposals {
		switch {
		case p.State == gate.Running:
			p.State = gate.Unknown
		case p.State == gate.Pending || name == "approved document":
			p.State = gate.Expired
		}
		s.WantState(p.ID, p.State)
	}
}

func TestBackupOfTheFirstReleaseRestores(t *testing.T) {
	t.Parallel()
	s := writeOldState(t)
	s.Start()
	s.Decide(api.Approve, s.proposals["pending checkpoint"])
	s.Stop()
	s.restoreBackup()
	s.Start()
	s.wantRestored()
	s.wantExecutedOnce(s.Decide(api.Approve, s.Decide(api.Renew, s.proposals["pending document"])))
	if p := s.Decide(api.Approve, s.Decide(api.Renew, s.proposals["pending plan"])); p.State != gate.Applied {
		t.Errorf("the renewed plan is %s: %s", p.State, p.Message)
	}
	s.wantVerified()
}

func TestKillAtEveryWriteOfAnUpgrade(t *testing.T) {
	t.Parallel()
	old := writeOldState(t)
	t.Run("of a database", func(t *testing.T) {
		atEveryWrite(t, 24, func(t *testing.T, kill *killPoint) {
			s := old.clone(t, "")
			kill.duringStart(s.fixture)
			s.Start()
			s.wantUpgraded()
		})
	})
	t.Run("of a backup", func(t *testing.T) {
		atEveryWrite(t, 6, func(t *testing.T, kill *killPoint) {
			s := old.clone(t, "")
			s.restoreBackup()
			kill.duringStart(s.fixture)
			s.Start()
			s.wantRestored()
		})
	})
}

func TestUpgradeOnAFullDiskIsRefusedAndLosesNothing(t *testing.T) {
	t.Parallel()
	old := writeOldState(t)
	t.Run("after a kill", func(t *testing.T) { upgradeOnFullDisks(t, old) })
	// With no write-ahead log to move into the database, nothing makes room for the copy.
	old.startFirstRelease()
	old.Stop()
	t.Run("after a stop", func(t *testing.T) { upgradeOnFullDisks(t, old) })
}

// upgradeOnFullDisks gives each round more room than the last, so the disk fills at each stage of the upgrade in turn.
func upgradeOnFullDisks(t *testing.T, old *oldState) {
	for free, started := int64(0), false; !started && !t.Failed(); free += scale[int64](48<<10, 4<<10) {
		started = true // In case the round is skipped.
		t.Run(fmt.Sprint(free, " bytes free"), func(t *testing.T) {
			s := old.clone(t, "8m")
			filler := filepath.Join(s.State, "filler")
			dt.Must(t, os.WriteFile(filler, make([]byte, s.freeBytes()-free), 0o600))
			err := s.TryStart()
			if started = err == nil; started && free == 0 {
				t.Fatal("the upgrade needed no room, so nothing was tested")
			}
			dt.Must(t, os.Remove(filler))
			if !started {
				if s.wantError(err, "the disk under the database is full"); strings.Contains(err.Error(), "damaged") {
					t.Errorf("the advice is for another fault: %v", err)
				}
				s.Start()
			}
			s.wantUpgraded()
		})
	}
}
