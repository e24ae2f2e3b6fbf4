package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"agentapprovals/cmd/aactl/internal/events/audit"
	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// logFixture is a daemon whose log reads: 1 agent added; 2 to 5 a document proposed, approved, claimed
// and exported; 6 another proposed and 7 rejected; 8 a third proposed; 9 a second agent added.
type logFixture struct {
	*dt.Daemon
	t                 *testing.T
	bot               *dt.Agent
	exported, pending api.Proposal
	head              string
}

func newLogFixture(t *testing.T) *logFixture {
	l := &logFixture{Daemon: dt.Start(t, "[limits]\nrequests_per_second = 100000\n"), t: t}
	l.bot = l.Agent("bot")
	l.exported = l.export(l.bot.Submit(dt.Document("One")))
	p := l.bot.Submit(dt.Document("Two"))
	_, err := l.Reviewer.Reject(t.Context(), p.ID, api.Rejection{Digest: p.Digest, Reason: "no"})
	dt.Must(t, err)
	l.pending = l.bot.Submit(dt.Document("Three"))
	l.Agent("other")
	l.head = l.Events("")[8].Hash
	return l
}

func (l *logFixture) export(p api.Proposal) api.Proposal {
	p, err := l.bot.Export(l.t.Context(), l.Decide(api.Approve, p).ID)
	dt.Must(l.t, err)
	return p
}

// rewrite edits the database behind the daemon's back.
func (l *logFixture) rewrite(script string) {
	l.Stop()
	db, err := sql.Open("sqlite", filepath.Join(l.Database(), "agentapprovals.db"))
	dt.Must(l.t, err)
	_, err = db.Exec(script)
	dt.Must(l.t, err)
	dt.Must(l.t, db.Close())
	l.Start()
}

func (l *logFixture) says(status int, text string, args ...string) {
	l.t.Helper()
	out, err := l.Command(l.Owner, "aactl", args...).CombinedOutput()
	if exitStatus(err) != status || !strings.Contains(string(out), text) {
		l.t.Fatalf("aactl %v: %v\n%s\nwant status %d and %q", args, err, out, status, text)
	}
}

func (l *logFixture) verify(args ...string) (r audit.Report) {
	l.t.Helper()
	out, err := l.Command(l.Owner, "aactl", append([]string{"log", "--verify", "--json"}, args...)...).Output()
	if json.Unmarshal(out, &r) != nil || r.OK != (r.Fault == nil) || r.OK != (err == nil) || exitStatus(err) > 1 {
		l.t.Fatalf("%v: %s", err, out)
	}
	return r
}

