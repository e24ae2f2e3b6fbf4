package bench

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	dt "agentapprovals/daemon/tests/daemontest"
)

// BenchmarkInbox times the inbox from its start to the first screen of a push of 200 files and 10,000 changed lines.
func BenchmarkInbox(b *testing.B) {
	remote := dt.NewRemote(b, dt.Self())
	d := dt.Start(b, remote.Config("site"))
	work := d.Agent("a").Clone("aa::site")
	// Each file has five hunks, in each of which one word of five lines changes.
	commit := func(word string) {
		for file := range 200 {
			var text strings.Builder
			for line := range 200 {
				name := "lookup"
				if line%40 < 5 {
					name = word
				}
				fmt.Fprintf(&text, "\tvalue%d, err := %s(ctx, request.Account, %d, defaultOptions)\n", line, name, file)
			}
			work.Write(fmt.Sprintf("src/%d/%d.go", file/20, file), text.String())
		}
		work.Git("add", ".")
		work.Git("commit", "--quiet", "--message", "Use "+word)
	}
	commit("fetch")
	work.Git("push", "--quiet", remote.URL, "HEAD:main")
	work.Git("fetch", "--quiet")
	commit("load")
	work.Propose()

	inbox := func() time.Duration {
		cmd := d.Command(d.Owner, "aactl", "inbox")
		cmd.Env = append(cmd.Env, "TERM=xterm-256color")
		start := time.Now()
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
		dt.Must(b, err)
		defer func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), terminal.Close() }()
		defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
		var screen []byte
		for buf := make([]byte, 4096); !bytes.Contains(screen, []byte("+5000")); {
			n, err := terminal.Read(buf)
			if screen = append(screen, buf[:n]...); err != nil {
				b.Fatalf("the inbox ended with %q", screen)
			}
		}
		return time.Since(start)
	}
	m := medians(10, 3, inbox, func() time.Duration {
		return timed(func() { work.Git("log", "-p", "-1") })
	})
	ratio("aactl inbox, 200 files / git log -p", m[0], m[1], 5)
}
