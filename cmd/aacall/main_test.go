package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
)

func TestMain(m *testing.M) { os.Exit(dt.Main(m)) }

const actions = `[upstream.ops]
read = ["echo", "cat"]
[upstream.ops.action.echo]
run = ["/bin/sh", "-c", 'printf %s "$1"; printf %s "$1" >&2; exit "$2"', "sh", "{text}", "{exit}"]
params.text = { description = "What to say" }
params.exit = { type = "integer", default = 0 }
[upstream.ops.action.cat]
run = ["/bin/cat", "{file}"]
params.file = { type = "file" }
[upstream.ops.action.deploy]
description = "Deploy the site"
run = ["/bin/sh", "-c", 'cat "$2"; echo "to $1" >&2; exit "$3"', "sh", "{env}", "{manifest}", "{exit}"]
preview = ["/bin/echo", "would deploy to {env}"]
check = ["/bin/sh", "-c", '[ "$1" = staging ]', "sh", "{env}"]
params.env = { enum = ["staging", "prod"] }
params.manifest = { type = "file" }
params.exit = { type = "integer", default = 0 }
[upstream.ops.action.hold]
run = ["/bin/sh", "-c", 'echo started; while [ -e "$1" ]; do sleep 0.02; done; echo ended', "sh", "{while}"]
params.while = {}
`

// rig is a daemon, and an agent's folder that holds site.yaml.
type rig struct {
	*dt.Daemon
	t     *testing.T
	agent *dt.Agent
	dir   string
}

func newRig(t *testing.T, config string) rig {
	t.Helper()
	d := dt.Start(t, config)
	r := rig{d, t, d.Agent("coder"), t.TempDir()}
	r.write("site.yaml", "replicas: 2\n")
	return r
}

func (r rig) write(name, content string) string {
	r.t.Helper()
	path := filepath.Join(r.dir, name)
	dt.Must(r.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// run is one aacall. Its output goes to files, which can be read while it runs.
type run struct {
	*exec.Cmd
	t    *testing.T
	logs string
}

func (r rig) command(args ...string) run {
	r.t.Helper()
	c := run{r.Command(r.agent.UID, "aacall", args...), r.t, r.t.TempDir()}
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(c.logs, name))
		dt.Must(r.t, err)
		r.t.Cleanup(func() { file.Close() })
		return file
	}
	c.Dir, c.Env, c.Stdout, c.Stderr = r.dir, append(c.Env, api.EnvTokenFile+"="+r.agent.TokenFile), create("stdout"), create("stderr")
	return c
}

func (r rig) start(args ...string) run {
	r.t.Helper()
	c := r.command(args...)
	dt.Must(r.t, c.Start())
	return c
}

func (c run) read(name string) string {
	text, err := os.ReadFile(filepath.Join(c.logs, name))
	dt.Must(c.t, err)
	return string(text)
}

var planLine = regexp.MustCompile(`aacall: Plan (\S+):`)

func (c run) planID() string {
	c.t.Helper()
	dt.Eventually(c.t, "the plan's ID", func() bool { return strings.Contains(c.read("stderr"), "\n") })
	found := planLine.FindStringSubmatch(c.read("stderr"))
	if found == nil {
		c.t.Fatalf("no plan was made:\n%s", c.read("stderr"))
	}
	return found[1]
}

// ends starts the command if need be, and waits for it to exit with status, having said each of parts. It returns the standard output.
func (c run) ends(status exit, parts ...string) string {
	c.t.Helper()
	if c.Process == nil {
		dt.Must(c.t, c.Start())
	}
	if err := c.Wait(); c.ProcessState.ExitCode() != int(status) {
		c.t.Fatalf("%.80q ended with %v, want status %d:\n%s", c.Args[1:], err, status, c.read("stderr"))
	}
	wantText(c.t, c.read("stderr"), parts...)
	return c.read("stdout")
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}
