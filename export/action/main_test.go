package action_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export/process"
	"agentapprovals/gate"
)

var ctx = context.Background()

func TestMain(m *testing.M) {
	process.SuperviseIfAsked() // Some tests start an upstream in this process.
	os.Exit(dt.Main(m))
}

// rig is a daemon with one agent, and the upstream "ops".
type rig struct {
	*dt.Daemon
	t *testing.T
	a *dt.Agent
	// dir holds the scripts, and what they write. They find it in $DIR, and the config calls it DIR.
	dir string
}

// newRig starts a daemon with these lines after [upstream.ops], and these further variables.
func newRig(t *testing.T, table string, variables ...string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, dir: dt.TempDir(t, dt.Self())}
	r.Daemon = dt.New(t, dt.Self(), dt.Self(), r.config(table))
	r.Wrap = []string{"env", "TMPDIR=" + r.dir} // An upstream that is killed leaves its temporary folder.
	for _, variable := range variables {
		r.Wrap = append(r.Wrap, strings.ReplaceAll(variable, "DIR/", r.dir+"/"))
	}
	r.Start()
	r.a = r.Agent("a")
	return r
}

func (r *rig) config(table string) string {
	return fmt.Sprintf("[upstream.ops]\nenv.DIR = %q\n%s\n", r.dir, strings.ReplaceAll(table, `"DIR/`, `"`+r.dir+"/"))
}

// script writes a shell script. It is written by another process, since a file that this one holds open across a fork cannot be run.
func (r *rig) script(name, body string) {
	r.t.Helper()
	cmd := dt.Command(dt.Self(), "/bin/sh", "-c", `cat >"$0" && chmod 755 "$0"`, filepath.Join(r.dir, name))
	cmd.Stdin = strings.NewReader("#!/bin/sh\n" + body + "\n")
	dt.Must(r.t, cmd.Run())
}

func (r *rig) put(name, text string) {
	r.t.Helper()
	dt.Must(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

func (r *rig) get(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(text)
}

// file uploads content, and returns the argument that names it.
func (r *rig) file(name, content string) string {
	r.t.Helper()
	stored, err := r.a.Upload(ctx, strings.NewReader(content), int64(len(content)))
	dt.Must(r.t, err)
	return toJSON(api.File{Name: name, Digest: stored.Digest, Size: stored.Size})
}

func toJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func (r *rig) try(tool, arguments string) error {
	_, err := r.a.Call(ctx, "ops", tool, []byte(arguments))
	return err
}

func (r *rig) read(tool, arguments string) api.Exit {
	r.t.Helper()
	called, err := r.a.Call(ctx, "ops", tool, []byte(arguments))
	dt.Must(r.t, err)
	return *called.Exit
}

func (r *rig) propose(tool, arguments string) api.Proposal {
	r.t.Helper()
	called, err := r.a.Call(ctx, "ops", "propose_"+tool, []byte(arguments))
	dt.Must(r.t, err)
	return *called.Plan
}

// run proposes, approves and returns the outcome.
func (r *rig) run(tool, arguments string) api.Proposal {
	r.t.Helper()
	return r.Decide(api.Approve, r.propose(tool, arguments))
}

func (r *rig) reject(p api.Proposal) api.Proposal {
	r.t.Helper()
	p, err := r.Reviewer.Reject(ctx, p.ID, api.Rejection{Digest: p.Digest, Reason: "no"})
	dt.Must(r.t, err)
	return p
}

// start approves a plan, and returns once it has printed "started".
func (r *rig) start(p api.Proposal) {
	r.t.Helper()
	_, err := r.Reviewer.NoWait().Decide(ctx, api.Approve, p.ID, p.Digest)
	dt.Must(r.t, err)
	dt.Eventually(r.t, "the start", func() bool { return strings.Contains(r.output(p), "started") })
}

// output returns all that a plan has printed so far.
func (r *rig) output(p api.Proposal) string {
	r.t.Helper()
	var all strings.Builder
	for {
		now, err := r.Reviewer.Progress(ctx, p.ID, "", int64(all.Len()), 0)
		if dt.Must(r.t, err); now.Output == "" {
			return all.String()
		}
		all.WriteString(now.Output)
	}
}

// shown returns the contents of a review's unfolded sections, a diff as "before->after".
func (r *rig) shown(p api.Proposal) (contents []string) {
	for _, s := range r.Review(p.ID).Sections {
		if s.Before != nil && s.After != nil {
			contents = append(contents, s.Before.Content+"->"+s.After.Content)
		} else if s.Text != nil && !s.Folded {
			contents = append(contents, s.Text.Content)
		}
	}
	return contents
}

func outcome(p api.Proposal) string {
	words := []string{string(p.State), string(p.Code)}
	if p.Verified != nil && *p.Verified {
		words = append(words, "verified")
	}
	if p.ExitStatus != nil {
		words = append(words, fmt.Sprint("exit ", *p.ExitStatus))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.2000v, want %.2000v", what, any(fmt.Sprint(got)), any(fmt.Sprint(want)))
	}
}

func wantIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%.2000q does not have %q", text, part)
		}
	}
}

func wantRefusal(t testing.TB, err error, code gate.Code, parts ...string) {
	t.Helper()
	wantIn(t, dt.WantCode(t, err, code).Message, parts...)
}
