//go:build recipes

package recipetest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
)

// sqlFailed is psql's exit status after an error in a script.
const sqlFailed = 3

// database is the postgres recipe with a server of its own, whose socket is in dir.
type database struct {
	installed
	dir string
}

func installPostgres(t *testing.T) database {
	t.Parallel()
	dt.NeedRoot(t)
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	dt.Need(t, servers != nil, "PostgreSQL, which `make test-recipes` installs")
	db := database{dir: dt.TempDir(t, dt.OtherUID)}
	data := filepath.Join(db.dir, "data")
	// initdb needs an account with a name.
	const nobody = 65534
	dt.Must(t, os.Chown(db.dir, nobody, nobody))
	if out, err := dt.Command(nobody, servers[0]+"/initdb", "--no-sync", "--encoding=UTF8", "--username=admin", data).CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	dt.Must(t, os.WriteFile(filepath.Join(data, "pg_hba.conf"), []byte("local all admin trust\nlocal all all scram-sha-256\n"), 0o600))
	serve(t, dt.Command(nobody, servers[0]+"/postgres", "-F", "-D", data, "-k", db.dir, "-h", ""), syscall.SIGQUIT)
	dt.Eventually(t, "the server's start", func() bool { return dt.Command(nobody, "pg_isready", "-h", db.dir).Run() == nil })
	db.admin(t, strings.Join(Documented(t, "postgres", "CREATE ", "GRANT ", "ALTER "), "\n")+`
		ALTER ROLE agent_query PASSWORD 'query-4Rw7'; ALTER ROLE agent_migrate PASSWORD 'migrate-9Xc2';
		SET ROLE agent_migrate; CREATE TABLE items (id serial PRIMARY KEY, name text); INSERT INTO items (name) VALUES ('tea'), (NULL)`)
	recipe := strings.NewReplacer(`PGHOST = ""`, `PGHOST = "`+db.dir+`"`, `PGDATABASE = ""`, `PGDATABASE = "postgres"`).Replace(Recipe(t, "postgres"))
	db.installed = install(t, "db", recipe, nil, "PGPASSWORD=query-4Rw7", "MIGRATE_PASSWORD=migrate-9Xc2")
	return db
}

// admin runs SQL as the superuser, and returns the values that it selects.
func (db database) admin(t *testing.T, sql string) string {
	t.Helper()
	out, err := dt.Command(dt.Self(), "psql", "-XqAt", "-h", db.dir, "-U", "admin", "-d", "postgres", "-c", sql).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", sql, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (db database) migration(t *testing.T, sql string) api.Proposal {
	t.Helper()
	return db.propose(t, "migrate", "file="+db.file(t, "0001.sql", sql))
}

func (db database) wantUntouched(t *testing.T) {
	t.Helper()
	wantEqual(t, db.admin(t, `SELECT count(*), (SELECT last_value FROM items_id_seq), (SELECT count(*) FROM pg_largeobject_metadata),
		(SELECT count(*) FROM pg_db_role_setting), to_regclass('half') FROM items`), "2|2|0|0|")
}

func TestQuery(t *testing.T) {
	db := installPostgres(t)
	for sql, want := range map[string]string{
		"SELECT * FROM items ORDER BY id":                        "id,name\n1,tea\n2,NULL\n",
		"\uFEFF-- Who?\r\nSELECT current_user AS who; -- me\r\n": "who\nagent_query\n",
		"SELECT ':USER `id` \\! é' AS text":                      "text\n:USER `id` \\! é\n",
		"SHOW transaction_read_only":                             "transaction_read_only\non\n",
		"EXPLAIN (COSTS OFF) TABLE items":                        "QUERY PLAN\nSeq Scan on items\n",
		"SELECT id FROM items WHERE false":                       "id\n",
	} {
		wantEqual(t, db.call(t, 0, "query", "sql="+sql), want)
	}
	wantIn(t, db.call(t, sqlFailed, "query", "sql=SELECT nmae FROM items"), `column "nmae" does not exist`, "items.name")
	wantEqual(t, strings.Count(db.call(t, 0, "query", "sql=SELECT generate_series(1, 10000)"), "\n"), 10001)
	wantIn(t, db.call(t, 0, "query", "sql=SELECT generate_series(1, 1000000000)"), "\n10000\n", "first 10,000 rows")
}

func TestQueryCannotWrite(t *testing.T) {
	db := installPostgres(t)
	// The recipe holds even if the role was given too much.
	for _, grant := range []string{"SELECT", "GRANT agent_migrate TO agent_query"} {
		db.admin(t, grant)
		for _, sql := range []string{
			"DELETE FROM items RETURNING id",
			"WITH gone AS (DELETE FROM items RETURNING id) TABLE gone",
			"SELECT nextval('items_id_seq')",
			"SET ROLE agent_migrate; DELETE FROM items",
			"SET default_transaction_read_only = off; COMMIT; DELETE FROM items",
			"COMMIT; BEGIN READ WRITE; DELETE FROM items; COMMIT",
			"SELECT set_config('transaction_read_only', 'off', false)",
			"ALTER ROLE agent_query SET work_mem = '1GB'",
			"SELECT pg_read_file('PG_VERSION')",
		} {
			wantIn(t, db.call(t, sqlFailed, "query", "sql="+sql), "ERROR")
		}
	}
	// Some servers let a read-only transaction make a large object, so the answer does not matter.
	_, err := db.agent.Call(t.Context(), "db", "query", []byte(`{"sql":"SELECT lo_create(0)"}`))
	dt.Must(t, err)
	db.wantUntouched(t)
}

