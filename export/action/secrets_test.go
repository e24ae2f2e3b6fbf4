package action_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const token, fileToken = "tok-3f9a1c77e2b84d05", "kube-5b1e0d9c7a6f4e32"

func TestEnvironmentIsFixedAndSecretsAreMasked(t *testing.T) {
	r := newRig(t, `read = ["env", "leak"]
secrets = ["TOKEN"]
secret_files = ["CONFIG"]
[upstream.ops.action.env]
run = ["env"]
[upstream.ops.action.leak]
run = ["DIR/leak"]
[upstream.ops.action.plan]
run = ["DIR/leak"]
preview = ["DIR/leak"]
check = ["DIR/leak", "1"]`, "TOKEN="+token, "CONFIG=DIR/config", "OTHER=the daemon's own")
	r.put("config", "users:\n- user:\n    token: "+fileToken+"\n")
	r.script("leak", `echo "$TOKEN" >"$DIR/got"; cat "$CONFIG" >>"$DIR/got"; stat -c %a "$CONFIG"; grep token "$CONFIG"
printf %.9s "$TOKEN"; sleep 0.02; echo "${TOKEN#?????????}"; printf %s "$TOKEN" | base64 >&2; exit "${1:-0}"`)

	var names []string
	for line := range strings.Lines(r.read("env", "{}").Stdout) {
		names = append(names, strings.Split(line, "=")[0])
	}
	want(t, "the variables", strings.Join(slices.Sorted(slices.Values(names)), " "), "CONFIG DIR HOME LANG PATH TMPDIR TOKEN")

	read, p := r.read("leak", "{}"), r.propose("plan", "{}")
	wantIn(t, r.get("got"), token, fileToken)
	wantIn(t, read.Stdout, "600\n")
	done := r.Decide(api.Approve, p)
	for _, text := range []string{read.Stdout + read.Stderr, p.Preview, r.output(p), done.Message} {
		want(t, "the masks in "+text, strings.Count(text, api.SecretMask), 3)
		for _, secret := range []string{token[:9], token[9:], fileToken, base64.StdEncoding.EncodeToString([]byte(token))[:12]} {
			want(t, "the secret being in "+text, strings.Contains(text, secret), false)
		}
	}
}

func TestMissingSecretRunsNothing(t *testing.T) {
	r := newRig(t, "secrets = [\"TOKEN\"]\n[upstream.ops.action.a]\nrun = [\"true\"]")
	wantRefusal(t, r.try("propose_a", "{}"), gate.CodeUnavailable, "aactl doctor")
	wantRefusal(t, r.Reviewer.CheckAccess(ctx, "ops"), gate.CodeUnavailable, "action a: the secret TOKEN has no value")
}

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
