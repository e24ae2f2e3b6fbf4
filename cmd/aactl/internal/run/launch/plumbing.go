package launch

import (
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// leftover is the most that a pipe holds. More than that comes from a process that outlived the command.
const leftover = 1 << 20

// plumbing joins the command's descriptors to the owner's streams.
type plumbing struct {
	stdio    [3]*os.File
	pipes    []*os.File // the command's ends
	terminal *terminal
	outputs  sync.WaitGroup
	// Closing end makes ended readable.
	ended, end *os.File
}

func plumb(req request, streams streams) (p *plumbing, err error) {
	p = &plumbing{}
	if p.ended, p.end, err = os.Pipe(); err != nil {
		return nil, err
	}
	var ends [streamCount]*os.File
	if req.Modes != nil {
		if p.terminal, err = openTerminal(req.Modes, req.Size); err != nil {
			return nil, err
		}
		p.terminal.ownerRaw.Store(req.Raw)
		ends[tty] = p.terminal.slave
		go feed(p.terminal, streams[tty])
		go p.terminal.watchModes(*req.Modes, streams[control])
		p.outputs.Go(func() { p.pump(streams[tty], p.terminal.master) })
	}
	for i, route := range req.Routes {
		if route == i {
			r, w, err := os.Pipe()
			if err != nil {
				return nil, err
			}
			if i == stdin {
				ends[i] = r
				go feed(w, streams[i])
			} else {
				ends[i] = w
				p.outputs.Go(func() {
					defer r.Close()
					p.pump(streams[i], r)
				})
			}
			p.pipes = append(p.pipes, ends[i])
		}
		p.stdio[i] = ends[route]
	}
	return p, nil
}

// started lets go of the command's ends, so that it alone decides when they close.
func (p *plumbing) started() {
	for _, pipe := range p.pipes {
		pipe.Close()
	}
}

// drain returns once all that the command wrote is sent.
func (p *plumbing) drain() {
	p.end.Close()
	p.outputs.Wait()
	p.ended.Close()
}

// pump copies output until the command has ended and nothing waits. It cannot wait for the
// end of the file, which any background process would put off.
func (p *plumbing) pump(to io.WriteCloser, from *os.File) {
	defer to.Close()
	fds := []unix.PollFd{{Fd: int32(p.ended.Fd()), Events: unix.POLLIN}, {Fd: int32(from.Fd()), Events: unix.POLLIN}}
	buf := make([]byte, 64<<10)
	for left := leftover; left > 0; {
		if _, err := unix.Poll(fds, -1); err != nil {
			continue // A signal came.
		}
		if fds[1].Revents == 0 {
			return
		}
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
		if fds[0].Revents != 0 {
			left -= n
		}
	}
}
