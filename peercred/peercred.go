// Package peercred tells who is at the other end of a Unix socket.
//
// The kernel records the peer's effective UID when it connects, so nothing that the peer sends
// can change the answer. The PID is left out on purpose: it can be reused, so it is no credential.
package peercred

import (
	"errors"
	"fmt"
	"net"

	"golang.org/x/sys/unix"
)

// UID returns the UID of the process that connected.
func UID(conn *net.UnixConn) (uint32, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var cred *unix.Ucred
	var credErr error
	err = raw.Control(func(fd uintptr) {
		cred, credErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := errors.Join(err, credErr); err != nil {
		return 0, fmt.Errorf("cannot read the peer's credentials: %w", err)
	}
	return cred.Uid, nil
}
