package store

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"agentapprovals/gate"
)

// This file holds what is kept outside the database's folder, so that putting back an earlier copy does not undo it.

// witness is a file with the log's last head. A database whose log does not hold that head has gone back.
type witness struct{ file *os.File }

// record is called after the commit, so the file is never ahead of the database. If it cannot be
// written, a copy from just before is not noticed, which is no reason to deny a commit that happened.
func (w witness) record(head gate.Head, durably bool) {
	if head.Seq == 0 {
		return
	}
	// The length is fixed, so the write needs no new room.
	if _, err := w.file.WriteAt(fmt.Appendf(nil, "%019d %s\n", head.Seq, head.Hash), 0); err == nil && durably {
		_ = unix.Fdatasync(int(w.file.Fd()))
	}
}

// detectRollback marks a database that has gone back as restored.
func (s *Store) detectRollback() error {
	head, err := s.Head()
	if err != nil || head.Seq == 0 {
		return err
	}
	var seen gate.Head
	if _, err := fmt.Fscanf(s.witness.file, "%d %s", &seen.Seq, &seen.Hash); err == nil {
		same, err := one(s.statements, value[bool], `SELECT EXISTS (SELECT 1 FROM events WHERE seq = ? AND hash = ?)`, seen.Seq, seen.Hash)
		if err == nil && !same {
			err = s.update(gate.UseReserve, func(t *tx) error { return t.run(`INSERT OR IGNORE INTO marks VALUES ('restored')`) })
		}
		if err != nil {
			return err
		}
	}
	if seen != head {
		s.witness.record(head, true)
	}
	return nil
}

// none stands for no token in the file of ended tokens, which has a line "OLD NEXT" for each change.
const none = "-"

// EndToken writes before the commit. If that then fails, the token ends only in a later restore.
func (t *tx) EndToken(old, next string) error {
	if t.failed != nil {
		return t.failed
	}
	// The line starts with a newline too, in case a crash has cut the last one short.
	_, err := fmt.Fprintf(t.store.endedTokens, "\n%s %s\n", cmp.Or(old, none), cmp.Or(next, none))
	t.decisive, t.failed = true, cmp.Or(err, t.store.endedTokens.Sync())
	return t.failed
}

func (t *tx) Successor(hash string) (string, error) {
	changes, err := os.ReadFile(t.store.endedTokens.Name())
	current := hash
	for line := range strings.Lines(string(changes)) {
		switch old, next, whole := strings.Cut(strings.TrimSpace(line), " "); {
		case !whole:
		case next == hash:
			current = hash // The owner has given this token out again.
		case old == current && gate.IsDigest(next):
			current = next
		case old == current:
			current = ""
		}
	}
	return current, err
}
