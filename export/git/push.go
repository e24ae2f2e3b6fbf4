package git

import (
	"bufio"
	"context"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/repo"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
)

// Write carries out an approved push. git makes a new pack for it, so no object that the refs do not lead to is sent.
func (u *Upstream) Write(ctx context.Context, r wire.Request, output func(line string)) (jsontext.Value, error) {
	push, m, err := u.parsePush(r)
	if err != nil {
		return nil, notSent(err)
	}
	p := u.pending(r.Plan, m)
	if err := m.checkBases(ctx, p, r); err != nil {
		return nil, notSent(err)
	}
	a, err := m.send(ctx, p, push.Refs, output)
	switch {
	case err == nil && !a.unchanged():
		return toolResult("pushed", false)
	case !a.sent && (err == nil || strings.Contains(a.report, "(stale info)")):
		return nil, m.drift(ctx, push.Refs)
	case !a.sent:
		return nil, notSent(m.explain("it cannot push to", err))
	}
	listing, unread := m.list(ctx)
	switch refusal := a.refusal(); {
	case unread == nil && !slices.ContainsFunc(push.Refs, func(update remote.Update) bool { return listing.Refs[update.Ref] != update.New }):
		return toolResult("pushed", false) // Only the remote's answer was lost.
	case refusal == "":
		return nil, &wire.Failure{Message: m.explain("it lost the connection to", err).Error(), MayBeRunning: true}
	case unread == nil && moved(listing, push.Refs) != nil:
		return nil, moved(listing, push.Refs)
	default:
		return toolResult(refusal, true)
	}
}

func notSent(err error) error {
	if gate.Refusal(err).Code == gate.CodeDrift {
		return err
	}
	return &wire.Failure{Message: err.Error(), NotSent: true}
}

func toolResult(text string, isError bool) (jsontext.Value, error) {
	type content struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	return json.Marshal(struct {
		Content []content `json:"content"`
		IsError bool      `json:"isError"`
	}{[]content{{"text", text}}, isError}, jsontext.AllowInvalidUTF8(true))
}

// checkBases refuses once the remote has dropped history that the review left out, as it does to
// purge a secret. The push would otherwise put those commits back, unseen.
func (m *mirror) checkBases(ctx context.Context, p pending, r wire.Request) error {
	bases, err := p.bases()
	if err != nil || len(bases) == 0 {
		return err
	}
	listing, err := m.sync(ctx, r.Timeout)
	tips := slices.Collect(maps.Values(listing.Refs))
	if err != nil || !slices.ContainsFunc(bases, func(base string) bool { return !slices.Contains(tips, base) }) {
		return err
	}
	dropped, err := p.Feed(ctx, repo.Revisions(bases, tips), "rev-list", "--stdin", "--max-count=1")
	if dropped != "" {
		return gate.Errorf(gate.CodeDrift, "the remote no longer has commit %.12s, on which this push builds and which its review left out", dropped)
	}
	return err
}

// drift words a push that git did not begin, because a ref had moved.
func (m *mirror) drift(ctx context.Context, updates []remote.Update) error {
	if listing, err := m.list(ctx); err == nil && moved(listing, updates) != nil {
		return moved(listing, updates)
	}
	return gate.Errorf(gate.CodeDrift, "a ref has moved on the remote")
}

// attempt is one run of git push.
type attempt struct {
	// sent is false only if git is known not to have asked the remote to change a ref.
	sent bool
	// report has a line for each ref, and said holds the last lines of standard error.
	report string
	said   []string
}

var (
	tracedUpdate = regexp.MustCompile(`> [\da-f]{40,} [\da-f]{40,} refs/`)
	reportedRef  = regexp.MustCompile(`(?m)^(.)\t[^\t]*:([^\t]*)\t(.*)$`)
)

func (m *mirror) send(ctx context.Context, p pending, updates []remote.Update, output func(line string)) (a attempt, err error) {
	args := []string{"--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"}
	if len(updates) > 1 {
		args = append(args, "--atomic") // Some servers lack it, and one ref does not need it.
	}
	var refspecs []string
	for _, update := range updates {
		// A "+" before the refspec would defeat the lease.
		args, refspecs = append(args, "--force-with-lease="+update.Ref+":"+update.Old), append(refspecs, update.New+":"+update.Ref)
	}
	// git fails alike before and after it has sent the updates. Only its trace tells the two apart.
	trace, err := os.CreateTemp(m.upstream.private, "trace")
	if err != nil {
		return a, err
	}
	defer os.Remove(trace.Name())
	defer trace.Close()
	r := m.upstream.online(p.Dir)
	r.Env = append(m.asAlternate(), "GIT_TRACE_PACKET="+trace.Name())

	var report repo.Buffer
	command := r.Command(m.command("push", slices.Concat(args, []string{"--", m.url}, refspecs)...)...)
	stderr, w := io.Pipe()
	command.Stdout, command.Stderr = &report, w
	var reading sync.WaitGroup
	reading.Go(func() { a.listen(stderr, output) })
	status, err := r.Run(ctx, command)
	w.Close()
	reading.Wait()
	if err == nil && status != 0 {
		err = &repo.Error{Command: "git push", Status: status, Message: strings.Join(a.said, " ")}
	}
	a.report = report.String()
	if err != nil {
		traced, unread := io.ReadAll(trace)
		a.sent = a.sent || unread != nil || tracedUpdate.Match(traced)
	}
	return a, err
}

// listen passes the remote's own lines on, such as a hook's reasons or a link to open a pull request.
func (a *attempt) listen(stderr io.Reader, output func(line string)) {
	const keep = 8
	lines := bufio.NewScanner(stderr)
	for lines.Scan() {
		line := strings.TrimSpace(lines.Text())
		if strings.HasPrefix(line, "remote:") {
			output(line)
		}
		a.sent = a.sent || strings.Contains(line, "unable to write trace")
		if line != "" && line != "remote:" && !strings.HasPrefix(line, "error: failed to push") {
			a.said = append(a.said[max(0, len(a.said)-keep+1):], line)
		}
	}
	_, _ = io.Copy(io.Discard, stderr)
}

// unchanged reports whether every ref had its new value already, which git counts as success despite the lease.
func (a attempt) unchanged() bool {
	return !slices.ContainsFunc(reportedRef.FindAllStringSubmatch(a.report, -1), func(line []string) bool { return line[1] != "=" })
}

// refusal returns the remote's words if it has refused every update, and else nothing.
func (a attempt) refusal() string {
	var reasons []string
	for _, line := range reportedRef.FindAllStringSubmatch(a.report, -1) {
		if reason, refused := strings.CutPrefix(line[3], "[remote rejected] "); refused {
			reasons = append(reasons, remote.Short(line[2])+" "+reason)
		} else if line[1] != "=" {
			return ""
		}
	}
	if reasons == nil {
		return ""
	}
	return strings.Join(append([]string{"the remote refused " + strings.Join(reasons[:min(len(reasons), 3)], ", ")}, a.said...), "; ")
}
