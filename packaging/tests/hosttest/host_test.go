//go:build hosts

package hosttest

import (
	"cmp"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
)

// The gate's servers, as the hosts name them.
const (
	documents   = "documents"
	checkpoints = "checkpoints"
	plansOfAds  = "plans-ads"
)

// product is what differs between agent hosts.
type product interface {
	dialect
	// program is a pattern for the path of the host's binary.
	program() string
	// clientName is the name that the host gives an MCP server.
	clientName() string
	env(modelURL string) []string
	// args start one unattended conversation, with the host's prompts in force or bypassed.
	args(modelURL string, bypass bool) []string
	shell(command string) (tool, arguments string)
}

// agentHost is a real host with a throwaway home, in a network that holds only the scripted model.
// Its methods belong to the test's goroutine, whose thread is what lives in that network.
type agentHost struct {
	product
	t               *testing.T
	daemon          *dt.Daemon
	agent           *dt.Agent
	model           model
	name, home, url string
	// workDir is where the host starts. If it is empty, that is home.
	workDir string
	// gateEnv leads the adapter to the daemon.
	gateEnv []string
	calls   int
	exited  chan error
}

// eachHost runs a test with each host, for an agent under uid, against a daemon that has the ad sandbox as "ads".
func eachHost(t *testing.T, uid uint32, test func(*testing.T, *agentHost)) {
	t.Parallel()
	for _, p := range []product{claude{}, codex{}} {
		t.Run(filepath.Base(p.program()), func(t *testing.T) {
			t.Parallel()
			test(t, newAgentHost(t, p, uid))
		})
	}
}

func newAgentHost(t *testing.T, p product, uid uint32) *agentHost {
	dt.NeedRoot(t)
	found, _ := filepath.Glob(p.program())
	binary := installed(t, append(found, p.program())[0])
	recipe, err := os.ReadFile("../../recipes/adsandbox.toml")
	dt.Must(t, err)
	dt.Program(t, "aactl")
	dt.Program(t, "agentapprovals-mcp")
	sandbox := fmt.Sprintf(`[%q, "--data", %q]`, dt.Program(t, "adsandbox"), dt.TempDir(t, dt.ServiceUID)+"/ads.json")
	d := dt.StartIsolated(t, strings.Replace(string(recipe), `["adsandbox"]`, sandbox, 1))
	h := &agentHost{product: p, t: t, daemon: d, agent: d.AgentAs("coder", uid), name: filepath.Base(binary), home: dt.TempDir(t, uid)}
	h.gateEnv = []string{api.EnvServiceDir + "=" + d.State, api.EnvTokenFile + "=" + h.agent.TokenFile}

	// The clone may lie where the agent's UID cannot read.
	const place = `mkdir -m 755 "$1/bin" && { ln "$2" "$1/bin" || cp "$2" "$1/bin"; } && cp -r ../../plugin "$1" && chmod -R a+rX "$1/plugin"`
	if out, err := exec.Command("sh", "-c", place, "sh", h.home, binary).CombinedOutput(); err != nil {
		t.Fatalf("cannot place the host: %v\n%s", err, out)
	}

	isolateNetwork(t)
	h.model = model{p, make(chan []byte), make(chan *toolCall)}
	server := httptest.NewServer(h.model)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	h.url = server.URL
	return h
}

// isolateNetwork moves this goroutine, and all that it starts, to a new network with only loopback.
// The thread comes back afterwards: were it to end, so would the programs that other tests started from it.
func isolateNetwork(t *testing.T) {
	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	dt.Must(t, err)
	t.Cleanup(func() {
		defer home.Close()
		dt.Must(t, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
		runtime.UnlockOSThread()
	})
	dt.Must(t, unix.Unshare(unix.CLONE_NEWNET))
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	dt.Must(t, err)
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	dt.Must(t, err)
	lo.SetUint16(unix.IFF_UP)
	dt.Must(t, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo))
}

// command inherits no environment.
func (h *agentHost) command(path string, args ...string) *exec.Cmd {
	cmd := dt.Command(h.agent.UID, path, args...)
	cmd.Dir = cmp.Or(h.workDir, h.home)
	cmd.Env = append(h.env(h.url), "HOME="+h.home, "TMPDIR="+h.home, "PATH="+h.home+"/bin:"+filepath.Dir(dt.Program(h.t, "aactl"))+":/usr/bin:/bin")
	cmd.Env = append(cmd.Env, h.gateEnv...)
	return cmd
}

// sh runs a script as the agent, with the host's name in $0.
func (h *agentHost) sh(script string) string {
	h.t.Helper()
	out, err := h.command("/bin/sh", "-ec", script, h.name).CombinedOutput()
	if err != nil {
		h.t.Fatalf("`%s` failed: %v\n%s", script, err, out)
	}
	return string(out)
}

// start begins a conversation, and returns the model's first request.
func (h *agentHost) start(bypass bool) string {
	h.t.Helper()
	return h.launch(h.command(filepath.Join(h.home, "bin", h.name), h.args(h.url, bypass)...))
}

func (h *agentHost) launch(cmd *exec.Cmd) string {
	h.t.Helper()
	var output strings.Builder
	exited := make(chan error, 1)
	cmd.Stderr, cmd.WaitDelay, cmd.SysProcAttr.Setsid = &output, time.Second, true
	dt.Must(h.t, cmd.Start())
	h.exited = exited
	go func() {
		exited <- cmd.Wait()
		close(exited)
	}()
	h.t.Cleanup(func() {
		_ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL) // It has ended already, unless the test failed.
		if err := <-exited; h.t.Failed() {
			h.t.Logf("%s ended with %v, and printed: %s", h.name, err, &output)
		}
	})
	return string(h.request())
}

// hostTimeout only stops a test whose host hangs.
const hostTimeout = 90 * time.Second

func (h *agentHost) request() []byte {
	h.t.Helper()
	select {
	case body := <-h.model.requests:
		return body
	case err := <-h.exited:
		h.t.Fatalf("the host ended in mid-conversation: %v", err)
	case <-time.After(hostTimeout):
		h.t.Fatal("gave up waiting for the host")
	}
	return nil
}

// say has the model make a call, or with nil end its turn.
func (h *agentHost) say(call *toolCall) {
	h.t.Helper()
	select {
	case h.model.replies <- call:
	case <-time.After(hostTimeout):
		h.t.Fatal("the host no longer listens to the model")
	}
}

// send makes a call without waiting for its result.
func (h *agentHost) send(server, tool, arguments string) {
	h.t.Helper()
	h.calls++
	h.say(&toolCall{fmt.Sprint("call_", h.calls), server, tool, arguments})
}

// hear returns what the model is told next, which must hold all of wants.
func (h *agentHost) hear(wants ...string) string {
	h.t.Helper()
	text := h.heard(h.request())
	h.t.Logf("the model heard: %.900s", text)
	for _, want := range wants {
		if !strings.Contains(text, want) {
			h.t.Fatalf("the model was not told %s", want)
		}
	}
	return text
}

func (h *agentHost) call(server, tool, arguments string, wants ...string) string {
	h.t.Helper()
	h.send(server, tool, arguments)
	return h.hear(wants...)
}

// finish ends the conversation, which the host must take well.
func (h *agentHost) finish() {
	h.t.Helper()
	h.say(nil)
	select {
	case err := <-h.exited:
		dt.Must(h.t, err)
	case <-time.After(hostTimeout):
		h.t.Fatal("the host did not end")
	}
}
