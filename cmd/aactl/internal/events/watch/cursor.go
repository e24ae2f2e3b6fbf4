package watch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"
)

// cursorSize is fixed and within one disk sector, so a single write replaces the whole position.
const cursorSize = 192

// Cursor is a file that keeps a Position from one watch to the next.
type Cursor struct {
	// Found is what the file held when it was opened, or nil if it is new.
	Found *Position
	file  *os.File
}

// OpenCursor opens or makes a cursor, and keeps other watches from it until Close.
func OpenCursor(path string) (*Cursor, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot open the cursor: %w", err)
	}
	c := &Cursor{file: file}
	if err := c.load(); err != nil {
		file.Close()
		return nil, fmt.Errorf("cannot use the cursor %s: %w", path, err)
	}
	return c, nil
}

func (c *Cursor) load() error {
	if err := unix.Flock(int(c.file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return errors.New("another watch has it; give each its own file")
	} else if err != nil {
		return err
	}
	text, err := io.ReadAll(io.NewSectionReader(c.file, 0, cursorSize+1))
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return err
	}
	c.Found = new(Position)
	if len(text) > cursorSize || json.Unmarshal(text, c.Found, json.RejectUnknownMembers(true)) != nil || c.Found.Seq < 0 {
		return errors.New("it holds something else; name another file, or remove it to start from now")
	}
	return nil
}

// Save puts a position on disk.
func (c *Cursor) Save(p Position) error {
	text, err := json.Marshal(p)
	if err == nil {
		_, err = c.file.WriteAt(fmt.Appendf(nil, "%-*s\n", cursorSize-1, text), 0)
	}
	if err == nil {
		err = c.file.Sync()
	}
	if err != nil {
		return fmt.Errorf("cannot save the cursor: %w", err)
	}
	return nil
}

// Close lets go of the file.
func (c *Cursor) Close() error { return c.file.Close() }
