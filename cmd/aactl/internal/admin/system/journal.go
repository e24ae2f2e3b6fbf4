package system

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"iter"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/go-json-experiment/json"

	"agentapprovals/gate"
)

// LogMark is a journal entry in which root records that the log was replaced on purpose. The zero value is the journal's start.
type LogMark struct {
	Cursor string `json:"__CURSOR"`
	// Hash is the head of the log that was accepted.
	Hash string `json:"AA_HASH"`
}

// WriteMark records in the journal that the log ending at head is valid, and that earlier heads no longer count.
func WriteMark(ctx context.Context, why string, head gate.Head) error {
	err := journal.Send(fmt.Sprintf("%s seq=%d hash=%s", why, head.Seq, head.Hash), journal.PriNotice, map[string]string{
		"SYSLOG_IDENTIFIER": "aactl", "AA_MARK": "log", "AA_SEQ": fmt.Sprint(head.Seq), "AA_HASH": head.Hash,
	})
	if err != nil {
		return fmt.Errorf("cannot write to the journal: %w", err)
	}
	_, err = Run(ctx, "journalctl", "--sync")
	return err
}

// LastMark returns the newest mark. Anyone can send its fields, but journald itself sets _UID.
func LastMark(ctx context.Context) (mark LogMark, err error) {
	if _, err := Run(ctx, "journalctl", "--sync"); err != nil {
		return mark, err
	}
	line, err := Run(ctx, "journalctl", "--quiet", "--output=json", "--lines=1", "_UID=0", "_TRANSPORT=journal", "AA_MARK=log")
	if err == nil && line != "" {
		err = json.Unmarshal([]byte(line), &mark)
	}
	return mark, err
}

// Heads streams the heads that the service has reported since the mark, oldest first.
func (m LogMark) Heads(ctx context.Context) iter.Seq2[gate.Head, error] {
	return func(yield func(gate.Head, error) bool) {
		if err := m.heads(ctx, func(head gate.Head) bool { return yield(head, nil) }); err != nil {
			yield(gate.Head{}, fmt.Errorf("cannot read the journal: %w", err))
		}
	}
}

func (m LogMark) heads(ctx context.Context, each func(gate.Head) bool) error {
	path, err := Find("journalctl")
	if err != nil {
		return err
	}
	args := []string{"--quiet", "--output=json", "--output-fields=AA_SEQ,AA_HASH", "_SYSTEMD_UNIT=" + Service, "_TRANSPORT=journal"}
	if m.Cursor != "" {
		// --after-cursor would skip the first head, since the mark itself does not match.
		args = append(args, "--cursor="+m.Cursor)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = []string{"LC_ALL=C"}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(out)
	for lines.Scan() {
		if head, ok := parseHead(lines.Bytes()); ok && !each(head) {
			cancel()
			_ = cmd.Wait() // It was killed.
			return nil
		}
	}
	if lines.Err() != nil {
		cancel()
	}
	return errors.Join(lines.Err(), cmd.Wait())
}

// parseHead reports false for a journal entry that is not a head.
func parseHead(line []byte) (gate.Head, bool) {
	var entry struct {
		Seq  string `json:"AA_SEQ"`
		Hash string `json:"AA_HASH"`
	}
	if json.Unmarshal(line, &entry) != nil {
		return gate.Head{}, false
	}
	seq, err := strconv.ParseInt(entry.Seq, 10, 64)
	return gate.Head{Seq: seq, Hash: entry.Hash}, err == nil && seq > 0 && gate.IsDigest(entry.Hash)
}

// JournalIsVolatile reports whether journald writes to memory, and so forgets at a reboot.
func JournalIsVolatile() bool {
	files, _ := filepath.Glob("/run/log/journal/*/system.journal") // The pattern is valid.
	return len(files) > 0
}
