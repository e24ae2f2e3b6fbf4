package launch

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// pollInterval is how often each side polls for changes that raise no event.
const pollInterval = 50 * time.Millisecond

// console is the owner's terminal.
//
// It is raw from the start when it is both input and output. In a pipeline it may belong to
// another program, such as a pager, so it is left alone until the command changes its own modes.
type console struct {
	keys    int
	screen  *os.File
	control io.WriteCloser
	isStdin bool

	mu      sync.Mutex
	wanted  bool        // raw, whenever we are in the foreground
	saved   *term.State // set while raw
	closed  bool
	queries queryDetector
}

// openConsole returns nil if no standard stream is a terminal.
func openConsole(stdio [3]*os.File, routes [3]int) (*console, error) {
	first := slices.Index(routes[:], tty)
	if first < 0 {
		return nil, nil
	}
	c := &console{
		keys: int(stdio[first].Fd()), screen: stdio[slices.Index(routes[stdout:], tty)+1],
		isStdin: first == stdin, wanted: first == stdin && routes[stdout] == tty,
	}
	_, err := term.GetState(c.keys)
	return c, err
}

func (c *console) modes() *unix.Termios {
	modes, _ := unix.IoctlGetTermios(c.keys, unix.TCGETS)
	if modes == nil {
		return &unix.Termios{} // It has hung up, which forwardKeys notices.
	}
	return modes
}

func (c *console) size() uint32 {
	columns, rows, _ := term.GetSize(c.keys)
	return uint32(rows)<<16 | uint32(columns)
}

// ownsInput reports whether typed input is meant for us, and not for the shell or a pager.
func (c *console) ownsInput() bool {
	if group, err := unix.IoctlGetUint32(c.keys, unix.TIOCGPGRP); err == nil && int(group) != unix.Getpgrp() {
		return false
	}
	return c.wanted || c.modes().Lflag&unix.ICANON != 0
}

// makeRaw makes the terminal raw if the command needs that. The caller holds the lock.
func (c *console) makeRaw() {
	if c.wanted && c.saved == nil && !c.closed && c.ownsInput() {
		c.saved, _ = term.MakeRaw(c.keys)
		_ = send(c.control, wentRaw, 0)
		_ = send(c.control, resized, c.size())
	}
}

func (c *console) wantRaw() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted = true
	c.makeRaw()
}

// Write draws the command's output.
func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.makeRaw()
	c.queries.scan(p)
	return c.screen.Write(p)
}

func (c *console) forwardKeys(to io.Writer) {
	for buf := make([]byte, 4096); ; {
		n, err := c.read(buf)
		if err != nil {
			c.control.Close() // The terminal is gone, or the command is.
			return
		}
		if n > 0 {
			if _, err := to.Write(buf[:n]); err != nil {
				return
			}
		} else if readable(c.keys, 10*pollInterval) && !c.listening() {
			time.Sleep(pollInterval) // Those keys are for someone else.
		}
	}
}

func (c *console) listening() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listeningLocked()
}

func (c *console) listeningLocked() bool { return (c.isStdin || c.wanted) && c.ownsInput() }

// read never blocks, so that no key is taken once the terminal is given back.
func (c *console) read(buf []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, os.ErrClosed
	}
	c.makeRaw()
	if !c.listeningLocked() || !readable(c.keys, 0) {
		return 0, nil
	}
	n, err := unix.Read(c.keys, buf)
	switch {
	case errors.Is(err, unix.EINTR), errors.Is(err, unix.EAGAIN):
		return 0, nil
	case n == 0 && c.modes().Lflag&unix.ICANON != 0:
		return copy(buf, []byte{c.modes().Cc[unix.VEOF]}), nil
	case n == 0:
		return 0, io.EOF
	}
	return n, err
}

// restore gives the terminal back as it was. The caller holds the lock.
func (c *console) restore(reset string) {
	if c.queries.seen && c.ownsInput() {
		if c.saved == nil {
			c.saved, _ = term.MakeRaw(c.keys)
		}
		discardReplies(c.keys, c.screen, reset)
		c.queries = queryDetector{}
	}
	if c.saved != nil {
		_ = term.Restore(c.keys, c.saved) // It fails only on a terminal that is gone.
		c.saved = nil
	}
}

// suspend stops our job as Ctrl-Z would have, and returns when it is continued.
func (c *console) suspend() {
	time.Sleep(pollInterval) // What the command drew before it stopped is on another stream.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.restore("")
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	_ = unix.Kill(0, unix.SIGTSTP)
	select {
	case <-continued:
	case <-time.After(5 * pollInterval): // With no shell to continue it, the kernel does not stop a job.
	}
	c.makeRaw()
}

func (c *console) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.restore(resetModes)
}

// readable also reports a hang-up, which the next read explains.
func readable(fd int, timeout time.Duration) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(timeout.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}
