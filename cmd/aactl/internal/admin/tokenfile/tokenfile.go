// Package tokenfile puts an agent's token in a new private file.
//
// The file is on disk before the daemon is told of the token, so a working token is never lost,
// and it is removed again if the daemon refuses. Root may be writing into the agent's home,
// where the agent controls every name, so each step opens relative to the previous step's descriptor.
package tokenfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// File is a token file that was just made.
type File struct {
	// made is what did not exist before: folders from the top down, then the file.
	made []entry
	held []*os.File
}

// entry is a file or a folder, and the folder that it is in.
type entry struct {
	parent, self *os.File
	isFolder     bool
}

// Create writes token to a new 0600 file at an absolute path, making missing folders 0700. If path
// exists, even as a dangling link, the error is fs.ErrExist. After an error nothing is left behind.
func Create(path, token string) (*File, error) {
	f := new(File)
	if err := f.create(path, token); err != nil {
		defer f.Close()
		return nil, errors.Join(err, f.Remove())
	}
	return f, nil
}

func (f *File) create(path, token string) error {
	dir, err := f.folder(filepath.Dir(path))
	if err != nil {
		return err
	}
	file, err := f.open(dir, filepath.Base(path), unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	f.made = append(f.made, entry{dir, file, false})
	if _, err := file.WriteString(token + "\n"); err != nil {
		return err
	}
	err = file.Sync()
	for _, made := range f.made {
		parent, failure := f.open(made.parent, ".", unix.O_RDONLY)
		if failure == nil {
			failure = parent.Sync()
		}
		err = errors.Join(err, failure)
	}
	return err
}

// folder opens a folder, and makes what is missing of its path.
func (f *File) folder(path string) (*os.File, error) {
	if path == "/" {
		return f.hold(os.OpenFile(path, unix.O_PATH, 0))
	}
	parent, err := f.folder(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	name, flags := filepath.Base(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW
	var found, above unix.Stat_t
	switch err := unix.Fstatat(int(parent.Fd()), name, &found, unix.AT_SYMLINK_NOFOLLOW); {
	case errors.Is(err, fs.ErrNotExist):
		return f.makeFolder(parent, name)
	case err != nil || found.Mode&unix.S_IFMT != unix.S_IFLNK:
	case os.Geteuid() != 0, found.Uid == 0 && unix.Fstat(int(parent.Fd()), &above) == nil && above.Uid == 0:
		flags &^= unix.O_NOFOLLOW
	default:
		return nil, fmt.Errorf("%s is a link that another account controls, which root does not follow", path)
	}
	return f.open(parent, name, flags)
}

func (f *File) makeFolder(parent *os.File, name string) (*os.File, error) {
	if err := unix.Mkdirat(int(parent.Fd()), name, 0o700); err != nil {
		return nil, &fs.PathError{Op: "mkdir", Path: filepath.Join(parent.Name(), name), Err: err}
	}
	dir, err := f.open(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW)
	if err == nil {
		f.made = append(f.made, entry{parent, dir, true})
	}
	return dir, err
}

func (f *File) open(dir *os.File, name string, flags int) (*os.File, error) {
	path := filepath.Join(dir.Name(), name)
	fd, err := unix.Openat(int(dir.Fd()), name, flags|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return f.hold(os.NewFile(uintptr(fd), path), nil)
}

// hold keeps file open until Close.
func (f *File) hold(file *os.File, err error) (*os.File, error) {
	f.held = append(f.held, file)
	return file, err
}

// Give hands the file, and the folders made for it, to uid. It needs root.
func (f *File) Give(uid uint32) (err error) {
	for _, made := range f.made {
		err = errors.Join(err, made.self.Chown(int(uid), -1))
	}
	return err
}

// Remove deletes the file and the folders made for it.
func (f *File) Remove() (err error) {
	for _, made := range slices.Backward(f.made) {
		flags := 0
		if made.isFolder {
			flags = unix.AT_REMOVEDIR
		}
		if failure := unix.Unlinkat(int(made.parent.Fd()), filepath.Base(made.self.Name()), flags); failure != nil {
			err = errors.Join(err, &fs.PathError{Op: "remove", Path: made.self.Name(), Err: failure})
		}
	}
	return err
}

// Close releases the file, whose content is already durable.
func (f *File) Close() {
	for _, file := range f.held {
		_ = file.Close()
	}
}
