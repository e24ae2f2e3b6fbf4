package apiclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// FileError means that the file given for an argument cannot be sent. As a refusal, it is invalid.
type FileError struct {
	Argument, Path string
	Err            error
}

func (e *FileError) Error() string {
	cause := e.Err
	if path, ok := cause.(*fs.PathError); ok { //nolint:errorlint // A wrapped one is about another path.
		cause = path.Err
	}
	return fmt.Sprintf("%q takes the path of a file, and %.300q cannot be used: %v", e.Argument, e.Path, cause)
}

func (e *FileError) Unwrap() error { return &gate.Error{Code: gate.CodeInvalid, Message: e.Error()} }

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", api.MaxFileBytes>>20)

// UploadFile sends the file at path for one of an action's arguments, and returns that argument's value.
// It reads the file once, in constant memory.
func (c *Agent) UploadFile(ctx context.Context, argument, path string, open func(path string) (*os.File, error)) (api.File, error) {
	unusable := func(err error) (api.File, error) { return api.File{}, &FileError{argument, path, err} }
	file, err := open(path)
	if err != nil {
		return unusable(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return unusable(err)
	} else if info.IsDir() {
		return unusable(errors.New("it is a folder"))
	}
	size := info.Size()
	// An upload states its size first, which a pipe or a file in /proc does not know.
	if !info.Mode().IsRegular() || size == 0 {
		if file, size, err = spool(file); err != nil {
			return unusable(err)
		}
		defer file.Close()
	}
	if size > api.MaxFileBytes {
		return unusable(errTooLarge)
	}
	stored, err := c.Upload(ctx, io.NewSectionReader(file, 0, size), size)
	if now, statErr := file.Stat(); statErr == nil && now.Size() != size {
		return unusable(errors.New("it changed while it was read"))
	}
	return api.File{Name: c.fileName(path), Digest: stored.Digest, Size: stored.Size}, err
}

// fileName is the same however a path is spelled, since the review compares a file with the last one of that name.
// It is relative to the project, if the file is inside it.
func (c *Agent) fileName(path string) string {
	if dir, err := syscall.Getwd(); err == nil && !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if inside, err := filepath.Rel(c.origin.Project, path); err == nil && filepath.IsLocal(inside) {
		path = inside
	}
	return fit(filepath.Clean(path), api.MaxStringBytes)
}

// spool copies content, up to a byte past the limit, to a temporary file that has no name.
func spool(content io.Reader) (file *os.File, size int64, err error) {
	if file, err = os.CreateTemp("", "agentapprovals-"); err == nil {
		_ = os.Remove(file.Name())
		if size, err = io.Copy(file, io.LimitReader(content, api.MaxFileBytes+1)); err == nil {
			return file, size, nil
		}
		file.Close()
	}
	return nil, 0, fmt.Errorf("cannot copy it to a temporary file: %w", err)
}
