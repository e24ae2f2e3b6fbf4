package git

import (
	"bufio"
	"context"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/repo"
)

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
