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

// glance is how often each side looks for a change that no event announces.
const glance = 50 * time.Millisecond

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
	queries queryWatch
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

// ours reports whether the keys are neither the shell's nor a pager's.
func (c *console) ours() bool {
	if group, err := unix.IoctlGetUint32(c.keys, unix.TIOCGPGRP); err == nil && int(group) != unix.Getpgrp() {
		return false
	}
	return c.wanted || c.modes().Lflag&unix.ICANON != 0
}

// take makes the terminal raw if that is due. The caller holds the lock.
func (c *console) take() {
	if c.wanted && c.saved == nil && !c.closed && c.ours() {
		c.saved, _ = term.MakeRaw(c.keys)
		_ = send(c.control, wentRaw, 0)
		_ = send(c.control, resized, c.size())
	}
}

func (c *console) wantRaw() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted = true
	c.take()
}

// Write draws the command's output.
func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.take()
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
		} else if readable(c.keys, 10*glance) && !c.listening() {
			time.Sleep(glance) // Those keys are for someone else.
		}
	}
}

func (c *console) listening() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listens()
}

func (c *console) listens() bool { return (c.isStdin || c.wanted) && c.ours() }

// read never blocks, so that no key is taken once the terminal is given back.
func (c *console) read(buf []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, os.ErrClosed
	}
	c.take()
	if !c.listens() || !readable(c.keys, 0) {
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

// release gives the terminal back as it was. The caller holds the lock.
func (c *console) release(reset string) {
	if c.queries.seen && c.ours() {
		if c.saved == nil {
			c.saved, _ = term.MakeRaw(c.keys)
		}
		dropAnswers(c.keys, c.screen, reset)
		c.queries = queryWatch{}
	}
	if c.saved != nil {
		_ = term.Restore(c.keys, c.saved) // It fails only on a terminal that is gone.
		c.saved = nil
	}
}

// suspend stops our job as Ctrl-Z would have, and returns when it is continued.
func (c *console) suspend() {
	time.Sleep(glance) // What the command drew before it stopped is on another stream.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.release("")
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	_ = unix.Kill(0, unix.SIGTSTP)
	select {
	case <-continued:
	case <-time.After(5 * glance): // With no shell to continue it, the kernel does not stop a job.
	}
	c.take()
}

func (c *console) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.release(resetModes)
}

// readable also reports a hang-up, which the next read explains.
func readable(fd int, patience time.Duration) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(patience.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}
