package git

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentapprovals/export/git/repo"
	"agentapprovals/gate"
)

const pendingFolder = "pending"

// The limits on what a pack unpacks to. Its own size is the daemon's to limit.
const (
	maxObjectBytes = 512 << 20
	// An object past largeBytes may be at most maxRatio times the size of its pack.
	largeBytes = 64 << 20
	maxRatio   = 100
	// maxMemory is for each git process that reads pushed objects.
	maxMemory = 2 << 30
	// Unpacking may take unpackTime, and a second more for each MiB of the pack.
	unpackTime = 30 * time.Second
)

// pending is the quarantine of one plan. It reads the mirror's objects, and the mirror does not read its own.
type pending struct{ repo.Quarantine }

func (u *Upstream) pending(plan string, m *mirror) pending {
	r := u.local(u.path(pendingFolder, filepath.Base(plan)), maxMemory)
	r.Env = append(r.Env, m.asAlternate()...)
	return pending{repo.Quarantine{Repo: r}}
}

// asAlternate returns the variables with which a quarantine reads the mirror.
func (m *mirror) asAlternate() []string {
	dir := filepath.Join("../..", mirrorsFolder, filepath.Base(m.dir))
	return []string{"GIT_ALTERNATE_OBJECT_DIRECTORIES=" + dir + "/objects", "GIT_SHALLOW_FILE=" + dir + "/shallow"}
}

// Release deletes the objects of closed plans, and returns the plans that are left.
func (u *Upstream) Release(closed []string) (held []string, err error) {
	entries, err := os.ReadDir(u.path(pendingFolder))
	for _, entry := range entries {
		if slices.Contains(closed, entry.Name()) {
			err = errors.Join(err, os.RemoveAll(u.path(pendingFolder, entry.Name())))
		} else {
			held = append(held, entry.Name())
		}
	}
	return held, err
}

// receive takes in a pack, if there is one. Every object in it must be sound, and all that it refers to must be there.
func (p pending) receive(ctx context.Context, input io.Reader) error {
	pack := bufio.NewReader(input)
	if _, err := pack.Peek(1); errors.Is(err, io.EOF) {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(unpackTime, func() {
		cancel(gate.Errorf(gate.CodeLimit, "the pack takes too long to unpack for its size; leave the large files out, or push it in parts"))
	})
	defer timer.Stop()
	// git would stream a large file, for as long as that takes. Made to hold each whole, it fails at the header of one that is too large.
	index := p.Repo
	index.Options, index.Env = []string{"-c", "core.bigFileThreshold=1024g"}, append(index.Env, "GIT_ALLOC_LIMIT="+strconv.Itoa(maxObjectBytes+1))
	err := index.Stream(ctx, &timedReader{pack, time.Now().Add(unpackTime), timer}, nil, "index-pack", "--stdin", "--fix-thin", "--strict=badFilemode=error")
	switch failed, ok := errors.AsType[*repo.Error](err); {
	case ok && strings.Contains(failed.Message, "over limit"):
		return gate.Errorf(gate.CodeLimit, "the pack holds a file that is larger than the limit of %d MiB", maxObjectBytes>>20)
	case ok && !outOfResources(failed) && !strings.Contains(failed.Message, "No space left"):
		return gate.Errorf(gate.CodeInvalid, "the pack is corrupt or incomplete, or holds an object that git considers unsafe (%v)", failed)
	case err != nil:
		return err
	}
	return p.checkRatio(ctx)
}

// outOfResources reports whether git ended for lack of memory.
func outOfResources(e *repo.Error) bool {
	return e.Status < 0 || strings.Contains(strings.ToLower(e.Message), "out of memory") || strings.Contains(e.Message, "over limit")
}

// timedReader moves a timer's deadline out for each byte, and for the time spent waiting for the sender.
type timedReader struct {
	io.Reader
	deadline time.Time
	timer    *time.Timer
}

func (r *timedReader) Read(into []byte) (int, error) {
	r.timer.Stop()
	began := time.Now()
	n, err := r.Reader.Read(into)
	r.deadline = r.deadline.Add(time.Since(began) + time.Duration(n)*time.Second>>20)
	r.timer.Reset(time.Until(r.deadline))
	return n, err
}

// checkRatio refuses a tiny pack that holds a huge object.
func (p pending) checkRatio(ctx context.Context) error {
	own := p.Repo
	own.Env = append(slices.Clone(own.Env), "GIT_ALTERNATE_OBJECT_DIRECTORIES=")
	sizes, err := own.Output(ctx, "cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectsize)")
	packed := p.size()
	for text := range strings.SplitSeq(sizes, "\n") {
		if size, _ := strconv.ParseInt(text, 10, 64); size > max(largeBytes, maxRatio*packed) {
			return gate.Errorf(gate.CodeLimit, "a pack of %d bytes holds a file of %d MiB; the limit for a file past %d MiB is %d times the size of its pack",
				packed, size>>20, largeBytes>>20, maxRatio)
		}
	}
	return err
}

func (p pending) size() (total int64) {
	_ = filepath.Walk(p.Dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}

// basesFile lists the commits whose history the review left out, because the remote had it.
const basesFile = "bases"

// keep puts the quarantine on the disk for good. git has done that for the pack's own files.
func (p pending) keep(bases []string) error {
	err := os.WriteFile(filepath.Join(p.Dir, basesFile), []byte(strings.Join(bases, "\n")), 0o600)
	for _, name := range []string{basesFile, "HEAD", "config", "objects/pack", "objects", ".", ".."} {
		if err == nil {
			err = syncFile(filepath.Join(p.Dir, name))
		}
	}
	return err
}

func syncFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

func (p pending) bases() ([]string, error) {
	text, err := os.ReadFile(filepath.Join(p.Dir, basesFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("its commits are no longer in the upstream's folder; push them again")
	}
	return strings.Fields(string(text)), err
}
