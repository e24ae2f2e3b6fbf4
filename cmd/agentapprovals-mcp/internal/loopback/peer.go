package loopback

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"
)

// socketID is the kernel's inet_diag_sockid. Ports and addresses are in network order.
type socketID struct {
	SourcePort, DestinationPort [2]byte
	Source, Destination         [16]byte
	Interface                   uint32
	Cookie                      [2]uint32
}

// diagRequest is a netlink header and an inet_diag_req_v2.
type diagRequest struct {
	Header                 unix.NlMsghdr
	Family, Protocol, _, _ uint8
	States                 uint32
	ID                     socketID
}

// diagReply is a netlink header and an inet_diag_msg.
type diagReply struct {
	Header     unix.NlMsghdr
	_          [4]uint8
	ID         socketID
	_          [3]uint32
	UID, Inode uint32
}

// peerUID returns the UID that made the client's socket of a TCP connection within this machine.
// It asks for that one socket by both of its addresses, since 127.0.0.2 can use the same port as 127.0.0.1.
func peerUID(client, server netip.AddrPort) (uint32, error) {
	const noCookie = ^uint32(0)
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, ID: socketID{Cookie: [2]uint32{noCookie, noCookie}}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if client.Addr().Unmap().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], client.Port())
	binary.BigEndian.PutUint16(request.ID.DestinationPort[:], server.Port())
	copy(request.ID.Source[:], client.Addr().Unmap().AsSlice())
	copy(request.ID.Destination[:], server.Addr().Unmap().AsSlice())

	reply, err := askKernel(request)
	if err != nil {
		return 0, fmt.Errorf("cannot read the kernel's socket table: %w", err)
	}
	// A socket that its process has closed has no inode, and may be listed as root's. Where there is
	// no such socket at all, the kernel answers with an error or with a listener on that port.
	if reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY || reply.Inode == 0 || reply.ID.DestinationPort != request.ID.DestinationPort {
		return 0, errors.New("the kernel's socket table does not have the caller")
	}
	return reply.UID, nil
}

func askKernel(request diagRequest) (reply diagReply, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return reply, err
	}
	defer unix.Close(fd)
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err == nil {
		err = unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK})
	}
	if err != nil {
		return reply, err
	}
	answer := make([]byte, 1024)
	if _, err := unix.Read(fd, answer); err != nil {
		return reply, err
	}
	_, err = binary.Decode(answer, binary.NativeEndian, &reply)
	return reply, err
}
