package faults

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// damage rewrites the database of a daemon that does not run.
func (f *fixture) damage(corrupt func([]byte) []byte) {
	content, err := os.ReadFile(f.db())
	dt.Must(f.t, err)
	dt.Must(f.t, os.WriteFile(f.db(), corrupt(content), 0o600))
}

// snapshotDatabase returns a test that the database and its write-ahead log are still as they are now.
func (f *fixture) snapshotDatabase() (wantUntouched func()) {
	look := func() string {
		db, err := os.ReadFile(f.db())
		dt.Must(f.t, err)
		wal, _ := os.ReadFile(f.wal()) // A missing one is an empty one.
		return fmt.Sprintf("%.12s and a log of %d bytes, %.12s", gate.Digest(db), len(wal), gate.Digest(wal))
	}
	before := look()
	return func() {
		f.t.Helper()
		if after := look(); after != before {
			f.t.Fatalf("the database was %s, and is %s", before, after)
		}
	}
}

// overwritePagesWith overwrites every page of rows that holds text.
func overwritePagesWith(text string) func([]byte) []byte {
	return func(db []byte) []byte {
		const rows = 0x0D
		size := int(binary.BigEndian.Uint16(db[16:]))
		for at := size; at < len(db); at += size {
			if page := db[at : at+size]; page[0] == rows && bytes.Contains(page, []byte(text)) {
				copy(page, bytes.Repeat([]byte{0xFF}, size))
			}
		}
		return db
	}
}

// withOldProposal leaves a stopped daemon, and returns a proposal titled Victim whose pages no later one shares.
func (f *fixture) withOldProposal() (victim api.Proposal) {
	victim = f.start().agent.Submit(dt.Document("Victim"))
	for i := range 30 {
		f.agent.Submit(dt.Document(fmt.Sprint("Later ", i)))
	}
	f.Stop()
	return victim
}

func TestDamagedDatabaseIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		crashed bool
		corrupt func([]byte) []byte
	}{
		"emptied":               {false, func([]byte) []byte { return nil }},
		"cut short":             {false, func(db []byte) []byte { return db[:len(db)/2] }},
		"header":                {false, func(db []byte) []byte { clear(db[:100]); return db }},
		"pages":                 {false, overwritePagesWith("Victim")},
		"emptied after a crash": {true, func([]byte) []byte { return nil }},
		"header after a crash":  {true, func(db []byte) []byte { clear(db[:100]); return db }},
		"pages after a crash":   {true, overwritePagesWith("Victim")},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			last := f.withOldProposal()
			if c.crashed {
				f.Start()
				last = f.agent.Submit(dt.Document("Only in the write-ahead log"))
				f.Kill()
			}
			var sound []byte
			f.damage(func(db []byte) []byte { sound = bytes.Clone(db); return c.corrupt(db) })
			wantUntouched := f.snapshotDatabase()
			f.wantError(f.TryStart(), "damaged")
			wantUntouched()

			f.damage(func([]byte) []byte { return sound })
			f.Start()
			f.WantState(last.ID, gate.Pending)
			f.wantVerified()
		})
	}
}

func TestDamageInALargeDatabaseEndsAllWriting(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	victim := f.withOldProposal()
	f.Start()
	f.Decide(api.Approve, victim)
	f.wantExecutedOnce(victim)
	for i := range 30 {
		f.agent.Submit(dt.Document(fmt.Sprint("Last ", i)))
	}
	f.Stop()
	// A start skips its full check for a long file, and SQLite ignores what follows its last page.
	f.damage(func(db []byte) []byte { return append(overwritePagesWith("# Victim")(db), make([]byte, 16<<20)...) })
	f.Start()
	p := f.prepare(api.KindDocument)
	wantUntouched := f.snapshotDatabase()

	for range 2 {
		_, err := f.Reviewer.Review(ctx, victim.ID)
		f.wantError(err, "the database is damaged")
		_, err = f.execute(p)
		f.wantError(err, "the database is damaged")
		f.wantEffects(p, 0)
		f.WantState(p.ID, gate.Approved)
		f.Stop()
		wantUntouched()
		f.Start()
	}
}
