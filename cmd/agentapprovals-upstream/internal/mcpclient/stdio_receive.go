package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"regexp"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"agentapprovals/cmd/agentapprovals-upstream/internal/serve"
	"agentapprovals/export/upstream/wire"
)

// receive handles the server's messages until its output ends.
func (s *stdio) receive() {
	for lines := bufio.NewReaderSize(s.process.Stdout, 64<<10); ; {
		line, whole, err := readLine(lines)
		if line = bytes.TrimSpace(line); !whole {
			s.reject(line, serve.ErrTooLong)
		} else if len(line) > 0 {
			s.dispatch(line)
		}
		if err != nil {
			return
		}
	}
}

func (s *stdio) dispatch(line []byte) {
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		s.upstream.Logf("the server's standard output has a line that is not JSON-RPC: %s", line)
		s.reject(line, errors.New("it wrote something that is not valid JSON-RPC"))
		return
	}
	switch message := message.(type) {
	case *jsonrpc.Response:
		s.deliver(message)
	case *jsonrpc.Request:
		s.mu.Lock()
		w, exclusive := s.write, len(s.pending) == 1 && s.abandoned == 0
		s.mu.Unlock()
		if response := s.handle(message, w, exclusive); response != nil {
			s.Notify(context.Background(), response)
		}
	}
}

// readLine returns the next line. Of one that is too long it returns the start and the end.
func readLine(r *bufio.Reader) (line []byte, whole bool, err error) {
	const kept = 256
	for whole = true; ; {
		var part []byte
		part, err = r.ReadSlice('\n')
		line = append(line, part...)
		if whole = whole && len(line) <= wire.MaxReplyBytes; !whole {
			line = append(line[:kept], line[len(line)-kept:]...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, whole, err
		}
	}
}

// A response has its ID before or after its result, depending on the server's SDK.
var (
	idFirst = regexp.MustCompile(`^\{` + version + `\s*"id"\s*:\s*(\d+)\s*,` + version + `\s*"(?:result|error)"`)
	idLast  = regexp.MustCompile(`(?s)^\{` + version + `\s*"(?:result|error)".*"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}$`)
)

const version = `(?:\s*"jsonrpc"\s*:\s*"2.0"\s*,)?`

// reject fails the call that an unreadable line answers. If the line does not say which that is, it
// fails all but a plan's call: a stray print must not get a server killed halfway through a change.
func (s *stdio) reject(line []byte, cause error) {
	for _, pattern := range []*regexp.Regexp{idFirst, idLast} {
		if match := pattern.FindSubmatch(line); match != nil {
			number, _ := strconv.ParseFloat(string(match[1]), 64)
			id, _ := jsonrpc.MakeID(number)
			s.deliver(&jsonrpc.Response{ID: id, Error: &wire.Failure{Message: cause.Error(), MayBeRunning: true}})
			return
		}
	}
	var others []jsonrpc.ID
	s.mu.Lock()
	for id := range s.pending {
		if !s.isWrite(id) {
			others = append(others, id)
		}
	}
	s.mu.Unlock()
	for _, id := range others {
		s.abandon(id, &wire.Failure{Message: cause.Error()})
	}
}
