package bench

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"modernc.org/sqlite"

	dt "agentapprovals/daemon/tests/daemontest"
)

func TestMain(m *testing.M) { os.Exit(dt.Main(m)) }

var ctx = context.Background()

const (
	echoProgram  = "agentapprovals/daemon/tests/bench/echo"
	emptyProgram = "agentapprovals/daemon/tests/bench/empty"
	unlimited    = "[limits]\npending = 10000000\nrequests_per_second = 10000000\n"
	// noTarget is for a figure that is only reported.
	noTarget = 0
)

// subject does one thing, and returns how long the part that counts took.
type subject func() time.Duration

func timed(f func()) time.Duration {
	begun := time.Now()
	f()
	return time.Since(begun)
}

// medians runs the subjects in turns of run calls each, after one turn that only warms them.
func medians(turns, run int, subjects ...subject) []time.Duration {
	times := make([][]time.Duration, len(subjects))
	for range turns + 1 {
		for i, s := range subjects {
			for range run {
				times[i] = append(times[i], s())
			}
		}
	}
	out := make([]time.Duration, len(subjects))
	for i := range out {
		slices.Sort(times[i][run:])
		out[i] = times[i][run+turns*run/2]
	}
	return out
}

func row(what, measured string, value, target float64, unit string) {
	verdict := fmt.Sprintf("%5.2f%s | met", target, unit)
	if target == noTarget {
		verdict = "no target"
	} else if value > target {
		verdict = fmt.Sprintf("%5.2f%s | MISSED", target, unit)
	}
	fmt.Printf("| %-44s | %-38s | %5.2f%s | %s\n", what, measured, value, unit, verdict)
}

func ratio(what string, got, floor time.Duration, target float64) {
	ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	row(what, fmt.Sprintf("%.3f ms against %.3f ms", ms(got), ms(floor)), float64(got)/float64(floor), target, "x")
}

// memory reports a line of a process's status, such as VmRSS.
func memory(b *testing.B, what string, pid int, field string, targetMiB float64) {
	row(what, field, statusField(b, fmt.Sprintf("/proc/%d/status", pid), field)/1024, targetMiB, " MiB")
}

func statusField(b *testing.B, path, field string) (value float64) {
	status, err := os.ReadFile(path)
	dt.Must(b, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(rest, &value)
	dt.Must(b, err)
	return value
}

var serial atomic.Int64

// document returns 1 KiB of Markdown that no agent has sent before, and a key for it.
func document() (markdown, key string) {
	key = fmt.Sprint(time.Now().UnixNano(), "-", serial.Add(1))
	markdown = dt.Document("Change "+key) + strings.Repeat("\nThe job now runs at night, and *only* reads `data/`.\n", 20)
	return markdown[:1023] + "\n", key
}

var fsync = flag.Bool("fsync", false, "commit the floor with fsync, the driver's default, rather than the daemon's quicker fdatasync")

// commits returns one durable commit of a 1 KiB row.
func commits(b *testing.B) subject {
	_, err := sqlite.Fdatasync(!*fsync)
	dt.Must(b, err)
	db, err := sql.Open("sqlite", filepath.Join(b.TempDir(), "floor.db")+"?_journal_mode=WAL&_synchronous=FULL")
	dt.Must(b, err)
	b.Cleanup(func() { db.Close() })
	_, err = db.Exec(`CREATE TABLE rows (id INTEGER PRIMARY KEY, body BLOB)`)
	dt.Must(b, err)
	insert, err := db.Prepare(`INSERT INTO rows (body) VALUES (?)`)
	dt.Must(b, err)
	body := make([]byte, 1024)
	commit := func() time.Duration {
		return timed(func() {
			_, err := insert.Exec(body)
			dt.Must(b, err)
		})
	}
	// A log that still grows is slower to sync, which would flatter the daemon.
	for range 1000 {
		commit()
	}
	return commit
}

// host speaks MCP in bare lines, so that no client library's time is in a figure.
type host struct {
	b   *testing.B
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
	id  int
}

// startHost returns once the server has listed its tools.
func startHost(b *testing.B, cmd *exec.Cmd) *host {
	in, err := cmd.StdinPipe()
	dt.Must(b, err)
	out, err := cmd.StdoutPipe()
	dt.Must(b, err)
	dt.Must(b, cmd.Start())
	h := &host{b: b, cmd: cmd, in: in, out: bufio.NewReaderSize(out, 64<<10)}
	h.send("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	h.receive()
	fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	h.send("tools/list", `{}`)
	h.receive()
	return h
}

func (h *host) stop() {
	h.in.Close()
	dt.Must(h.b, h.cmd.Wait())
}

func (h *host) send(method, params string) {
	h.id++
	_, err := fmt.Fprintf(h.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", h.id, method, params)
	dt.Must(h.b, err)
}

func (h *host) receive() string {
	line, err := h.out.ReadString('\n')
	if err != nil || !strings.Contains(line, `"result"`) || strings.Contains(line, `"isError":true`) {
		h.b.Fatalf("got %s, %v", line, err)
	}
	return line
}

func (h *host) params(tool string, arguments any) string {
	text, err := json.Marshal(arguments)
	dt.Must(h.b, err)
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, text)
}

func (h *host) call(tool string, arguments any) time.Duration {
	params := h.params(tool, arguments)
	return timed(func() {
		h.send("tools/call", params)
		h.receive()
	})
}

func (h *host) request() time.Duration {
	markdown, key := document()
	return h.call("request_approval", dt.Args{Markdown: markdown, RequestKey: key})
}

func (h *host) echo() time.Duration {
	markdown, _ := document()
	return h.call("echo", map[string]string{"text": markdown})
}

func keep(b *testing.B, cmd *exec.Cmd) *host {
	h := startHost(b, cmd)
	b.Cleanup(h.stop)
	return h
}

func echoServer(b *testing.B) *exec.Cmd { return dt.Command(dt.Self(), dt.Program(b, echoProgram)) }

func run(b *testing.B, cmd *exec.Cmd) time.Duration {
	return timed(func() { dt.Must(b, cmd.Run()) })
}
