package apiclient

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Dialer connects to one of the daemon's sockets.
type Dialer func(ctx context.Context) (net.Conn, error)

// Socket returns the Dialer for a path.
func Socket(path string) Dialer {
	return func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}
}

// DialAs connects to path as uid. Only root can name a UID other than its own.
func DialAs(ctx context.Context, path string, uid uint32) (conn net.Conn, err error) {
	if int(uid) == os.Geteuid() {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The raw call changes this thread alone, which no other goroutine may use meanwhile.
		runtime.LockOSThread()
		self := uintptr(os.Geteuid())
		if err = setThreadEUID(uintptr(uid)); err != nil {
			err = &net.OpError{Op: "dial", Net: "unix", Err: fmt.Errorf("cannot act as UID %d: %w", uid, err)}
			runtime.UnlockOSThread()
			return
		}
		conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
		// A thread that cannot change back stays locked, and so ends with this goroutine.
		if setThreadEUID(self) == nil {
			runtime.UnlockOSThread()
		}
	}()
	<-done
	return conn, err
}

func setThreadEUID(uid uintptr) error {
	const keep = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, keep, uid, keep); errno != 0 {
		return errno
	}
	return nil
}
