package serve

import (
	"bufio"
	"net"
	"os"
	"syscall"

	"github.com/go-json-experiment/json"

	"agentapprovals/export/upstream/wire"
)

// readRequests returns at the end of the connection.
func readRequests(daemon *net.UnixConn, requests chan<- wire.Request) {
	in := &streamReceiver{conn: daemon}
	for lines := bufio.NewReader(in); ; {
		var r wire.Request
		if line, err := lines.ReadBytes('\n'); err != nil || json.Unmarshal(line, &r) != nil {
			return
		}
		if r.HasStream {
			if len(in.streams) == 0 {
				return
			}
			r.Stream, in.streams = in.streams[0], in.streams[1:]
		}
		requests <- r
	}
}

// streamReceiver reads a connection, and keeps the streams that arrive with its bytes.
type streamReceiver struct {
	conn    *net.UnixConn
	streams []*os.File
}

func (s *streamReceiver) Read(into []byte) (int, error) {
	control := make([]byte, syscall.CmsgSpace(4))
	n, size, _, _, err := s.conn.ReadMsgUnix(into, control)
	if messages, _ := syscall.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		fds, _ := syscall.ParseUnixRights(&messages[0])
		for _, fd := range fds {
			s.streams = append(s.streams, os.NewFile(uintptr(fd), "stream"))
		}
	}
	return max(n, 0), err
}
