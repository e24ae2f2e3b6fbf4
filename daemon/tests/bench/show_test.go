package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	dt "agentapprovals/daemon/tests/daemontest"
)

// sourceFile returns 500 KiB that repeat as code does. Each function for which changed is true has another body.
func sourceFile(changed func(function int) bool) string {
	var text strings.Builder
	for i := 0; text.Len() < 500<<10; i++ {
		name := map[bool]string{false: "before", true: "after_"}[changed(i)]
		fmt.Fprintf(&text, `// handle%04d answers one request, and logs what the %s step made of it, with the account and the query.
func handle%04[1]d(ctx context.Context, r *request, log *slog.Logger) error {
    value, err := %[2]s%04[1]d(ctx, r.account, r.query, defaultOptions)
    if err != nil {
        return fmt.Errorf(messageFor(r.account, r.query), err)
    }
    return r.send(ctx, log, %[2]s, value, statusFor(%[1]d))
}

`, i, name)
	}
	return text.String()
}

// BenchmarkShow times all that a user waits for, which includes the drift check's read of the upstream.
func BenchmarkShow(b *testing.B) {
	git, u := dt.NeedProgram(b, "git"), dt.NewUpstream(b, dt.Self())
	d := dt.Start(b, unlimited+u.Config("up"))
	agent, before := d.Agent("a"), sourceFile(func(int) bool { return false })
	quoted := func(text string) string {
		value, err := json.Marshal(text)
		dt.Must(b, err)
		return string(value)
	}
	u.Put("value", quoted(before))
	for _, c := range []struct{ name, after string }{
		{"10 changes", sourceFile(func(i int) bool { return i%140 == 7 })},
		{"rewritten", strings.ReplaceAll(sourceFile(func(i int) bool { return i%10 > 0 }), "handle", "serve_")},
	} {
		called, err := agent.Call(ctx, "up", "propose_set", []byte(`{"value":`+quoted(c.after)+`}`))
		dt.Must(b, err)
		dir := b.TempDir()
		dt.Must(b, errors.Join(os.WriteFile(filepath.Join(dir, "a"), []byte(before), 0o600), os.WriteFile(filepath.Join(dir, "b"), []byte(c.after), 0o600)))
		output := func(cmd *exec.Cmd, want string) time.Duration {
			var text []byte
			took := timed(func() { text, _ = cmd.Output() }) // git exits 1 for files that differ.
			if !strings.Contains(string(text), want) {
				b.Fatalf("%s printed no %q:\n%.2000s", cmd, want, text)
			}
			return took
		}
		show := func() time.Duration { return output(d.Command(d.Owner, "aactl", "show", called.Plan.ID), "none found") }
		gitDiff := func() time.Duration {
			return output(dt.Command(dt.Self(), git, "diff", "--no-index", filepath.Join(dir, "a"), filepath.Join(dir, "b")), "after_")
		}
		m := medians(10, 3, show, gitDiff)
		ratio("aactl show, 500 KiB, "+c.name+" / git diff", m[0], m[1], 5)
	}
}
