package bench

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const (
	peakProgram = "agentapprovals/daemon/tests/bench/peak"
	actionMiB   = 64
)

func aacall(d *dt.Daemon, a *dt.Agent, args ...string) *exec.Cmd {
	cmd := d.Command(a.UID, "aacall", args...)
	cmd.Env = append(cmd.Env, api.EnvTokenFile+"="+a.TokenFile)
	return cmd
}

func BenchmarkActionRead(b *testing.B) {
	d := dt.Start(b, unlimited+"[upstream.ops]\nread = [\"nothing\"]\naction.nothing.run = [\"true\"]\n")
	a := d.Agent("a")
	m := medians(30, 10,
		func() time.Duration { return run(b, aacall(d, a, "ops", "nothing")) },
		func() time.Duration { return run(b, dt.Command(dt.Self(), dt.Program(b, emptyProgram))) })
	ratio("aacall of a read of true / empty program", m[0], m[1], 10)
}

// floodConfig has an action that checks its input's size and prints 1 GiB, with the secret on every
// line. It then leaves in DIR the status of its supervisor, whose parent is the upstream.
const floodConfig = `
[upstream.ops]
secrets = ["TOKEN"]
env.DIR = %q
[upstream.ops.action.flood]
run = ["sh", "-ec", '''
test "$(wc -c < "$1")" -eq %d
yes "Step 17 of the deploy is done, and the token that it used was $TOKEN, as usual." | tr '\n' %q | head -c 1073741824
cp /proc/$PPID/status "$DIR/supervisor"
''', "sh", "{input}"]
params.input = { type = "file" }
`

func BenchmarkActionMemory(b *testing.B) {
	b.Run("lines", func(b *testing.B) { benchmarkActionMemory(b, "\n") })
	b.Run("no newline", func(b *testing.B) { benchmarkActionMemory(b, " ") })
}

func benchmarkActionMemory(b *testing.B, lineEnd string) {
	const size = 100 << 20
	dir := dt.TempDir(b, dt.Self())
	input, err := os.Create(filepath.Join(dir, "input"))
	dt.Must(b, err)
	_, err = io.CopyN(input, rand.Reader, size)
	dt.Must(b, err)
	dt.Must(b, input.Close())
	d := dt.New(b, dt.Self(), dt.Self(), fmt.Sprintf(floodConfig, dir, size, lineEnd))
	d.Wrap = []string{"env", "TOKEN=" + rand.Text()}
	d.Start()
	a := d.Agent("a")
	fmt.Printf("  100 MiB in and 1 GiB out, with %q between the lines\n", lineEnd)

	// The adapter makes the plan, and aacall sends the file again and joins it.
	adapter := keep(b, a.Adapter("plans", "ops"))
	adapter.call("propose_flood", map[string]string{"input": input.Name()})
	pending, err := d.Reviewer.List(ctx, gate.Pending, "", 1)
	dt.Must(b, err)
	plan := pending.Proposals[0]
	caller := aacall(d, a, "ops", "flood", "input="+input.Name())
	said, err := caller.StderrPipe()
	dt.Must(b, err)
	called := startMeasured(b, "aacall", caller)
	_, err = said.Read(make([]byte, 1)) // It has its plan.
	dt.Must(b, err)

	aactl := func(what string, args ...string) (wait func()) {
		cmd := d.Command(d.Owner, "aactl", args...)
		screen, terminal, err := pty.Open()
		dt.Must(b, err)
		defer terminal.Close()
		go func() {
			defer screen.Close()
			_, _ = io.Copy(io.Discard, screen)
		}()
		if cmd.Stdout, cmd.Stderr = terminal, terminal; strings.Contains(what, "--attachment") {
			cmd.Stdout = nil
		}
		return startMeasured(b, what, cmd)
	}
	aactl("aactl show, pending", "show", plan.ID)()
	aactl("aactl show --attachment", "show", plan.ID, "--attachment", "input")()
	followed := aactl("aactl output --follow", "output", plan.ID, "--follow")
	aactl("aactl approve", "approve", plan.ID, plan.Digest)()
	followed()
	called()
	aactl("aactl show, applied", "show", plan.ID)()
	aactl("aactl output", "output", plan.ID)()
	adapter.call("get_plan", dt.PlanArgs{PlanID: plan.ID})

	supervisor := filepath.Join(dir, "supervisor")
	memory(b, "Adapter, peak", adapter.cmd.Process.Pid, "VmHWM", actionMiB)
	memory(b, "Daemon, peak", d.PID(), "VmHWM", actionMiB)
	memory(b, "Upstream, peak", int(statusField(b, supervisor, "PPid")), "VmHWM", actionMiB)
	row("Supervisor, peak", "VmHWM", statusField(b, supervisor, "VmHWM")/1024, actionMiB, " MiB")
}

// startMeasured starts a command that must succeed. wait reports its peak memory, and how long it ran.
func startMeasured(b *testing.B, what string, cmd *exec.Cmd) (wait func()) {
	file := filepath.Join(b.TempDir(), "peak")
	cmd.Path = dt.Program(b, peakProgram)
	cmd.Args = append([]string{cmd.Path, file}, cmd.Args...)
	begun := time.Now()
	dt.Must(b, cmd.Start())
	return func() {
		if err := cmd.Wait(); err != nil {
			b.Fatalf("%s: %v", what, err)
		}
		text, err := os.ReadFile(file)
		dt.Must(b, err)
		var kib float64
		_, err = fmt.Sscan(string(text), &kib)
		dt.Must(b, err)
		row(what+", peak", "ru_maxrss, in "+time.Since(begun).Round(time.Millisecond).String(), kib/1024, actionMiB, " MiB")
	}
}
