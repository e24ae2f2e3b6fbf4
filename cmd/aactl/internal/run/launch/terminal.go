package launch

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// terminal is the command's own pseudo-terminal.
type terminal struct {
	master, slave *os.File
	ownerRaw      atomic.Bool
	// echoMu is held while Write has turned the echo off.
	echoMu sync.Mutex
}

func openTerminal(modes *unix.Termios, size uint32) (*terminal, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	t := &terminal{master: master, slave: slave}
	t.resize(size)
	if err := unix.IoctlSetTermios(int(slave.Fd()), unix.TCSETS, modes); err != nil {
		return nil, err
	}
	return t, unix.IoctlSetInt(int(slave.Fd()), unix.TIOCSCTTY, 0)
}

func (t *terminal) resize(size uint32) {
	_ = unix.IoctlSetWinsize(int(t.master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(size >> 16), Col: uint16(size)})
}

// Write types keys. A line that the owner's terminal has echoed is not echoed again.
func (t *terminal) Write(keys []byte) (int, error) {
	t.echoMu.Lock()
	defer t.echoMu.Unlock()
	fd := int(t.master.Fd())
	if modes, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil && modes.Lflag&unix.ECHO != 0 && !t.ownerRaw.Load() {
		quiet := *modes
		quiet.Lflag &^= unix.ECHO
		_ = unix.IoctlSetTermios(fd, unix.TCSETS, &quiet)
		defer func() {
			readable(int(t.slave.Fd()), 0) // Polling makes the kernel process the input.
			if now, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil && *now == quiet {
				_ = unix.IoctlSetTermios(fd, unix.TCSETS, modes)
			}
		}()
	}
	return t.master.Write(keys)
}

// Close leaves the terminal open: when the keys end, output may still be on its way.
func (t *terminal) Close() error { return nil }

// watchModes asks for raw keys once the command wants single keys or a hidden password.
func (t *terminal) watchModes(first unix.Termios, control io.Writer) {
	for ; !t.ownerRaw.Load(); time.Sleep(pollInterval) {
		t.echoMu.Lock()
		now, err := unix.IoctlGetTermios(int(t.master.Fd()), unix.TCGETS)
		t.echoMu.Unlock()
		if err == nil && now.Lflag != first.Lflag {
			_ = send(control, wantsRaw, 0)
			return
		}
	}
}
