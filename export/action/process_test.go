package action_test

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

const slow = `read = ["quick", "hang"]
[upstream.ops.action.slow]
run = ["DIR/slow", "{n}"]
params.n = { type = "integer", default = 1 }
[upstream.ops.action.hang]
run = ["DIR/slow", "0"]
[upstream.ops.action.quick]
run = ["echo", "up"]
`

// tree starts a child, an orphan in a session of its own, and a child that ignores SIGTERM only if $DIR/stubborn is there.
const tree = `echo "$1" >>"$DIR/runs"
echo $$ >>"$DIR/pids"; echo $PPID >"$DIR/supervisor"
sleep 600 & echo $! >>"$DIR/pids"
(setsid sleep 600 & echo $! >>"$DIR/pids")
([ ! -e "$DIR/stubborn" ] || trap '' TERM; exec sleep 600) & echo $! >>"$DIR/pids"
trap 'echo cleaning up; exit 0' TERM
echo started
until [ -e "$DIR/finish" ]; do sleep 0.02; done`

func newTreeRig(t *testing.T) *rig {
	r := newRig(t, slow)
	r.script("slow", tree)
	t.Cleanup(func() { r.put("finish", "") })
	return r
}

// alive counts the processes of the tree that have not ended.
func (r *rig) alive() (n int) {
	for _, pid := range strings.Fields(r.get("pids")) {
		if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !bytes.Contains(stat, []byte(") Z ")) {
			n++
		}
	}
	return n
}

func (r *rig) await(p api.Proposal) api.Proposal {
	r.t.Helper()
	dt.Eventually(r.t, "the outcome", func() bool { return !r.Review(p.ID).Waiting() })
	return r.Review(p.ID).Proposal
}

func TestCancelEndsTheWholeTree(t *testing.T) {
	r := newTreeRig(t)
	r.put("stubborn", "")
	p := r.propose("slow", "{}")
	r.start(p)
	want(t, "a read beside it", r.read("quick", "{}").Stdout, "up\n")
	want(t, "the processes after that read", r.alive(), 4)
	r.Decide(api.Cancel, p)
	want(t, "the outcome", outcome(r.await(p)), "unknown cancelled")
	want(t, "the processes", r.alive(), 0)
	wantIn(t, r.output(p), "started\n", "cleaning up\n")
}

func TestTimeoutsEndTheWholeTree(t *testing.T) {
	r := newTreeRig(t)
	r.read("quick", "{}")
	p := r.propose("slow", "{}")
	r.Reload(r.config("call_timeout = \"2s\"\n" + slow))
	p = r.Decide(api.Approve, p)
	want(t, "the outcome", outcome(p), "unknown unanswered")
	wantIn(t, p.Message, "call_timeout")
	want(t, "the processes", r.alive(), 0)

	r.Reload(r.config("timeout = \"1s\"\n" + slow))
	wantRefusal(t, r.try("hang", "{}"), gate.CodeUnavailable, "within 1s")
	dt.Eventually(t, "the end of the read", func() bool { return r.alive() == 0 })
}

func TestNothingOutlivesAProgramButItsLastOutputIsKept(t *testing.T) {
	r := newTreeRig(t)
	r.script("slow", tree+"\n(sleep 0.05; echo late) &")
	r.put("finish", "")
	p := r.run("slow", "{}")
	want(t, "the outcome", outcome(p)+", "+r.output(p), "applied exit 0, started\nlate\n")
	want(t, "the processes", r.alive(), 0)
}

// Each process on the way from the daemon to the program is killed in turn, while the program runs.
func TestKillOfAnyProcessRepeatsNothing(t *testing.T) {
	t.Parallel()
	parent := func(pid string) string {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[1]
	}
	for depth, victim := range []string{"the program", "its supervisor", "the upstream", "the daemon"} {
		t.Run(victim, func(t *testing.T) {
			r := newTreeRig(t)
			if victim == "the daemon" {
				r.put("stubborn", "") // It outlasts the restart, so the next plan has to wait for it.
			}
			p, next := r.propose("slow", "{}"), r.propose("slow", `{"n":2}`)
			r.start(p)
			pids := strings.Fields(r.get("pids"))
			pid := pids[0]
			for range depth {
				pid = parent(pid)
			}
			kill := func(pid string) {
				n, _ := strconv.Atoi(pid)
				dt.Must(t, syscall.Kill(n, syscall.SIGKILL))
			}
			if kill(pid); victim == "the daemon" {
				dt.Eventually(t, "the daemon's end", func() bool { return !r.Running() })
				r.Start()
			}
			want(t, "the state", r.await(p).State, gate.Unknown)
			wantIn(t, r.output(p), "started")
			_, err := r.Reviewer.Decide(ctx, api.Approve, p.ID, p.Digest)
			dt.WantCode(t, err, gate.CodeWrongState)
			want(t, "the same call again", r.propose("slow", "{}").ID, p.ID)
			if victim == "its supervisor" {
				// Nothing is left to end the rest, so the queue waits for the owner.
				wantIn(t, r.await(p).Message, "may still be running")
				for _, pid := range pids[1:] {
					kill(pid)
				}
				r.Decide(api.Abandon, p)
			}

			r.script("slow", `for pid in $(cat "$DIR/pids"); do ! grep -sv ') Z ' /proc/$pid/stat || exit; done; echo "$1" >>"$DIR/runs"`)
			want(t, "the next plan, which fails if a process is left", outcome(r.Decide(api.Approve, next)), "applied exit 0")
			want(t, "the runs", r.get("runs"), "1\n2\n")
		})
	}
}

func TestCheckServesReconcile(t *testing.T) {
	r := newRig(t, `[upstream.ops.action.checked]
run = ["sh", "-c", "kill -9 $$"]
check = ["cmp", "{want}", "DIR/live"]
params.want = { type = "file" }
[upstream.ops.action.unchecked]
run = ["sh", "-c", "kill -9 $$"]`)
	p := r.run("checked", `{"want":`+r.file("f", "v2")+`}`)
	wantIn(t, outcome(p)+p.Message, "unknown", "signal")
	r.put("live", "v1")
	_, err := r.Reviewer.Decide(ctx, api.Reconcile, p.ID, p.Digest)
	wantRefusal(t, err, gate.CodeConflict, "stays unknown", "differ")
	r.put("live", "v2")
	want(t, "once the check passes", outcome(r.Decide(api.Reconcile, p)), "applied verified")

	p = r.run("unchecked", "{}")
	p, err = r.Reviewer.ReconcileAs(ctx, p.ID, p.Digest, gate.Failed)
	dt.Must(t, err)
	want(t, "with no check", outcome(p), "failed owners_word")
}
