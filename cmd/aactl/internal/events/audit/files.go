package audit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"agentapprovals/gate"
)

const (
	extension  = ".md"
	folderPage = 256
)

func openExports(path string) (*os.File, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot read the exported files: %w", err)
	}
	return dir, nil
}

// exported compares a file with the event that left its proposal exported.
func (w *walk) exported(last gate.Event) error {
	name := last.ProposalID + extension
	mismatch, err := w.mismatch(name, last.Digest)
	if w.Files++; mismatch != "" {
		path := filepath.Join(w.exports.Name(), name)
		w.recordFault(Fault{Subject: File, Seq: last.Seq, ProposalID: last.ProposalID, File: path}, "%s, exported by event %d, %s", path, last.Seq, mismatch)
	}
	return err
}

// mismatch says how a file differs from a regular one with this digest, or returns "".
func (w *walk) mismatch(name, digest string) (string, error) {
	// O_NONBLOCK, so that a named pipe in its place cannot block us.
	fd, err := unix.Openat(int(w.exports.Fd()), name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "is missing", nil
	case errors.Is(err, unix.ELOOP):
		return "is a symbolic link", nil
	case err != nil:
		return "cannot be opened: " + err.Error(), nil
	}
	f := os.NewFile(uintptr(fd), filepath.Join(w.exports.Name(), name))
	defer f.Close()
	if info, err := f.Stat(); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "is not a regular file", nil
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil || hex.EncodeToString(sum.Sum(nil)) == digest {
		return "", err
	}
	return "was changed", nil
}

// folder looks for a file that no proposal accounts for.
func (w *walk) folder(ctx context.Context) error {
	for w.Fault == nil {
		names, err := w.exports.Readdirnames(folderPage)
		if errors.Is(err, io.EOF) {
			return nil
		}
		for i := 0; err == nil && i < len(names); i++ {
			err = w.checkFile(ctx, names[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkFile asks for the state after the file was seen, and a claim comes before its file, so an
// export that is under way is never taken for a stray.
func (w *walk) checkFile(ctx context.Context, name string) (err error) {
	var last gate.Event
	id, named := strings.CutSuffix(name, extension)
	if named = named && id != ""; named {
		if last, err = w.client.LastEvent(ctx, id); err != nil {
			return err
		}
	}
	mismatch := "is accounted for by no exported proposal"
	switch {
	case last.State == gate.Exported:
		return nil
	case slices.Contains([]gate.State{gate.Running, gate.Unknown, gate.Abandoned}, last.State):
		// Such a file may be there or not, but a file is only ever written whole.
		if mismatch, err = w.mismatch(name, last.Digest); err != nil || mismatch == "" {
			return err
		}
	}
	path := filepath.Join(w.exports.Name(), name)
	if named && w.predatesRestore(name) {
		w.Leftovers, w.Leftover = w.Leftovers+1, strings.ToValidUTF8(path, "\uFFFD")
		return nil
	}
	w.recordFault(Fault{Subject: File, ProposalID: last.ProposalID, File: path}, "%s %s", path, mismatch)
	return nil
}

// predatesRestore goes by the time of the last change of status, which only root can set back.
func (w *walk) predatesRestore(name string) bool {
	var stat unix.Stat_t
	return unix.Fstatat(int(w.exports.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		stat.Mode&unix.S_IFMT == unix.S_IFREG && time.Unix(stat.Ctim.Unix()).Before(w.restored)
}
