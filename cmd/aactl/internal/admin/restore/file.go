package restore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// header is the start of an SQLite file.
type header struct {
	Magic       [16]byte
	PageSize    uint16
	_           [10]byte
	Pages       uint32
	_           [36]byte
	Application [4]byte
}

// open returns a file that is a whole backup, as far as its header tells. The daemon checks the rest.
func open(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot read the backup: %w", err)
	}
	if err := check(f); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot restore %s: %w; nothing was changed", path, err), f.Close())
	}
	return f, nil
}

func check(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	var h header
	err = binary.Read(io.NewSectionReader(f, 0, info.Size()), binary.BigEndian, &h)
	switch size := int64(h.PageSize) * int64(h.Pages); {
	case err == nil && string(h.Application[:]) == "AApv":
		return errors.New("it is a plain copy of a database, which may lack its latest changes; use a file from `aactl backup`")
	case err != nil || !bytes.HasPrefix(h.Magic[:], []byte("SQLite format 3")) || string(h.Application[:]) != "AAbk":
		return errors.New("it is not a file from `aactl backup`")
	case size != info.Size():
		return fmt.Errorf("it is damaged or cut short: it has %d bytes, and should have %d", info.Size(), size)
	}
	return nil
}
