package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
)

var removeGuards = flag.Bool("guards", false, "remove each guard in turn, and run the test that must notice")

// guard is a piece of code that a promise rests on. With text replaced by without, test must fail.
type guard struct {
	promise             int
	name                string
	file, text, without string
	pkg, test           string
}

// source returns the guard's file: its path, and its content without the guard.
func (g guard) source(t *testing.T) (path, mutated string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../../..", g.file))
	dt.Must(t, err)
	content, err := os.ReadFile(path)
	dt.Must(t, err)
	if n := strings.Count(string(content), g.text); n != 1 {
		t.Fatalf("%s has %q %d times, not once; update its row in guards_table_test.go", g.file, g.text, n)
	}
	return path, strings.Replace(string(content), g.text, g.without, 1)
}

// The overlay leaves the tree as it is, and GOFLAGS takes it to the programs that the test builds.
func TestRemovedGuardIsNoticed(t *testing.T) {
	if !*removeGuards {
		t.Skip("it builds once for each guard, so it runs with -guards, as in `make soak`")
	}
	for _, g := range guards {
		t.Run(fmt.Sprint(g.promise, "/", g.name), func(t *testing.T) {
			t.Parallel()
			path, mutated := g.source(t)
			standIn, overlay := filepath.Join(t.TempDir(), "source"), filepath.Join(t.TempDir(), "overlay")
			replace, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{path: standIn}})
			dt.Must(t, err)
			dt.Must(t, os.WriteFile(standIn, []byte(mutated), 0o600))
			dt.Must(t, os.WriteFile(overlay, replace, 0o600))

			cmd := exec.Command("go", "test", "-v", "-count=1", "-vet=off", "-failfast", "-timeout=3m", "-run", "^"+g.test+"$", "agentapprovals/"+g.pkg)
			cmd.Env = append(os.Environ(), "AA_TEST_BIN=", "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false -ldflags=-s -overlay="+overlay)
			output, _ := cmd.CombinedOutput() // A broken build exits 1 too, so only the output tells.
			out := string(output)
			dt.Need(t, !strings.Contains(out, "--- SKIP: "+g.test+" "), "what "+g.test+" needs")
			if !strings.Contains(out, "--- FAIL: "+g.test+" ") || strings.Contains(out, "cannot build") {
				t.Fatalf("%s did not notice that %s lost %q:\n%s", g.test, g.file, g.text, out)
			}
			t.Logf("%.400s", out)
		})
	}
}
