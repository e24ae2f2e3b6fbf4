package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/repo"
	"agentapprovals/export/upstream/wire"
)

const mirrorsFolder = "mirrors"

// mirror is a repository of the remote, and our copy of its branches and tags.
type mirror struct {
	upstream *Upstream
	url, dir string
	// updating is held while the copy changes.
	updating *semaphore.Weighted
	// state is nil until this session has compared the copy with the remote.
	state atomic.Pointer[state]
}

// state is what the copy holds, and when the remote was last seen to hold the same.
type state struct {
	remote.Listing
	seen time.Time
}

// command returns the arguments of a git command that reaches the remote. A folder that the owner has
// named is trusted whoever owns it, which git must be told on the side that serves it.
func (m *mirror) command(name string, args ...string) []string {
	if a := m.upstream.address; a.Scheme == remote.File && !a.IsPrefix() {
		service := "upload-pack"
		if name == "push" {
			service = "receive-pack"
		}
		return append([]string{name, "--" + service + "=git -c 'safe.directory=*' " + service}, args...)
	}
	return append([]string{name}, args...)
}

// list asks the remote for its refs.
func (m *mirror) list(ctx context.Context) (remote.Listing, error) {
	r := m.upstream.online(m.upstream.private)
	r.Options = []string{"-c", "protocol.version=0"} // It lists the refs in one round trip, and version 2 in two.
	out, err := r.Output(ctx, m.command("ls-remote", "--symref", "--", m.url, "HEAD", remote.Heads+"*", remote.Tags+"*")...)
	return parseListing(out), m.explain("it cannot read from", err)
}

// parseListing reads lines as ls-remote prints them.
func parseListing(text string) remote.Listing {
	l := remote.Listing{Refs: map[string]string{}}
	for line := range strings.SplitSeq(text, "\n") {
		value, ref, _ := strings.Cut(line, "\t")
		if head, ok := strings.CutPrefix(value, "ref: "); ok && ref == "HEAD" && strings.HasPrefix(head, remote.Heads) {
			l.Head = head
		} else if repo.IsID(value) && remote.Short(ref) != ref && !strings.HasSuffix(ref, "^{}") {
			l.Refs[ref] = value
		}
	}
	return l
}

// sync brings the copy up to date. limit bounds the first answer, and not the transfer after it.
func (m *mirror) sync(ctx context.Context, limit wire.Nanoseconds) (remote.Listing, error) {
	timeout := time.Duration(limit)
	limited, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not answer within %s", timeout))
	defer cancel()
	listing, err := m.list(limited)
	if err != nil {
		return listing, err
	}
	return m.update(ctx, listing)
}

// refreshSoon is update in the background, so that the next fetch or push need not wait for it.
func (m *mirror) refreshSoon(listing remote.Listing) {
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
		defer cancel()
		_, _ = m.update(ctx, listing) // The next sync tries again, and reports the error.
	}()
}

// update makes the copy hold what the remote has just listed, or what it has since.
func (m *mirror) update(ctx context.Context, listed remote.Listing) (remote.Listing, error) {
	// Only a repository that exists is remembered, so that made-up names take no memory.
	known, _ := m.upstream.mirrors.LoadOrStore(m.url, m)
	m = known.(*mirror)
	current := func() bool {
		s := m.state.Load()
		return s != nil && s.Head == listed.Head && maps.Equal(s.Refs, listed.Refs) && m.state.CompareAndSwap(s, &state{listed, time.Now()})
	}
	if current() {
		return listed, nil
	}
	if err := m.updating.Acquire(ctx, 1); err != nil {
		return listed, err
	}
	defer func() { go m.tidy() }()
	if current() {
		return listed, nil
	}
	if err := m.download(ctx, listed); err != nil {
		m.state.Store(nil)
		return listed, m.explain("it cannot fetch from", err)
	}
	local := m.upstream.local(m.dir, 0)
	out, err := local.Output(ctx, "for-each-ref", "--format=%(objectname)%09%(refname)")
	if err == nil && listed.Head != "" {
		err = local.Do(ctx, "symbolic-ref", "HEAD", listed.Head)
	}
	if listed.Refs = parseListing(out).Refs; err == nil {
		m.state.Store(&state{listed, time.Now()})
	}
	return listed, err
}

func (m *mirror) download(ctx context.Context, listed remote.Listing) error {
	config, err := os.ReadFile(filepath.Join(m.dir, "config"))
	// An empty remote does not say which hash it uses, so the first copy may have the wrong one.
	if sha256 := strings.Contains(string(config), "sha256\n"); err != nil || len(listed.Refs) > 0 && sha256 != repo.IsSHA256(slices.Collect(maps.Values(listed.Refs))...) {
		partial := m.dir + ".partial"
		defer os.RemoveAll(partial)
		if err := os.RemoveAll(partial); err != nil {
			return err
		}
		// Without --no-local, git would copy every object of a folder, even those that no ref leads to.
		err := m.upstream.online(m.upstream.private).Do(ctx, m.command("clone", "--quiet", "--bare", "--no-local", "--template=", "--", m.url, partial)...)
		if err != nil {
			return err
		}
		return errors.Join(os.RemoveAll(m.dir), os.Rename(partial, m.dir))
	}
	if m.state.Load() == nil {
		m.removeLocks()
	}
	return m.upstream.online(m.dir).Do(ctx, m.command("fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow",
		"--", m.url, "+"+remote.Heads+"*:"+remote.Heads+"*", "+"+remote.Tags+"*:"+remote.Tags+"*")...)
}

// removeLocks removes those that a crash has left, which would fail every fetch.
func (m *mirror) removeLocks() {
	_ = filepath.WalkDir(m.dir, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".lock") {
			os.Remove(path)
		}
		return nil
	})
}

// tidy ends an update. It lets git pack the copy when that is due, unless an open push may rest on commits that no ref holds any more.
func (m *mirror) tidy() {
	defer m.updating.Release(1)
	if held, err := m.upstream.Release(nil); err != nil || len(held) > 0 || m.state.Load() == nil {
		return
	}
	local := m.upstream.local(m.dir, 0)
	local.Options = []string{"-c", "gc.auto=2000", "-c", "gc.autoDetach=false"}
	if err := local.Do(context.Background(), "gc", "--auto", "--quiet"); err != nil && m.upstream.processes.open.Err() == nil {
		m.upstream.logf("cannot pack the copy of %s: %v", m.url, err)
	}
}
