// Package launch runs a command in the agent account as if it ran in the owner's terminal.
//
// systemd starts Serve as the agent for each connection, so no step needs root. One connection is a
// session, and runs any number of commands. The owner's side trusts nothing that comes back: it takes
// no descriptor, and gives away only socket pairs, one for each stream so that a full one never holds
// up another. The terminal and the pipes that a command sees are made on the agent's side, which also
// lets it reopen them as /dev/stdout.
package launch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"
)

// The streams. The first three are numbered as their descriptors.
const (
	stdin = iota
	stdout
	stderr
	tty
	// control carries the request, and then the messages about that command.
	control
	streamCount
)

// request is the command to run. Its texts are bytes, since they need not be UTF-8.
type request struct {
	Args, Env [][]byte
	// Path lists folders for PATH, of which the agent's side takes those that it can see.
	Path [][]byte
	Dir  []byte // empty for the agent's home
	// Routes names the stream that serves each standard descriptor.
	Routes [3]int
	Modes  *unix.Termios // nil without a terminal
	Size   uint32
	Raw    bool // as if wentRaw had been sent, which the first keys could overtake
}

type kind uint32

const (
	// From the agent's side.
	ready    kind = iota + 1 // with 1 if abstract sockets are closed
	refused                  // the caller is not the owner
	wantsRaw                 // the command has changed its terminal's modes
	stopped
	exited // with the status

	// From the owner's side.
	signalled // with the signal
	resized   // with rows<<16 | columns
	wentRaw   // the owner's terminal no longer echoes
)

// message has a fixed size, so the agent's side cannot make the owner's parse or allocate.
type message struct {
	Kind  kind
	Value uint32
}

func send(w io.Writer, k kind, value uint32) error {
	return binary.Write(w, binary.BigEndian, message{k, value})
}

func receive(r io.Reader) (m message, err error) {
	err = binary.Read(r, binary.BigEndian, &m)
	return m, err
}

// streams are one side's ends of a command's socket pairs.
type streams [streamCount]*os.File

func (s streams) close() {
	for _, stream := range s {
		stream.Close()
	}
}

// sendRequest starts a command, and returns the owner's ends of its streams.
func sendRequest(conn *net.UnixConn, req request) (ours streams, err error) {
	defer func() {
		if err != nil {
			ours.close()
			err = fmt.Errorf("cannot send the command to the launcher: %w", err)
		}
	}()
	body, err := json.Marshal(req)
	if err != nil {
		return ours, err
	}
	if err := sendStreams(conn, &ours); err != nil {
		return ours, err
	}
	_, err = ours[control].Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return ours, err
}

func sendStreams(conn *net.UnixConn, ours *streams) error {
	var theirs []int
	for i := range ours {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer unix.Close(pair[1])
		ours[i], theirs = os.NewFile(uintptr(pair[0]), "stream"), append(theirs, pair[1])
	}
	_, _, err := conn.WriteMsgUnix([]byte{0}, unix.UnixRights(theirs...), nil)
	return err
}

// receiveStreams returns io.EOF when the session is over.
func receiveStreams(conn *net.UnixConn) (theirs streams, err error) {
	rights := make([]byte, unix.CmsgSpace(4*streamCount))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return theirs, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:n])
	if err != nil || len(messages) != 1 {
		return theirs, errors.New("the request came without its streams")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != streamCount {
		return theirs, fmt.Errorf("the request came with %d streams", len(fds))
	}
	for i, fd := range fds {
		theirs[i] = os.NewFile(uintptr(fd), "stream")
	}
	return theirs, nil
}

func receiveRequest(r io.Reader) (req request, err error) {
	var size uint32
	if err = binary.Read(r, binary.BigEndian, &size); err == nil {
		err = json.UnmarshalRead(io.LimitReader(r, int64(size)), &req)
	}
	return req, err
}

func convert[To, From string | []byte](from []From) []To {
	to := make([]To, len(from))
	for i, text := range from {
		to[i] = To(text)
	}
	return to
}
