package launch

import (
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// maxDrainBytes is the most that a pipe holds. More than that comes from a process that outlived the command.
const maxDrainBytes = 1 << 20

// commandIO joins the command's descriptors to the owner's streams.
type commandIO struct {
	stdio    [3]*os.File
	pipes    []*os.File // the command's ends
	terminal *terminal
	outputs  sync.WaitGroup
	// Closing end makes ended readable.
	ended, end *os.File
}

func newCommandIO(req request, streams streams) (p *commandIO, err error) {
	p = &commandIO{}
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
		go copyInput(p.terminal, streams[tty])
		go p.terminal.watchModes(*req.Modes, streams[control])
		p.outputs.Go(func() { p.forwardOutput(streams[tty], p.terminal.master) })
	}
	for i, route := range req.Routes {
		if route == i {
			r, w, err := os.Pipe()
			if err != nil {
				return nil, err
			}
			if i == stdin {
				ends[i] = r
				go copyInput(w, streams[i])
			} else {
				ends[i] = w
				p.outputs.Go(func() {
					defer r.Close()
					p.forwardOutput(streams[i], r)
				})
			}
			p.pipes = append(p.pipes, ends[i])
		}
		p.stdio[i] = ends[route]
	}
	return p, nil
}

// started closes our copies of the command's pipe ends, so that they close when the command closes them.
func (p *commandIO) started() {
	for _, pipe := range p.pipes {
		pipe.Close()
	}
}

// drain returns once all that the command wrote is sent.
func (p *commandIO) drain() {
	p.end.Close()
	p.outputs.Wait()
	p.ended.Close()
}

// forwardOutput copies output until the command has ended and the pipe is empty. It cannot wait for
// end of file, because a background process may keep the pipe open.
func (p *commandIO) forwardOutput(to io.WriteCloser, from *os.File) {
	defer to.Close()
	fds := []unix.PollFd{{Fd: int32(p.ended.Fd()), Events: unix.POLLIN}, {Fd: int32(from.Fd()), Events: unix.POLLIN}}
	buf := make([]byte, 64<<10)
	for left := maxDrainBytes; left > 0; {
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
