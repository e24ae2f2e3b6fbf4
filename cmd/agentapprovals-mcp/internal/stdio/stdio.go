// Package stdio is the SDK's stdio transport behind a filter.
//
// The SDK ends the connection on a line that is malformed or too long, and a host does not start
// its server again. The filter answers such a line itself, so one bad call costs only that call.
package stdio

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/term"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// MaxLineBytes leaves room for the daemon's largest request, from a host that escapes all but ASCII.
const MaxLineBytes = 4 * api.MaxBodyBytes

// Transport returns a transport on in and out. Each Write to out must be whole, as a file's is.
// tooLarge, unless it is nil or returns nil, words the refusal of a line that is too long.
func Transport(in io.Reader, out io.WriteCloser, tooLarge func() error) mcp.Transport {
	return &mcp.IOTransport{Reader: io.NopCloser(&filter{in: bufio.NewReaderSize(in, 64<<10), out: out, tooLarge: tooLarge}), Writer: out}
}

// Streams returns standard input and output such that a waiting read holds no thread. A terminal is
// left as it is, since the shell shares its mode.
func Streams() (in, out *os.File) {
	if term.IsTerminal(syscall.Stdin) || syscall.SetNonblock(syscall.Stdin, true) != nil {
		return os.Stdin, os.Stdout
	}
	// The output is opened anew as well: it may be the same socket, and so have changed its mode too.
	return os.NewFile(uintptr(syscall.Stdin), os.Stdin.Name()), os.NewFile(uintptr(syscall.Stdout), os.Stdout.Name())
}

// filter yields the lines that the SDK can read, and refuses the others on out.
type filter struct {
	in       *bufio.Reader
	out      io.Writer
	tooLarge func() error
	pending  []byte
}

func (f *filter) Read(p []byte) (int, error) {
	for len(f.pending) == 0 {
		if err := f.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, f.pending)
	f.pending = f.pending[n:]
	return n, nil
}

// next reads a line, and either leaves it pending or refuses it.
func (f *filter) next() error {
	var line []byte
	err := bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) && len(line) <= MaxLineBytes {
		var part []byte
		part, err = f.in.ReadSlice('\n')
		line = append(line, part...)
	}
	var e envelope
	if len(line) > MaxLineBytes {
		for e.add(line); errors.Is(err, bufio.ErrBufferFull); e.add(line) {
			line, err = f.in.ReadSlice('\n')
		}
		cause := gate.Errorf(gate.CodeLimit, "the message is longer than the limit of %d bytes, so it was not read; send less", MaxLineBytes)
		if f.tooLarge != nil {
			cause = cmp.Or(f.tooLarge(), cause)
		}
		return f.refuse(&e, jsonrpc.CodeInvalidRequest, cause)
	}
	if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) == 0 {
		return err
	}
	if code, cause := checkLine(line); cause != nil {
		e.add(line)
		return f.refuse(&e, code, gate.Errorf(gate.CodeInvalid, "cannot read the message: %.200s", cause))
	}
	f.pending = append(line, '\n')
	return nil
}

// checkLine returns why the SDK could not read a line, with the JSON-RPC code for it.
func checkLine(line []byte) (code int64, cause error) {
	// Bad UTF-8 and duplicate keys pass, so that the tool can name the argument.
	if !jsontext.Value(line).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
		return jsonrpc.CodeParseError, errors.New("a line must hold one JSON value")
	}
	if line[0] != '{' {
		return jsonrpc.CodeInvalidRequest, errors.New("a line must hold one JSON-RPC object; batches are not served")
	}
	if _, err := jsonrpc.DecodeMessage(line); err != nil {
		return jsonrpc.CodeInvalidRequest, err
	}
	return 0, nil
}

func (f *filter) refuse(e *envelope, code int64, cause error) error {
	answer, err := e.refusal(code, gate.Refusal(cause))
	if err == nil && answer != nil {
		_, err = f.out.Write(append(answer, '\n'))
	}
	if err != nil {
		return fmt.Errorf("cannot answer the host: %w", err)
	}
	return nil
}
