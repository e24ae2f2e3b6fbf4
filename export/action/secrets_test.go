package action_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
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
