package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/gate"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pending(seq int64) gate.Proposal {
	return gate.Proposal{ID: fmt.Sprint("p", seq), State: gate.Pending, AgentID: 1, Seq: seq, LastEvent: seq}
}

// stateOf returns the state folder of the database at path.
func stateOf(path string) string { return filepath.Dir(filepath.Dir(path)) }

// newDatabase returns the path of a closed database that holds one proposal.
func newDatabase(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "odd ?#%name")
	must(t, os.MkdirAll(filepath.Join(dir, FolderName), 0o700))
	s, err := Open(dir)
	must(t, err)
	must(t, s.Update(gate.UseReserve, func(tx gate.Tx) error { return tx.Insert(pending(1), "key") }))
	must(t, s.Close())
	return s.path
}

func TestUnusableDatabaseIsRefusedUntouched(t *testing.T) {
	overwrite := func(offset int64) func(string) {
		return func(path string) {
			f, err := os.OpenFile(path, os.O_WRONLY, 0)
			must(t, err)
			_, err = f.WriteAt(bytes.Repeat([]byte{0xA5}, 4096), offset)
			must(t, errors.Join(err, f.Close()))
		}
	}
	for name, c := range map[string]struct {
		corrupt func(path string)
		cause   string
	}{
		"newer":       {func(path string) { must(t, execute(path, "PRAGMA user_version = 999")) }, "newer release"},
		"foreign":     {func(path string) { must(t, execute(path, "PRAGMA application_id = 1")) }, "not an agentapprovals database"},
		"emptied":     {func(path string) { must(t, os.Truncate(path, 0)) }, "damaged"},
		"cut short":   {func(path string) { must(t, os.Truncate(path, 8192)) }, "damaged"},
		"bad header":  {overwrite(0), "damaged"},
		"bad content": {overwrite(6 * 4096), "damaged"},
	} {
		path := newDatabase(t)
		c.corrupt(path)
		before, _ := os.ReadFile(path)
		if _, err := Open(stateOf(path)); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want %q", name, err, c.cause)
		}
		after, _ := os.ReadFile(path)
		if files, _ := os.ReadDir(filepath.Dir(path)); !bytes.Equal(before, after) || len(files) != 1 {
			t.Errorf("%s: it was touched; the folder holds %v", name, files)
		}
	}
}

func TestMigrationIsAllOrNothing(t *testing.T) {
	path := newDatabase(t)
	next := append(migrations(), "ALTER TABLE proposals ADD COLUMN extra TEXT")
	if err := prepare(path, append(next, "not SQL")); err == nil {
		t.Fatal("a broken migration passed")
	}
	// The column would already exist had the failed run left anything.
	must(t, prepare(path, next))
	_, version, err := inspect(path, 1)
	must(t, err)
	if version != len(next) {
		t.Errorf("the version is %d", version)
	}
	must(t, execute(path, fmt.Sprint("PRAGMA user_version = ", len(migrations()))))
	s, err := Open(stateOf(path))
	must(t, err)
	defer s.Close()
	_, err = s.Proposal("p1")
	must(t, err)
}

func TestSwapNeedsTheStoredVersion(t *testing.T) {
	s, err := Open(stateOf(newDatabase(t)))
	must(t, err)
	defer s.Close()
	next := pending(1)
	next.LastEvent = 2
	swap := func(tx gate.Tx) error { return tx.Swap(pending(1), next) }
	must(t, s.Update(gate.UseReserve, swap))
	if s.Update(gate.UseReserve, swap) == nil {
		t.Error("a stale version was swapped")
	}
}

func TestRefusedChangeLeavesNothing(t *testing.T) {
	s, err := Open(stateOf(newDatabase(t)))
	must(t, err)
	defer s.Close()
	refused, announced := errors.New("refused"), false
	for _, end := range []func() error{func() error { return refused }, func() error { panic(refused) }} {
		func() {
			defer func() { _ = recover() }()
			_ = s.Update(gate.UseReserve, func(tx gate.Tx) error {
				tx.AfterCommit(func() { announced = true })
				must(t, tx.Insert(pending(2), ""))
				return end()
			})
		}()
		if _, err := s.Proposal("p2"); !errors.Is(err, gate.ErrAbsent) || announced {
			t.Errorf("looking for the proposal gave %v, and announced is %t", err, announced)
		}
	}
	must(t, s.Update(gate.UseReserve, func(tx gate.Tx) error { return tx.Insert(pending(2), "") }))
}
