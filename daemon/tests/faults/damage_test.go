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
func (r *crashRig) damage(spoil func([]byte) []byte) {
	content, err := os.ReadFile(r.db())
	dt.Must(r.t, err)
	dt.Must(r.t, os.WriteFile(r.db(), spoil(content), 0o600))
}

// damageGuard returns a test that the database and its write-ahead log are still as they are now.
func (r *crashRig) damageGuard() (wantUntouched func()) {
	look := func() string {
		db, err := os.ReadFile(r.db())
		dt.Must(r.t, err)
		wal, _ := os.ReadFile(r.wal()) // A missing one is an empty one.
		return fmt.Sprintf("%.12s and a log of %d bytes, %.12s", gate.Digest(db), len(wal), gate.Digest(wal))
	}
	before := look()
	return func() {
		r.t.Helper()
		if after := look(); after != before {
			r.t.Fatalf("the database was %s, and is %s", before, after)
		}
	}
}

// damagePagesWith overwrites every page of rows that holds text.
func damagePagesWith(text string) func([]byte) []byte {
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

// aged leaves a stopped daemon, and returns a proposal titled Victim whose pages no later one shares.
func (r *crashRig) aged() (victim api.Proposal) {
	victim = r.begin().a.Submit(dt.Document("Victim"))
	for i := range 30 {
		r.a.Submit(dt.Document(fmt.Sprint("Later ", i)))
	}
	r.Stop()
	return victim
}

func TestDamagedDatabaseIsRefusedUntouched(t *testing.T) {
	for name, c := range map[string]struct {
		crashed bool
		spoil   func([]byte) []byte
	}{
		"emptied":               {false, func([]byte) []byte { return nil }},
		"cut short":             {false, func(db []byte) []byte { return db[:len(db)/2] }},
		"header":                {false, func(db []byte) []byte { clear(db[:100]); return db }},
		"pages":                 {false, damagePagesWith("Victim")},
		"emptied after a crash": {true, func([]byte) []byte { return nil }},
		"header after a crash":  {true, func(db []byte) []byte { clear(db[:100]); return db }},
		"pages after a crash":   {true, damagePagesWith("Victim")},
	} {
		t.Run(name, func(t *testing.T) {
			r := newCrashRig(t, "")
			last := r.aged()
			if c.crashed {
				r.Start()
				last = r.a.Submit(dt.Document("Only in the write-ahead log"))
				r.Kill()
			}
			var sound []byte
			r.damage(func(db []byte) []byte { sound = bytes.Clone(db); return c.spoil(db) })
			wantUntouched := r.damageGuard()
			r.wantError(r.TryStart(), "damaged")
			wantUntouched()

			r.damage(func([]byte) []byte { return sound })
			r.Start()
			r.WantState(last.ID, gate.Pending)
			r.wantVerified()
		})
	}
}

func TestDamageInALargeDatabaseEndsAllWriting(t *testing.T) {
	r := newCrashRig(t, "")
	victim := r.aged()
	r.Start()
	r.Decide(api.Approve, victim)
	r.wantCarried(victim)
	for i := range 30 {
		r.a.Submit(dt.Document(fmt.Sprint("Last ", i)))
	}
	r.Stop()
	// A start goes by the file's length, and SQLite ignores what follows its last page.
	r.damage(func(db []byte) []byte { return append(damagePagesWith("# Victim")(db), make([]byte, 16<<20)...) })
	r.Start()
	p := r.ready(api.KindDocument)
	wantUntouched := r.damageGuard()

	for range 2 {
		_, err := r.Reviewer.Review(ctx, victim.ID)
		r.wantError(err, "the database is damaged")
		_, err = r.carry(p)
		r.wantError(err, "the database is damaged")
		r.wantEffects(p, 0)
		r.WantState(p.ID, gate.Approved)
		r.Stop()
		wantUntouched()
		r.Start()
	}
}
