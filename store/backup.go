package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// backupID takes applicationID's place in a backup: "AAbk". So a copy announces itself, however it is put back.
const backupID = 0x4141626B

func (s *Store) backupPath() string { return filepath.Join(filepath.Dir(s.path), "backup.tmp") }

// Backup returns a consistent copy of the database, as a file with no name. Writers carry on meanwhile.
func (s *Store) Backup() (*os.File, error) {
	s.copying.Lock()
	defer s.copying.Unlock()
	path := s.backupPath()
	defer os.Remove(path)
	// VACUUM INTO takes an empty file, which gets its mode here.
	err := os.WriteFile(path, nil, 0o600)
	if err == nil {
		err = execute(s.path, `VACUUM INTO ?`, path)
	}
	if err == nil {
		err = execute(path, fmt.Sprint(`PRAGMA application_id = `, backupID))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot copy the database, which needs as much free space again beside it: %w", err)
	}
	return os.Open(path)
}

func execute(path, script string, args ...any) error {
	db, err := open(path, "_synchronous=FULL")
	if err != nil {
		return err
	}
	_, err = db.Exec(script, args...)
	return errors.Join(err, db.Close())
}

// isBackup reads the file's own header, which a log that lies beside it cannot override.
func isBackup(path string) (bool, error) {
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	const offset = 68
	id := make([]byte, 4)
	if _, err := f.ReadAt(id, offset); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	return bytes.Equal(id, binary.BigEndian.AppendUint32(nil, backupID)), nil
}

// adopt makes a backup the live database, and notes for the gate that it is one.
func adopt(path string) error {
	return execute(path, fmt.Sprintf(`BEGIN; INSERT OR IGNORE INTO marks VALUES ('restored'); PRAGMA application_id = %d; COMMIT`, applicationID))
}

func (q queries) Restored() (bool, error) {
	return one(q.statements, value[bool], `SELECT EXISTS (SELECT 1 FROM marks WHERE name = 'restored')`)
}

func (t *tx) ClearRestored() error { return t.execOne(`DELETE FROM marks WHERE name = 'restored'`) }
