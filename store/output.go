package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"agentapprovals/gate"
)

func (s *Store) outputPath(id string) string {
	return filepath.Join(filepath.Dir(s.path), "output-"+id)
}

// AppendOutput implements gate.Store.
func (s *Store) AppendOutput(id string, text []byte) error {
	if err := s.reserve.admit(gate.KeepReserve); err != nil {
		return err
	}
	f, err := os.OpenFile(s.outputPath(id), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	return errors.Join(err, f.Close())
}

// OpenOutput implements gate.Store.
func (s *Store) OpenOutput(id string) (io.ReadSeekCloser, error) {
	f, err := os.Open(s.outputPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, gate.ErrAbsent
	}
	return f, err
}

// RemoveOutput implements gate.Store.
func (s *Store) RemoveOutput(id string) { _ = os.Remove(s.outputPath(id)) }