func TestTamperingIsNamed(t *testing.T) {
	edit := func(script string) func(*logFixture) { return func(l *logFixture) { l.rewrite(script) } }
	shell := func(script string) func(*logFixture) {
		return func(l *logFixture) {
			cmd := dt.Command(dt.Self(), "/bin/sh", "-ec", script, "sh", l.exported.ID+".md", l.pending.ID+".md")
			cmd.Dir = l.Exports()
			dt.Must(l.t, cmd.Run())
		}
	}
	for _, c := range []struct {
		name        string
		tamper      func(*logFixture)
		fault, says string
	}{
		{"event changed", edit(`UPDATE events SET uid = 7 WHERE seq IN (3, 7)`), "event 3", "event 3 was changed"},
		{"values out of range", edit(`UPDATE events SET uid = -1, time = 1 << 60, cooperative = 2 WHERE seq = 4`), "event 4", "was changed"},
		{"seal changed", edit(`UPDATE events SET seal = 'x' WHERE seq = 5`), "event 5", "was changed"},
		{"event removed", edit(`DELETE FROM events WHERE seq = 5`), "event 5", "event 5 was removed"},
		{"first event removed", edit(`DELETE FROM events WHERE seq = 1`), "event 1", "was removed"},
		{"events reordered", edit(`UPDATE events SET seq = -seq WHERE seq IN (3, 4); UPDATE events SET seq = 7 + seq WHERE seq < 0`), "event 3", "reordered"},
		{"tail cut", edit(`DELETE FROM events WHERE seq = 9`), "head 0", "cut short"},
		{"tail cut under a proposal", edit(`DELETE FROM events WHERE seq > 6`), "proposal 7", "not as event 7"},
		{"log replaced", func(l *logFixture) {
			l.Stop()
			dt.Must(l.t, os.RemoveAll(l.Database()))
			l.Start()
			for i := range 10 {
				l.Agent(fmt.Sprint("a", i))
			}
		}, "head 0", "replaced"},
		{"payload before event", edit(`UPDATE events SET content = x'41' WHERE seq = 6; DELETE FROM events WHERE seq = 8`), "payload 6", "was changed"},
		{"payload removed", edit(`UPDATE events SET content = NULL WHERE seq = 2`), "payload 2", "was changed"},
		{"origin", edit(`UPDATE proposals SET project = '/elsewhere' WHERE seq = 8`), "proposal 8", "origin"},
		{"redaction forged", edit(`UPDATE proposals SET redacted = 1 WHERE seq = 6; UPDATE events SET content = NULL WHERE seq = 6`), "payload 6", "removed"},
		{"hidden as redacted", edit(`UPDATE proposals SET redacted = 1 WHERE seq = 6`), "proposal 7", "its redaction"},
		{"content put back after a redaction", func(l *logFixture) {
			l.Decide(api.Redact, l.exported)
			l.rewrite(`UPDATE events SET content = x'41' WHERE seq = 2`)
		}, "payload 2", "was changed"},
		{"state", edit(`UPDATE proposals SET state = 'approved' WHERE seq = 8`), "proposal 8", "was changed"},
		{"rolled back", func(l *logFixture) {
			l.rewrite(`CREATE TABLE saved AS SELECT * FROM proposals WHERE seq = 8`)
			l.Decide(api.Approve, l.pending)
			l.rewrite(`REPLACE INTO proposals SELECT * FROM saved`)
		}, "proposal 10", "rolled back"},
		{"row removed", edit(`DELETE FROM proposals WHERE seq = 6`), "proposal 6", "was removed"},
		{"row added", edit(`CREATE TEMP TABLE c AS SELECT * FROM proposals WHERE seq = 8; UPDATE c SET seq = 99, id = 'x' || char(27);
			INSERT INTO proposals SELECT * FROM c`), "proposal 0", "no event proposed it"},
		{"file changed", shell(`echo >>$1`), "file 5", "was changed"},
		{"file missing", shell(`rm $1`), "file 5", "is missing"},
		{"file linked", shell(`mv $1 ..; ln -s ../$1 $1`), "file 5", "symbolic link"},
		{"file a pipe", shell(`rm $1; mkfifo $1`), "file 5", "not a regular file"},
		{"file added", shell(`cp $1 stray.md`), "file 0", "stray.md is accounted for by no"},
		{"file with an odd name", shell(`cp $1 "$(printf 'a\377\033.md')"`), "file 0", "accounted for by no"},
		{"file of a pending proposal", shell(`cp $1 $2`), "file 0", "accounted for by no"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			l := newLogFixture(t)
			c.tamper(l)
			if f := l.verify("--head", l.head).Fault; f == nil || fmt.Sprint(f.Subject, " ", f.Seq) != c.fault {
				t.Fatalf("got %+v, want %s", f, c.fault)
			}
			l.says(1, c.says, "log", "--verify", "--head", l.head)
		})
	}
}

func TestForgedApprovalIsNotBuiltOn(t *testing.T) {
	l := newLogFixture(t)
	l.rewrite(`UPDATE proposals SET state = 'approved' WHERE seq = 8`)
	if _, err := l.bot.Export(t.Context(), l.pending.ID); err == nil {
		t.Error("it was exported")
	}
	l.says(1, l.pending.ID+" was changed", "log", "--verify")
}

