package store

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"agentapprovals/gate"
)

// maxReserveBytes is room for hundreds of decisions, and for moving the write-ahead log into the database.
const maxReserveBytes = 16 << 20

// reserve is a file that takes up room until the disk is full, and then gives it to the owner's decisions.
// So those can be stored whoever has filled the disk.
type reserve struct {
	mu   sync.Mutex
	file *os.File
	held bool
}

// admit makes room for a change that may use the reserve. It refuses any other while the disk is nearly full.
func (r *reserve) admit(room gate.Room) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var disk unix.Statfs_t
	if err := unix.Fstatfs(int(r.file.Fd()), &disk); err != nil {
		return fmt.Errorf("cannot tell how much room the disk has: %w", err)
	}
	free, size := int64(disk.Bavail)*disk.Bsize, min(maxReserveBytes, int64(disk.Blocks)*disk.Bsize/8)
	if !r.held && free >= 2*size {
		// Where a file system cannot set room aside, agents are still refused early enough to leave some.
		_ = unix.Fallocate(int(r.file.Fd()), 0, 0, size)
		r.held, free = true, free-size
	}
	switch {
	case r.held && free >= size:
		return nil
	case room == gate.KeepReserve:
		return ErrDiskFull
	case free < size:
		r.held, _ = false, r.file.Truncate(0) // If that fails, the write says what is wrong with the disk.
	}
	return nil
}

// ErrDiskFull refuses what an agent would store.
var ErrDiskFull = errors.New("the disk under the database is full, but for the room that is kept for the owner's decisions; " +
	"the owner can free some space, or remove old content with `aactl prune --before TIME`")

// CheckRoom returns ErrDiskFull while agents are refused for want of room.
func (s *Store) CheckRoom() error { return s.reserve.admit(gate.KeepReserve) }
