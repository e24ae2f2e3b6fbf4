package repo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// MaxPackBytes is the largest pack that a Quarantine takes.
const MaxPackBytes = 500 << 20

// Present returns those of ids that the repository has.
func (r Repo) Present(ctx context.Context, ids []string) ([]string, error) {
	out, err := r.Feed(ctx, Revisions(ids, nil), "cat-file", "--batch-check=%(objectname)", "--buffer")
	return slices.DeleteFunc(strings.Split(out, "\n"), func(line string) bool { return !IsID(line) }), err
}

// Transfer copies the history of want, less that of have, which the receiver must hold. Unlike a
// clone or a fetch, it lets the receiver ask for nothing, and the sender say nothing but one pack.
func Transfer(ctx context.Context, from, to Repo, want, have []string, indexOptions ...string) error {
	have, err := from.Present(ctx, have)
	if err != nil {
		return err
	}
	r, w := io.Pipe()
	var sent error
	var both errgroup.Group
	both.Go(func() error {
		defer w.Close()
		sent = from.Stream(ctx, strings.NewReader(Revisions(want, have)), w, "pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset")
		return nil
	})
	both.Go(func() error {
		defer r.Close()
		return to.Stream(ctx, r, nil, append([]string{"index-pack", "--stdin"}, indexOptions...)...)
	})
	// Whichever side fails first makes the other fail too.
	if err := both.Wait(); sent == nil || errors.Is(sent, io.ErrClosedPipe) {
		return err
	}
	return sent
}

// Quarantine is a throwaway bare repository for objects that are not trusted yet. It reads the
// objects of another repository, and none of that one's refs, attributes or configuration.
type Quarantine struct{ Repo }

// NewQuarantine makes one inside base, which must be a repository of this process's own account.
func NewQuarantine(ctx context.Context, base Repo) (*Quarantine, error) {
	out, err := base.Output(ctx, "rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return nil, err
	}
	format, common, _ := strings.Cut(out, "\n")
	// git's garbage collection deletes such a folder, should we be killed.
	dir, err := os.MkdirTemp(filepath.Join(common, "objects"), "tmp_objdir-review-")
	if err != nil {
		return nil, fmt.Errorf("cannot make a quarantine: %w", err)
	}
	q := &Quarantine{Bare(dir, base.Git[0], base.Run)}
	q.Env = append(q.Env, "GIT_SHALLOW_FILE="+filepath.Join(common, "shallow"))
	err = q.Do(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "objects/info/alternates"), []byte("../..\n"), 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

// Receive is Transfer for an untrusted sender. Every object must be sound, and all that want leads to must be there.
func (q *Quarantine) Receive(ctx context.Context, from Repo, want, have []string) error {
	err := Transfer(ctx, from, q.Repo, want, have, "--strict=badFilemode=error", fmt.Sprint("--max-input-size=", MaxPackBytes))
	if e, ok := errors.AsType[*Error](err); ok && strings.Contains(e.Message, "exceeds maximum allowed size") {
		return fmt.Errorf("the new commits take more than the limit of %d MiB", MaxPackBytes>>20)
	} else if err != nil {
		return err
	}
	types, err := q.Feed(ctx, Revisions(want, nil), "cat-file", "--batch-check=%(objecttype)", "--buffer")
	if err == nil && types != strings.Repeat("commit\n", len(want)) {
		err = errors.New("a branch does not lead to a commit")
	}
	return err
}

// Close deletes the quarantine.
func (q *Quarantine) Close() error { return os.RemoveAll(q.Dir) }