func TestNoMetaCommandRuns(t *testing.T) {
	db := installPostgres(t)
	marker := filepath.Join(dt.TempDir(t, dt.ServiceUID), "ran")
	for _, sql := range []string{
		`\! touch ` + marker,
		"SELECT 1;\n\\! touch " + marker + "\nSELECT 2;",
		`SELECT 'a\' \g ` + marker,
		"SELECT 1; \\set x `touch " + marker + "`",
		"SELECT :'USER'",
	} {
		wantIn(t, db.call(t, sqlFailed, "query", "sql="+sql), "syntax error")
		wantIn(t, db.run(t, sqlFailed, db.migration(t, sql)), "syntax error")
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("a meta-command ran")
	}
}

func TestMigrationAsPeopleSaveIt(t *testing.T) {
	db := installPostgres(t)
	const sql = "CREATE TABLE notes (text text);\nINSERT INTO notes VALUES ('é\n\\! :USER\nCOMMIT;')"
	for name, file := range map[string]string{
		"no final semicolon":        sql,
		"a final comment":           sql + "; -- done",
		"a BOM and CRLF":            "\uFEFF" + strings.ReplaceAll(sql+";\n", "\n", "\r\n"),
		"BEGIN and COMMIT":          "-- Notes; begin;\n/* and\n* more */\nbegin;\n" + sql + "; -- last\n\nCOMMIT;\n-- done\n",
		"START TRANSACTION, in BOM": "\uFEFFSTART TRANSACTION;\r\n" + sql + ";\r\ncommit work",
		"BEGIN in a nested comment": "/* /* */ BEGIN; SELECT 1/0; -- */\n" + sql + "; -- ; COMMIT;",
		"COMMIT in a comment":       "BEGIN;" + sql + "; -- ; COMMIT\n/*\nSELECT 1/0; -- */",
		"a function":                sql + "; CREATE FUNCTION pg_temp.f() RETURNS int AS $$ BEGIN RETURN 1; END; $$ LANGUAGE plpgsql;",
		"a final SELECT INTO":       sql + "; SELECT 1 AS one INTO TEMP copy",
		"8 MB":                      "BEGIN;\n" + sql + "; CREATE TEMP TABLE bulk (t text);\n" + strings.Repeat(fmt.Sprintf("-- A row.\nINSERT INTO bulk VALUES ('%0400d');\n", 0), 20000) + "COMMIT;\n",
	} {
		t.Run(name, func(t *testing.T) {
			db.admin(t, "SET client_min_messages = error; DROP TABLE IF EXISTS notes")
			p := db.migration(t, file)
			wantEqual(t, p.Title, "Apply the migration 0001.sql")
			wantIn(t, p.Preview, `database "postgres" as user "agent_migrate"`)
			wantIn(t, db.run(t, 0, p), "committed")
			wantEqual(t, db.call(t, 0, "query", "sql=TABLE notes"), "text\n\"é\n\\! :USER\nCOMMIT;\"\n")
		})
	}
}

func TestMigrationIsAllOrNothing(t *testing.T) {
	db := installPostgres(t)
	const start, midway = "CREATE TABLE half (); DELETE FROM items WHERE id = 2;\n", "no other transaction command"
	for file, says := range map[string]string{
		start + "INSERT INTO items VALUES (1)":                  "Key (id)=(1) already exists",
		start + "COMMIT; SELECT 1/0;":                           midway,
		start + "END; SELECT 1/0;":                              midway,
		"ROLLBACK; BEGIN READ WRITE;" + start + "COMMIT;":       midway,
		"BEGIN;" + start + "COMMIT; BEGIN; SELECT 1/0; COMMIT;": midway,
		"BEGIN;" + start + "ROLLBACK;":                          midway,
		"BEGIN;" + start + "-- ; COMMIT;\nSELECT 1":             midway,
		start + "DO $$ BEGIN COMMIT; END $$; SELECT 1/0":        "invalid transaction termination",
		start + "CREATE INDEX CONCURRENTLY ON items (name)":     "transaction block",
		start + "DELETE FROM items\x00 WHERE id = 7":            "0x00",
		start + "-- caf\xe9\n":                                  "UTF8",
		start + "CREATE ROLE mine":                              "permission denied",
		"":                                                      "empty",
	} {
		wantIn(t, db.run(t, sqlFailed, db.migration(t, file)), says)
		db.wantUntouched(t)
	}
}

func TestMigrationWaitsForApprovalAndStopsOnCancel(t *testing.T) {
	db := installPostgres(t)
	// A sequence would show even a trial that was rolled back.
	db.migration(t, "INSERT INTO items (name) VALUES ('early')")
	p := db.migration(t, "CREATE TABLE half (); SELECT pg_sleep(600)")
	// An approval is answered only once the plan has ended.
	go func() { _, _ = db.Reviewer.Decide(t.Context(), api.Approve, p.ID, p.Digest) }()
	sleeping := func() string {
		return db.admin(t, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
	}
	dt.Eventually(t, "the migration's start", func() bool { return sleeping() == "1" })
	db.Decide(api.Cancel, p)
	dt.Eventually(t, "the end of the migration on the server", func() bool { return sleeping() == "0" })
	db.wantUntouched(t)
}
