package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/term"
)

// Run runs args on the owner's terminal and streams, in dir or else in the agent's home, and returns
// the exit status as a shell gives it. It leaves a read of standard input pending, so a process calls it once.
func (s *Session) Run(ctx context.Context, args, env []string, dir string, stdio [3]*os.File) (int, error) {
	signals := make(chan os.Signal, 16)
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGPIPE} {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)

	req := s.request(args, env, dir)
	req.Routes = routes(stdio)
	con, err := openConsole(stdio, req.Routes)
	if err != nil {
		return 0, fmt.Errorf("cannot use the terminal: %w", err)
	}
	if con != nil {
		req.Modes, req.Size, req.Raw = con.modes(), con.size(), con.wanted
	}
	streams, err := sendRequest(s.conn, req)
	if err != nil {
		return 0, err
	}
	outputs := relay(stdio, req.Routes, streams)
	if con != nil {
		con.control = streams[control]
		defer con.close()
		go con.forwardKeys(streams[tty])
		outputs.Go(func() error { return copyOutput(con, streams[tty]) })
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, streams.close)
	go forwardSignals(ctx, streams[control], signals, con)
	status, err := await(streams[control], con)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), errLauncherEnded)
		cancel()
		_ = outputs.Wait() // Nothing may be drawn once the terminal is restored.
		return 0, err
	}
	return status, outputs.Wait()
}

// routes sends terminals to the command's terminal, and keeps the order of what 2>&1 joined.
func routes(stdio [3]*os.File) [3]int {
	routes := [3]int{stdin, stdout, stderr}
	out, _ := stdio[stdout].Stat()
	if errs, _ := stdio[stderr].Stat(); os.SameFile(out, errs) {
		routes[stderr] = stdout
	}
	for i, f := range stdio {
		if term.IsTerminal(int(f.Fd())) {
			routes[i] = tty
		}
	}
	return routes
}

// relay copies the streams that are not terminals. The group ends with the outputs.
func relay(stdio [3]*os.File, routes [3]int, streams streams) *errgroup.Group {
	if routes[stdin] == stdin {
		go copyInput(streams[stdin], stdio[stdin])
	}
	var outputs errgroup.Group
	for _, i := range []int{stdout, stderr} {
		if routes[i] == i {
			outputs.Go(func() error { return copyOutput(stdio[i], streams[i]) })
		}
	}
	return &outputs
}

// copyInput copies input to its end. A command is free not to read it all.
func copyInput(to io.WriteCloser, from io.Reader) {
	_, _ = io.Copy(to, from)
	to.Close()
}

// copyOutput copies output. Closing the stream passes a broken pipe on to the command.
func copyOutput(to io.Writer, from *os.File) error {
	defer from.Close()
	// A terminal's stream is reset if the command leaves keys unread.
	if _, err := io.Copy(to, from); err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
		return fmt.Errorf("cannot pass on the command's output: %w", err)
	}
	return nil
}

func forwardSignals(ctx context.Context, conn io.Writer, signals <-chan os.Signal, con *console) {
	for {
		// await notices a lost connection.
		select {
		case <-ctx.Done():
			return
		case sig := <-signals:
			if sig == syscall.SIGWINCH && con != nil {
				_ = send(conn, resized, con.size())
			} else if sig != syscall.SIGPIPE {
				_ = send(conn, signalled, uint32(sig.(syscall.Signal)))
			}
		}
	}
}

func await(conn io.ReadWriter, con *console) (int, error) {
	for {
		m, err := receive(conn)
		switch {
		case err != nil:
			return 0, err
		case m.Kind == exited:
			return int(uint8(m.Value)), nil
		case m.Kind == wantsRaw && con != nil:
			con.wantRaw()
		case m.Kind == stopped && con != nil:
			con.suspend()
			_ = send(conn, resized, con.size())
			_ = send(conn, signalled, uint32(syscall.SIGCONT))
		}
	}
}