func TestVerifyChecksAttachments(t *testing.T) {
	for name, script := range map[string]string{
		"changed":  `UPDATE chunks SET content = CAST(upper(CAST(content AS TEXT)) AS BLOB)`,
		"cut":      `DELETE FROM chunks`,
		"removed":  `DELETE FROM attachments`,
		"redacted": "",
	} {
		t.Run(name, func(t *testing.T) {
			d, u := newUpstreamFixture(t)
			l := &logFixture{Daemon: d.Daemon, t: t}
			u.On("set", "progress")
			plan := d.enqueue(d.set("50"))
			dt.Eventually(t, "output", func() bool { return strings.Contains(d.run(0, "output", plan.ID), "step 2") })
			u.On("set", "")
			d.run(0, "output", plan.ID, "--follow")
			l.says(0, "verified", "log", "--verify")
			if script != "" {
				l.rewrite(script)
				l.says(1, "of proposal "+plan.ID+", was changed or removed", "log", "--verify")
				return
			}
			// The redaction comes in the middle of a walk, between a record and its attachment.
			d.relay(func(r *http.Request) (deliver, answer bool) {
				if strings.HasPrefix(r.URL.Path, "/v1/attachments/") {
					_, err := d.Reviewer.Decide(t.Context(), api.Redact, plan.ID, plan.Digest)
					return err == nil, true
				}
				return true, true
			})
			l.says(0, "verified", "log", "--verify")
			wantText(t, d.run(0, "output", plan.ID), "was redacted")
			if first, second := l.verify(), l.verify(); !first.OK || first.Head != second.Head {
				t.Errorf("got %+v, then %+v; want a sound log that verifying does not add to", first, second)
			}
		})
	}
}

func TestVerifyAllowsForUnknownOutcomes(t *testing.T) {
	l := newLogFixture(t)
	file := l.ExportPath(l.pending.ID)
	dt.Must(t, os.WriteFile(file, []byte(dt.Document("Three")), 0o644))
	_, _ = l.bot.Export(t.Context(), l.Decide(api.Approve, l.pending).ID)
	l.WantState(l.pending.ID, gate.Unknown)
	l.says(0, "verified", "log", "--verify")
	l.Decide(api.Abandon, l.pending)
	l.says(0, "verified", "log", "--verify")
	dt.Must(t, os.WriteFile(file, []byte("other"), 0o644))
	l.says(1, "was changed", "log", "--verify")
	dt.Must(t, os.Remove(file))
	l.says(0, "verified", "log", "--verify")
}

func TestVerifyAndBackupWhileAnAgentWrites(t *testing.T) {
	l := newLogFixture(t)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		var err error
		for i := 0; err == nil && ctx.Err() == nil && i < 2000; i++ {
			var p api.Proposal
			if p, err = l.bot.ProposeDocument(t.Context(), dt.Document(fmt.Sprint("Busy ", i)), fmt.Sprint(i)); err == nil {
				_, err = l.Reviewer.Decide(t.Context(), api.Approve, p.ID, p.Digest)
			}
			if err == nil {
				_, err = l.bot.Export(t.Context(), p.ID)
			}
		}
		done <- err
	}()
	// The log is to be longer than one page of records.
	for r := (audit.Report{}); r.Head.Seq < 600; {
		if r = l.verify("--head", l.head); !r.OK {
			t.Fatal(r.Fault)
		}
	}
	file := filepath.Join(t.TempDir(), "copy.db")
	l.says(0, "Saved", "backup", file)
	stop()
	dt.Must(t, <-done)
	late := l.export(l.bot.Submit(dt.Document("Late")))
	l.export(l.pending)
	after := l.verify().Head.Hash

	l.Stop()
	l.says(0, "db.before-", "restore", file)
	l.Start()
	if r := l.verify("--head", l.head); !r.OK || r.Leftovers < 2 {
		t.Errorf("got %+v, want a sound log with the later files left over", r)
	}
	l.says(1, "restored", "log", "--verify", "--head", after)
	dt.Must(t, os.WriteFile(l.ExportPath(late.ID), []byte("changed since"), 0o644))
	l.says(1, late.ID, "log", "--verify")
}

func TestHashIsAsTheManualSays(t *testing.T) {
	l := newLogFixture(t)
	manual, err := os.ReadFile("../../docs/log.md")
	dt.Must(t, err)
	_, script, _ := strings.Cut(string(manual), "```python\n")
	script, _, _ = strings.Cut(script, "```")
	l.bot.Submit(dt.Document("Ünïcode \u200b title"))
	events, err := l.Command(l.Owner, "aactl", "log", "--json").Output()
	dt.Must(t, err)
	cmd := dt.Command(dt.Self(), dt.NeedProgram(t, "python3"), "-c", script)
	cmd.Stdin = strings.NewReader(string(events))
	if out, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(out)) != l.verify().Head.Hash {
		t.Errorf("%v: %s", err, out)
	}
}
