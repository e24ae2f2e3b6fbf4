// Package barrier separates a terminal's earlier input from what is typed after it has drawn our output.
//
// Flushing the input is not enough, because output may still be on its way to the screen, over ssh or
// through a multiplexer. So we send a query. A terminal answers it only once it has drawn all that came
// before, and the answer queues behind every key and every other answer that it has sent until then.
package barrier

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Query asks a terminal for its status, and Report is its answer.
const (
	Query  = "\x1b[5n"
	Report = "\x1b[0n"
)

// ErrInterrupted means that the discarded input held Ctrl-C.
var ErrInterrupted = errors.New("interrupted")

// Barrier is some queries, and the answers that show that the terminal has caught up with them.
type Barrier struct {
	// Queries is what the caller writes to the terminal.
	Queries string
	answers *regexp.Regexp
}

// New returns a barrier for output that holds no queries of its own.
func New() Barrier { return Barrier{Query, regexp.MustCompile(regexp.QuoteMeta(Report))} }

// Random returns a barrier for use after an untrusted program has written to the terminal. It is a
// random series of two kinds of query, so that program cannot have sent the same.
func Random() Barrier {
	var coins [24]byte
	_, _ = rand.Read(coins[:]) // It never fails.
	var queries, answers strings.Builder
	for _, coin := range coins {
		queries.WriteString([]string{Query, "\x1b[6n"}[coin&1])
		answers.WriteString([]string{regexp.QuoteMeta(Report), `\x1b\[\d+;\d+R`}[coin&1] + `[^\x1b]*`)
	}
	return Barrier{queries.String(), regexp.MustCompile(answers.String())}
}

// Discard drops the input of a terminal in raw mode until the answers come, and reports whether they did.
// Not every terminal answers, so it gives up after a silence, or at the limit.
func (b Barrier) Discard(keys int, silence, limit time.Duration) (answered bool, err error) {
	const ctrlC = 3
	var tail []byte
	buf := make([]byte, 4096)
	for end := time.Now().Add(limit); !answered && time.Now().Before(end) && Readable(keys, min(silence, time.Until(end))); {
		n, _ := unix.Read(keys, buf)
		if n <= 0 {
			return false, io.EOF
		}
		if bytes.IndexByte(buf[:n], ctrlC) >= 0 {
			err = ErrInterrupted
		}
		tail = append(tail[max(len(tail)-len(buf), 0):], buf[:n]...)
		answered = b.answers.Match(tail)
	}
	return answered, errors.Join(err, Flush(keys))
}

// Flush drops the input that the kernel holds for a terminal.
func Flush(keys int) error { return unix.IoctlSetInt(keys, unix.TCFLSH, unix.TCIFLUSH) }

// Readable waits up to timeout for input. It also reports a hang-up, which the next read explains.
func Readable(fd int, timeout time.Duration) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(max(timeout, 0).Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}
