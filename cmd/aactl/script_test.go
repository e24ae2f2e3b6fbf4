package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/apiclient"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for a terminal, so more can run at once than there are cores. -parallel overrides this.
	if err := flag.Set("test.parallel", strconv.Itoa(3*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	os.Exit(daemontest.Main(m))
}

// scriptEnv is a script's own daemon, and an agent named bot.
type scriptEnv struct {
	t      testing.TB
	daemon *daemontest.Daemon
	bot    *daemontest.Agent
}

func TestScripts(t *testing.T) {
	bin := filepath.Dir(daemontest.Program(t, "aactl"))
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			t := env.T().(testing.TB)
			d := daemontest.Start(t, "")
			env.Values[scriptEnv{}] = scriptEnv{t, d, d.Agent("bot")}
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv(api.EnvServiceDir, d.State)
			env.Setenv("UID", strconv.Itoa(os.Getuid()))
			env.Setenv("ZEROS", strings.Repeat("0", 64))
			return os.WriteFile(filepath.Join(env.WorkDir, "doc.md"), []byte(daemontest.Document("Notes")), 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			// submit FILE proposes a document, and sets $ID, $PREFIX and $DIGEST.
			"submit": step(func(ts *testscript.TestScript, w scriptEnv, args []string) error {
				p, err := w.bot.ProposeDocument(context.Background(), ts.ReadFile(args[0]), rand.Text())
				ts.Check(err)
				ts.Setenv("ID", p.ID)
				ts.Setenv("PREFIX", p.ID[:8])
				ts.Setenv("DIGEST", p.Digest)
				return nil
			}),
			// ask FILE proposes the checkpoint in a JSON file, and sets $ID and $DIGEST.
			"ask": step(func(ts *testscript.TestScript, w scriptEnv, args []string) error {
				var r api.CheckpointRequest
				ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &r))
				p, err := w.bot.ProposeCheckpoint(context.Background(), r)
				ts.Setenv("ID", p.ID)
				ts.Setenv("DIGEST", p.Digest)
				return err
			}),
			// chat approves $ID as a card does.
			"chat": step(func(ts *testscript.TestScript, w scriptEnv, _ []string) error {
				_, err := w.daemon.Reviewer.Chat(context.Background(), ts.Getenv("ID"), api.ChatAnswer{Digest: ts.Getenv("DIGEST"), Decision: api.ChatApprove})
				return err
			}),
			// export is the agent's call for $ID. The script checks how it ended.
			"export": step(func(ts *testscript.TestScript, w scriptEnv, _ []string) error {
				_, err := w.bot.Export(context.Background(), ts.Getenv("ID"))
				return err
			}),
			// await STATE returns once $ID is in that state.
			"await": step(func(ts *testscript.TestScript, w scriptEnv, args []string) error {
				daemontest.Eventually(w.t, args[0], func() bool { return w.daemon.Review(ts.Getenv("ID")).State == gate.State(args[0]) })
				return nil
			}),
			"reload": step(func(_ *testscript.TestScript, w scriptEnv, args []string) error {
				w.daemon.Reload(args[0])
				return nil
			}),
			"halt": step(func(_ *testscript.TestScript, w scriptEnv, _ []string) error {
				w.daemon.Stop()
				return nil
			}),
			// connect FILE uses the token in a file.
			"connect": step(func(ts *testscript.TestScript, w scriptEnv, args []string) error {
				token, err := apiclient.ReadToken(ts.MkAbs(args[0]))
				ts.Check(err)
				_, err = w.daemon.Client(daemontest.Self(), token).Rules(context.Background())
				return err
			}),
		},
	})
}

func step(f func(*testscript.TestScript, scriptEnv, []string) error) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if err := f(ts, ts.Value(scriptEnv{}).(scriptEnv), args); (err != nil) != negated {
			ts.Fatalf("got error %v", err)
		}
	}
}

// exits STATUS COMMAND... is exec with an exact exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if got := strconv.Itoa(exitStatus(ts.Exec(args[1], args[2:]...))); got != args[0] {
		ts.Fatalf("exit status %s, want %s", got, args[0])
	}
}

func exitStatus(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}
