package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/export/git/repo"
)

var (
	errNotOwner      = errors.New("only the owner may start commands in the agent account: run aactl from the owner's account, without sudo; `sudo aactl setup` makes you the owner")
	errLauncherEnded = errors.New("the launcher ended before the command did: see `sudo journalctl -u 'agentapprovals-run@*'`")
)

// Session is the agent's side, started and waiting for commands.
type Session struct {
	// Env is given to every command. Path lists folders for their PATH.
	Env, Path []string
	// ClosesAbstractSockets says that its commands cannot reach those of any other process.
	ClosesAbstractSockets bool

	conn *net.UnixConn
}

// Dial starts a session as the account uid. Only root can name another than its own.
func Dial(ctx context.Context, uid uint32) (*Session, error) {
	conn, err := apiclient.DialAs(ctx, system.RunSocketPath, uid)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return nil, errors.New("the agent account is not set up, or its launcher is stopped: run `sudo aactl setup`")
	case errors.Is(err, fs.ErrPermission):
		return nil, errNotOwner
	case err != nil:
		return nil, fmt.Errorf("cannot reach the launcher: %w", err)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	hello, err := receive(conn)
	if err == nil && hello.Kind == ready {
		return &Session{ClosesAbstractSockets: hello.Value == 1, conn: conn.(*net.UnixConn)}, nil
	}
	conn.Close()
	if hello.Kind == refused {
		return nil, errNotOwner
	}
	return nil, errors.New("the launcher did not start: `sudo journalctl -u 'agentapprovals-run@*'` says why, and `sudo aactl setup` repairs the account")
}

// Close ends the session, and with it whatever its commands have left running. systemd holds the
// other end open until those processes are gone, and Close waits for that for up to hangUpGrace.
func (s *Session) Close() error {
	if s.conn.CloseWrite() == nil && s.conn.SetReadDeadline(time.Now().Add(hangUpGrace)) == nil {
		_, _ = io.Copy(io.Discard, s.conn)
	}
	return s.conn.Close()
}

func (s *Session) request(args, env []string, dir string) request {
	return request{
		Args: convert[[]byte](args), Env: convert[[]byte](slices.Concat(s.Env, env)), Path: convert[[]byte](s.Path),
		Dir: []byte(dir), Routes: [3]int{stdin, stdout, stderr},
	}
}

// Exec runs a command with no terminal. It is a repo.Runner, and all that it returns is untrusted.
func (s *Session) Exec(ctx context.Context, c repo.Command) (int, error) {
	streams, err := sendRequest(s.conn, s.request(c.Args, c.Env, c.Dir))
	if err != nil {
		return 0, err
	}
	defer streams.close()
	outputs, failed := errgroup.WithContext(ctx)
	defer context.AfterFunc(failed, streams.close)()
	go copyInput(streams[stdin], cmp.Or[io.Reader](c.Stdin, strings.NewReader("")))
	for stream, to := range map[int]io.Writer{stdout: c.Stdout, stderr: c.Stderr} {
		outputs.Go(func() error {
			_, err := io.Copy(to, streams[stream])
			return err
		})
	}
	var status int
	outputs.Go(func() (err error) {
		if status, err = await(streams[control], nil); err != nil {
			return errLauncherEnded
		}
		return nil
	})
	if err := outputs.Wait(); err != nil {
		return 0, cmp.Or(context.Cause(ctx), err)
	}
	return status, nil
}
