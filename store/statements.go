package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"agentapprovals/gate"
)

// statements runs SQL on a pool or a connection, and compiles each text once.
type statements struct {
	on interface {
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	compiled sync.Map
	// damage is set for good by the first sign of corruption, on any connection.
	damage *atomic.Pointer[error]
}

func (s *statements) compile(text string) (*sql.Stmt, error) {
	if stmt, ok := s.compiled.Load(text); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.on.PrepareContext(context.Background(), text)
	if err != nil {
		return nil, s.explain(err)
	}
	kept, raced := s.compiled.LoadOrStore(text, stmt)
	if raced {
		err = stmt.Close()
	}
	return kept.(*sql.Stmt), err
}

// Close releases the compiled statements.
func (s *statements) Close() (err error) {
	for _, stmt := range s.compiled.Range {
		err = errors.Join(err, stmt.(*sql.Stmt).Close())
	}
	return err
}

// exec returns how many rows the statement changed.
func (s *statements) exec(text string, args ...any) (int64, error) {
	stmt, err := s.compile(text)
	if err != nil {
		return 0, err
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return 0, s.explain(err)
	}
	return result.RowsAffected()
}

func all[T any](s *statements, scan func(*sql.Rows) (T, error), text string, args ...any) ([]T, error) {
	stmt, err := s.compile(text)
	if err != nil {
		return nil, err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return nil, s.explain(err)
	}
	defer rows.Close()
	var found []T
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, s.explain(err)
		}
		found = append(found, item)
	}
	return found, s.explain(rows.Err())
}

func one[T any](s *statements, scan func(*sql.Rows) (T, error), text string, args ...any) (item T, err error) {
	found, err := all(s, scan, text, args...)
	switch {
	case err != nil:
		return item, err
	case len(found) == 0:
		return item, gate.ErrAbsent
	}
	return found[0], nil
}

func value[T any](rows *sql.Rows) (v T, err error) {
	err = rows.Scan(&v)
	return v, err
}

// explain says what a fault of the database means for the owner.
func (s *statements) explain(err error) error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	if fault := diskFault(err); fault != nil {
		return fault
	}
	if code := e.Code() & 0xFF; code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB {
		err = fmt.Errorf("the database is damaged, so nothing more is written to it; restore a backup: %w", err)
		s.damage.CompareAndSwap(nil, &err)
		return err
	}
	return fmt.Errorf("cannot use the database: %w", err)
}

// diskFault explains err if it lies with the disk rather than the database, and else returns nil.
func diskFault(err error) error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return nil
	}
	err = e // Whatever wraps it may have guessed at another cause.
	switch e.Code() & 0xFF {
	case sqlite3.SQLITE_FULL:
		return fmt.Errorf("the disk under the database is full; free some space and try again: %w", err)
	case sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		return fmt.Errorf("the disk under the database is full, read-only or failing; mend it and try again: %w", err)
	}
	return nil
}
