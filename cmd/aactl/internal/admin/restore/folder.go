package restore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	live         = "db"
	databaseFile = "agentapprovals.db"
)

// state is the daemon's state folder. Its account controls every name in it, so no step may leave
// the folder, and owners are set through descriptors.
type state struct {
	*os.Root
	dir *os.File
	// stamp ends the name of each folder that this restore makes.
	stamp string
}

func openState(path string) (*state, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, fmt.Errorf("cannot open the state folder: %w", err)
	}
	dir, err := root.Open(".")
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return &state{root, dir, time.Now().UTC().Format("20060102T150405.000Z")}, nil
}

func (s *state) close() { _ = errors.Join(s.dir.Close(), s.Close()) }

func (s *state) name(role string) string { return live + "." + role + "-" + s.stamp }

func (s *state) path(name string) string { return filepath.Join(s.Name(), name) }

// stage copies the backup into a new folder, which belongs to whom the state folder does.
func (s *state) stage(name string, backup io.Reader) error {
	info, err := s.dir.Stat()
	if err != nil {
		return err
	}
	if err := s.Mkdir(name, 0o700); err != nil {
		return err
	}
	dir, err := s.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	f, err := s.OpenFile(filepath.Join(name, databaseFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, backup)
	if owner := info.Sys().(*syscall.Stat_t); int(owner.Uid) != os.Geteuid() {
		err = errors.Join(err, f.Chown(int(owner.Uid), int(owner.Gid)), dir.Chown(int(owner.Uid), int(owner.Gid)))
	}
	return errors.Join(err, f.Sync(), f.Close(), dir.Sync())
}

// swap makes the folder from the live database, and renames the former one to to. It returns "" if
// there was none. The exchange is atomic, because a daemon that found no folder would start a new log.
func (s *state) swap(from, to string) (kept string, err error) {
	old, err := s.OpenFile(live, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return "", errors.Join(s.Rename(from, live), s.dir.Sync())
	} else if err != nil {
		return "", err
	}
	defer old.Close()
	// This is the lock that a running daemon holds.
	if err := unix.Flock(int(old.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return "", errors.New("agentapprovalsd is running on it; stop that first")
	} else if err != nil {
		return "", err
	}
	// This rename comes first, so that a crash never leaves the former database under the temporary name.
	if err := s.Rename(from, to); err != nil {
		return "", err
	}
	fd := int(s.dir.Fd())
	if err := unix.Renameat2(fd, to, fd, live, unix.RENAME_EXCHANGE); err != nil {
		return "", errors.Join(err, s.Rename(to, from))
	}
	return to, s.dir.Sync()
}
