// Package store keeps the gate's proposals, attachments, agents and log in SQLite.
//
// One connection writes, with a full sync at each commit. Readers have connections of their own,
// so no list waits for the disk.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"agentapprovals/gate"

	"golang.org/x/sys/unix"
	"modernc.org/sqlite"
)

// The database's folder inside the state folder, and its name there.
const (
	FolderName = "db"
	FileName   = "agentapprovals.db"
)

const readers = 4

// Store is an open database. It implements gate.Store.
type Store struct {
	queries
	path string
	read *sql.DB

	writing sync.Mutex
	writer  *statements
	// copying is held while a backup is made.
	copying sync.Mutex

	reserve     reserve
	witness     witness
	endedTokens *os.File

	// files and connections are closed in reverse order.
	files, connections []io.Closer
}

// Open opens the database in the state folder, creating or migrating it. One that is damaged, from
// a newer version or in use is refused and left as it is.
func Open(state string) (_ *Store, err error) {
	path, err := filepath.Abs(filepath.Join(state, FolderName, FileName))
	if err != nil {
		return nil, err
	}
	locked, err := lock(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, files: []io.Closer{locked}}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("cannot open %s: %w", path, cmp.Or(diskFault(err), err)), s.Close())
		}
	}()
	// As durable as fsync, less the file's timestamps. It is what SQLite's own Linux builds use.
	if _, err := sqlite.Fdatasync(true); err != nil {
		return nil, err
	}
	if err := s.openFiles(state); err != nil {
		return nil, err
	}
	if err := prepare(path, migrations()); err != nil {
		return nil, err
	}
	if err := s.connect(); err != nil {
		return nil, err
	}
	if err := s.detectRollback(); err != nil {
		return nil, err
	}
	// A backup that a crash cut short would keep a copy of whatever is redacted later.
	if err := os.RemoveAll(s.backupPath()); err != nil {
		return nil, err
	}
	// An upload that a crash cut short has no digest.
	err = s.update(gate.UseReserve, func(t *tx) error {
		return cmp.Or(t.run(`DELETE FROM attachments WHERE digest IS NULL`), t.ExpireUploads(time.Now()))
	})
	if err := cmp.Or(err, s.freeSpace()); err != nil {
		return nil, err
	}
	return s, nil
}

// openFiles opens the files that lie beside the database's folder.
func (s *Store) openFiles(state string) (err error) {
	open := func(name string, flag int) (f *os.File) {
		if err == nil {
			f, err = os.OpenFile(filepath.Join(state, name), os.O_RDWR|os.O_CREATE|flag, 0o600)
		}
		if f != nil {
			s.files = append(s.files, f)
		}
		return f
	}
	s.reserve.file, s.witness.file, s.endedTokens = open("reserve", 0), open("head", 0), open("ended-tokens", os.O_APPEND)
	if err != nil {
		return err
	}
	// On a full disk this frees the reserve, without which the database might not open.
	return cmp.Or(s.reserve.admit(gate.UseReserve), syncFolder(state))
}

func (s *Store) connect() error {
	// secure_delete zeroes what a redaction removes.
	write, err := open(s.path, "_journal_mode=WAL", "_synchronous=FULL", "_pragma=secure_delete(ON)", "_pragma=journal_size_limit(4194304)")
	if err != nil {
		return err
	}
	s.connections = append(s.connections, write)
	conn, err := write.Conn(context.Background())
	if err != nil {
		return err
	}
	s.writer = &statements{on: conn, damage: new(atomic.Pointer[error])}
	s.connections = append(s.connections, conn, s.writer)
	// SQLite ignores a setting that it cannot apply, so they are read back.
	modes, err := one(s.writer, value[string], `SELECT journal_mode || ' ' || synchronous FROM pragma_journal_mode, pragma_synchronous`)
	if err != nil {
		return err
	} else if modes != "wal 2" {
		return fmt.Errorf("its journal and sync modes are %q, not WAL and FULL; keep it on a local file system", modes)
	}
	if s.read, err = open(s.path, "_query_only=1", "_pragma=cache_size(-128)"); err != nil {
		return err
	}
	s.connections = append(s.connections, s.read)
	s.read.SetMaxOpenConns(readers)
	s.read.SetMaxIdleConns(readers)
	s.queries = queries{&statements{on: s.read, damage: s.writer.damage}}
	return nil
}

// open returns a handle on a database that must exist, unless a setting names another mode.
func open(path string, settings ...string) (*sql.DB, error) {
	query := "mode=rw&_busy_timeout=5000&_pragma=temp_store(memory)&" + strings.Join(settings, "&")
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query}).String())
}

// lock takes the folder rather than the file: closing a descriptor of the file would drop SQLite's locks.
func lock(dir string) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = errors.New("another agentapprovalsd is already running on it")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot lock %s: %w", dir, err), f.Close())
	}
	return f, nil
}

// Close waits for the commit under way, and releases the database.
func (s *Store) Close() (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	closers := s.files
	// Closing the last connection would move the log into a damaged file, so then they end with the process.
	if s.writer == nil || s.writer.damage.Load() == nil {
		closers = slices.Concat(closers, s.connections)
	}
	for _, c := range slices.Backward(closers) {
		err = errors.Join(err, c.Close())
	}
	return err
}
