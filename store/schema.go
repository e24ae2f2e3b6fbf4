package store

import (
	"database/sql/driver"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"

	"agentapprovals/gate/plan"
)

// applicationID marks a database as ours: "AApv".
const applicationID = 0x41417076

// wholeCheckBytes is the largest database that every start reads whole. In a larger one, which
// would slow the start, damage is found where it is met, and from then on nothing is written.
const wholeCheckBytes = 16 << 20

//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrations returns the scripts in order. The schema version is the number that have run.
func migrations() []string {
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql")
	scripts := make([]string, len(names))
	for i, name := range names {
		script, _ := migrationFiles.ReadFile(name)
		scripts[i] = string(script)
	}
	return scripts
}

// prepare leaves a sound database of the newest version at path, or refuses without writing.
func prepare(path string, scripts []string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return create(path, scripts)
	} else if err != nil {
		return err
	}
	if backup, err := isBackup(path); err != nil {
		return err
	} else if backup && exists(path+"-wal") {
		return fmt.Errorf("it is a backup, and %s-wal beside it belongs to the database that it replaced; move that away too", FileName)
	}
	id, version, err := inspect(path, info.Size())
	switch {
	case diskFault(err) != nil:
		return diskFault(err)
	case err != nil:
		return fmt.Errorf("%w; it was left untouched, and docs/operating.md says how to restore a backup", err)
	case version > len(scripts):
		return fmt.Errorf("it has schema version %d, from a newer release, and this one reads up to %d; upgrade agentapprovals", version, len(scripts))
	}
	// A migration writes applicationID, so a backup is marked as one first. The header that was read
	// above does not count: inspect may have rolled back an adoption that a crash cut short.
	if id == backupID {
		err = adopt(path)
	}
	if err != nil || version == len(scripts) {
		return err
	}
	return migrate(path, version, scripts)
}

// create builds the database under another name, so that an empty file at path is always damage.
func create(path string, scripts []string) error {
	if _, err := os.Stat(path + "-wal"); err == nil {
		return errors.New("it is missing but its write-ahead log is there; put it back, or remove the log too")
	}
	return build(path, 0, scripts, func(string) error { return nil })
}

// migrate runs the scripts after version from on a copy, and puts that in the database's place. So the
// database is whole at every moment, and nothing that an earlier release left in its free space survives.
func migrate(path string, from int, scripts []string) error {
	err := build(path, from, scripts, func(fresh string) error {
		// Leaving WAL mode moves the log into the file, so that no old log lies beside the new file.
		return execute(path, `PRAGMA journal_mode = DELETE; PRAGMA auto_vacuum = FULL; VACUUM INTO ?`, fresh)
	})
	if fault := diskFault(err); fault != nil {
		return fmt.Errorf("an upgrade needs as much free space again as the database takes, and has changed nothing: %s", fault.Error())
	}
	return err
}

// build makes a database under another name, from what fill puts there, and renames it to path.
func build(path string, from int, scripts []string, fill func(fresh string) error) error {
	fresh := path + ".new"
	defer os.Remove(fresh)
	if err := errors.Join(os.RemoveAll(fresh+"-journal"), os.WriteFile(fresh, nil, 0o600)); err != nil {
		return err
	}
	if err := fill(fresh); err != nil {
		return err
	}
	// A commit writes a page of each index, so small pages make it quicker. auto_vacuum gives back to
	// the disk what a prune frees. A file that is not in use yet needs no journal.
	const settings = `PRAGMA page_size = 2048; PRAGMA auto_vacuum = FULL; PRAGMA secure_delete = ON; PRAGMA journal_mode = OFF; BEGIN;`
	stamp := fmt.Sprintf(`; PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT`, applicationID, len(scripts))
	if err := execute(fresh, settings+strings.Join(scripts[from:], ";")+stamp); err != nil {
		return fmt.Errorf("cannot migrate to schema version %d: %w", len(scripts), err)
	}
	if err := os.Rename(fresh, path); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// plan_repeat serves the second migration. It gives NULL for a payload that cannot be read.
func init() {
	sqlite.MustRegisterDeterministicScalarFunction("plan_repeat", 1, func(_ *sqlite.FunctionContext, args []driver.Value) (value driver.Value, _ error) {
		payload, _ := args[0].([]byte)
		if repeat, err := plan.RepeatOf(payload); err == nil {
			value = repeat
		}
		return value, nil
	})
}

// inspect returns the application ID and schema version of a sound database, and writes nothing to it.
func inspect(path string, size int64) (id, version int, err error) {
	if size == 0 {
		// SQLite would take it for a new database, and delete the log beside it.
		return 0, 0, errors.New("it is damaged: the file is empty")
	}
	settings := []string{"mode=ro"}
	if !exists(path + "-wal") {
		// Even a reader would otherwise leave a new log beside it.
		settings = append(settings, "immutable=1")
	}
	if exists(path + "-journal") {
		// A crash cut the adoption of a backup short, and only a writer can roll that back.
		settings = nil
	}
	db, err := open(path, settings...)
	if err != nil {
		return 0, 0, err
	}
	defer db.Close()
	if err := db.QueryRow(`SELECT * FROM pragma_application_id, pragma_user_version`).Scan(&id, &version); err != nil {
		return 0, 0, fmt.Errorf("it is damaged or unreadable: %w", err)
	}
	if id != applicationID && id != backupID || version < 1 {
		return 0, 0, errors.New("it is damaged, or not an agentapprovals database")
	}
	if size > wholeCheckBytes {
		return id, version, nil
	}
	var verdict string
	if err := db.QueryRow(`PRAGMA quick_check(1)`).Scan(&verdict); err != nil {
		return 0, 0, fmt.Errorf("it is damaged: %w", err)
	}
	if verdict != "ok" {
		return 0, 0, fmt.Errorf("it is damaged: %q", verdict)
	}
	return id, version, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
