package action_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestProgramThatOthersCouldChangeDoesNotRun(t *testing.T) {
	dt.NeedRoot(t)
	r := newRig(t, "needs = [\"DIR/needed\"]\n[upstream.ops.action.a]\nrun = [\"timeout\", \"60\", \"sh\", \"DIR/link\"]\ncheck = [\"DIR/check\"]")
	in := func(name string) string { return filepath.Join(r.dir, name) }
	dt.Must(t, os.Mkdir(in("bin"), 0o755))
	dt.Must(t, os.Symlink("bin/deploy", in("link")))
	r.script("bin/deploy", `echo ran >"$DIR/runs"`)
	r.script("interpreter", "")
	r.script("needed", "")
	r.put("check", "#!/usr/bin/env "+in("interpreter")+"\n")
	dt.Must(t, os.Chmod(in("check"), 0o755))
	dt.Must(t, r.Reviewer.CheckAccess(ctx, "ops"))
	p := r.propose("a", "{}")

	for _, name := range []string{"bin/deploy", "bin", "check", "interpreter", "needed"} {
		for _, mode := range []os.FileMode{0o757, 0o775} {
			dt.Must(t, os.Chmod(in(name), mode))
			wantRefusal(t, r.Reviewer.CheckAccess(ctx, "ops"), gate.CodeUnavailable, "chmod go-w "+in(name))
		}
		dt.Must(t, os.Chmod(in(name), 0o755))
	}
	for _, name := range []string{"bin/deploy", "bin", "link"} {
		dt.Must(t, os.Lchown(in(name), dt.AgentUID, -1))
		wantRefusal(t, r.Reviewer.CheckAccess(ctx, "ops"), gate.CodeUnavailable, fmt.Sprint(in(name), " belongs to UID ", dt.AgentUID))
	}
	refusal := dt.WantCode(t, r.try("propose_a", "{}"), gate.CodeUnavailable)
	want(t, "the agent being told the path", strings.Contains(refusal.Message, r.dir), false)
	want(t, "a plan from before the change", outcome(r.Decide(api.Approve, p))+r.get("runs"), "failed unavailable")
}

func TestScriptThatTheKernelWouldRefuseSaysWhy(t *testing.T) {
	r := newRig(t, "[upstream.ops.action.a]\nrun = [\"DIR/a\"]")
	for text, cause := range map[string]string{"\uFEFF#!/bin/sh\n": "byte order mark", "#!/bin/sh\r\n": "Windows line ends", "#!/usr/bin/env sh\r\n": "Windows line ends", "echo\n": "names no interpreter"} {
		r.put("a", text)
		dt.Must(t, os.Chmod(filepath.Join(r.dir, "a"), 0o755))
		wantRefusal(t, r.Reviewer.CheckAccess(ctx, "ops"), gate.CodeUnavailable, cause)
	}
}

func TestOwnersProgramRunsAsTheService(t *testing.T) {
	t.Parallel()
	dt.NeedRoot(t)
	r := &rig{t: t, dir: dt.TempDir(t, dt.OwnerUID)}
	r.script("who", "id -u")
	dt.Must(t, os.Chown(filepath.Join(r.dir, "who"), dt.OwnerUID, -1))
	r.Daemon = dt.StartIsolated(t, r.config("read = [\"who\"]\n[upstream.ops.action.who]\nrun = [\"DIR/who\"]"))
	r.a = r.Agent("a")
	want(t, "the UID", r.read("who", "{}").Stdout, fmt.Sprintln(dt.ServiceUID))
}
