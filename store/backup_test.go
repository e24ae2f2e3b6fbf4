package store

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// backupOf returns the path of a backup that lies where a database would.
func backupOf(t *testing.T, path string) string {
	s, err := Open(stateOf(path))
	must(t, err)
	defer s.Close()
	f, err := s.Backup()
	must(t, err)
	defer f.Close()
	content, err := io.ReadAll(f)
	must(t, err)
	path = filepath.Join(t.TempDir(), FolderName, FileName)
	must(t, os.Mkdir(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func wantRestored(t *testing.T, path string, want bool) {
	t.Helper()
	s, err := Open(stateOf(path))
	must(t, err)
	defer s.Close()
	if got, err := s.Restored(); err != nil || got != want {
		t.Errorf("restored is %t, %v; want %t", got, err, want)
	}
}

func TestOnlyTheCopyIsMarked(t *testing.T) {
	original := newDatabase(t)
	backup := backupOf(t, original)
	wantRestored(t, original, false)
	wantRestored(t, backup, true)
	// The mark lasts until the gate has dealt with it.
	wantRestored(t, backup, true)
}

func TestBackupBesideAnotherLogIsRefused(t *testing.T) {
	path := backupOf(t, newDatabase(t))
	must(t, os.WriteFile(path+"-wal", []byte("old"), 0o600))
	if _, err := Open(stateOf(path)); err == nil || !strings.Contains(err.Error(), "move that away") {
		t.Errorf("got %v", err)
	}
}

// A crash can leave the new header in the file, and beside it the journal that takes it back.
func TestAdoptionThatIsRolledBackIsMadeAgain(t *testing.T) {
	path := backupOf(t, newDatabase(t))
	// Without syncs a journal is complete from its first write, and a link keeps it past the commit.
	db, err := open(path, "_synchronous=OFF")
	must(t, err)
	tx, err := db.Begin()
	must(t, err)
	_, err = tx.Exec(fmt.Sprint(`INSERT INTO marks VALUES ('restored'); PRAGMA application_id = `, applicationID))
	must(t, err)
	must(t, os.Link(path+"-journal", path+".kept"))
	must(t, tx.Commit())
	must(t, db.Close())
	must(t, os.Rename(path+".kept", path+"-journal"))
	wantRestored(t, path, true)
}
