package daemontest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"agentapprovals/daemon/api"
)

// gitEnv keeps git from the machine's settings, and gives it an author.
var gitEnv = []string{
	"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_TERMINAL_PROMPT=0",
	"GIT_AUTHOR_NAME=Tester", "GIT_AUTHOR_EMAIL=tester@example.com", "GIT_COMMITTER_NAME=Tester", "GIT_COMMITTER_EMAIL=tester@example.com",
}

// Repo is a folder in which a test runs git.
type Repo struct {
	Dir string
	// Env is added to the environment of each command, such as "AA_WAIT=0s".
	Env []string

	t   testing.TB
	uid uint32
}

// Remote is a bare repository that stands for a forge's.
type Remote struct {
	Repo
	// URL is its path, or its address once Serve has been called.
	URL string
}

// NewRemote returns a repository of uid's, named site.git, whose branch main has one commit with a README.md.
// For an upstream at its path, uid must be the daemon's. The options go to git init.
func NewRemote(t testing.TB, uid uint32, options ...string) *Remote {
	t.Helper()
	r := NewEmptyRemote(t, uid, options...)
	work := Repo{Dir: TempDir(t, uid), t: t, uid: uid}
	work.Git(append([]string{"init", "--quiet", "--template=", "--initial-branch=main"}, options...)...)
	work.Commit("README.md", "# Site\n")
	work.Git("push", "--quiet", r.Dir, "main")
	return r
}

// NewEmptyRemote is NewRemote with no commit.
func NewEmptyRemote(t testing.TB, uid uint32, options ...string) *Remote {
	t.Helper()
	NeedProgram(t, "git")
	r := &Remote{Repo: Repo{Dir: TempDir(t, uid), t: t, uid: uid}}
	r.Git(append([]string{"init", "--quiet", "--template=", "--bare", "--initial-branch=main", "site.git"}, options...)...)
	r.Dir = filepath.Join(r.Dir, "site.git")
	r.URL = r.Dir
	return r
}

// Config returns the remote's table, with any further lines.
func (r *Remote) Config(name string, lines ...string) string {
	return fmt.Sprintf("[upstream.%s]\ngit = %q\n%s\n", name, r.URL, strings.Join(lines, "\n"))
}

// Hook installs a shell script as one of the remote's hooks, such as pre-receive.
func (r *Remote) Hook(name, script string) {
	r.t.Helper()
	r.write(filepath.Join("hooks", name), "#!/bin/sh\n"+script+"\n", "755")
}

// Clone returns a working copy that reaches the remote directly, as a colleague's would.
func (r *Remote) Clone() *Repo {
	r.t.Helper()
	work := &Repo{Dir: TempDir(r.t, r.uid), t: r.t, uid: r.uid}
	work.Git("clone", "--quiet", "--template=", r.Dir, ".")
	return work
}

// Serve serves the remote over HTTP on loopback, and changes URL to match. Unless token is empty, it is
// the password that every request needs, under any user name.
func (r *Remote) Serve(token string) {
	r.t.Helper()
	git := NeedProgram(r.t, "git")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Stderr: io.Discard, Env: append([]string{
		"GIT_PROJECT_ROOT=" + filepath.Dir(r.Dir), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=tester",
	}, gitEnv...)}
	if r.uid != Self() {
		backend.Path = NeedProgram(r.t, "setpriv")
		backend.Args = []string{fmt.Sprint("--reuid=", r.uid), fmt.Sprint("--regid=", r.uid), "--clear-groups", git, "http-backend"}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); token != "" && password != token {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "a token is needed", http.StatusUnauthorized)
			return
		}
		// git sends a large pack in chunks, which package cgi refuses. http-backend reads a body of unknown length to its end.
		request.TransferEncoding = nil
		backend.ServeHTTP(w, request)
	}))
	r.t.Cleanup(server.Close)
	r.URL = server.URL + "/" + filepath.Base(r.Dir)
}

// Folder returns an empty folder in which git runs as the agent, with git-remote-aa on its PATH.
func (a *Agent) Folder() *Repo {
	t := a.daemon.t
	t.Helper()
	NeedProgram(t, "git")
	Program(t, "git-remote-aa")
	return &Repo{Dir: TempDir(t, a.UID), t: t, uid: a.UID, Env: []string{api.EnvServiceDir + "=" + a.daemon.State, api.EnvTokenFile + "=" + a.TokenFile}}
}

// Clone returns the agent's clone of an address such as aa::site. The options go to git clone.
func (a *Agent) Clone(address string, options ...string) *Repo {
	a.daemon.t.Helper()
	work := a.Folder()
	work.Git(append([]string{"clone", "--quiet", "--template=", address, "."}, options...)...)
	return work
}

// Command returns a git command that has not been started.
func (r *Repo) Command(args ...string) *exec.Cmd {
	cmd := Command(r.uid, "git", args...)
	cmd.Dir, cmd.Env = r.Dir, append(append(cmd.Env, gitEnv...), r.Env...)
	return cmd
}

// Git runs git, and ends the test if it fails. It returns the standard output, less the last line end.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	var stderr bytes.Buffer
	cmd := r.Command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// Fails runs git, and ends the test if it succeeds. It returns all that git printed.
func (r *Repo) Fails(args ...string) string {
	r.t.Helper()
	return r.Start(args...).Fails()
}

// ID returns the object that a revision names, or nothing if there is none.
func (r *Repo) ID(revision string) string {
	out, _ := r.Command("rev-parse", "--verify", "--quiet", revision).Output()
	return strings.TrimSpace(string(out))
}

// Write writes a file, and makes the folders above it.
func (r *Repo) Write(path, content string) {
	r.t.Helper()
	r.write(path, content, "644")
}

func (r *Repo) write(path, content, mode string) {
	r.t.Helper()
	cmd := Command(r.uid, "sh", "-c", `mkdir -p "${1%/*}" && cat >"$1" && chmod "$2" "$1"`, "sh", filepath.Join(r.Dir, path), mode)
	cmd.Stdin = strings.NewReader(content)
	if out, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("cannot write %s: %v\n%s", path, err, out)
	}
}

// Commit writes a file, commits every change with the subject "Change PATH", and returns the commit's ID.
func (r *Repo) Commit(path, content string) string {
	r.t.Helper()
	r.Write(path, content)
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--message", "Change "+path)
	return r.ID("HEAD")
}

// Propose runs git push without waiting, and returns the ID of its plan.
func (r *Repo) Propose(args ...string) string {
	r.t.Helper()
	hasty := *r
	hasty.Env = append([]string{"AA_WAIT=0s"}, r.Env...)
	push := hasty.Start(append([]string{"push"}, args...)...)
	push.Wait()
	return push.PlanID()
}

// GitRun is a git command in the background.
type GitRun struct {
	t      testing.TB
	cmd    *exec.Cmd
	output buffer
	exited chan struct{}
}

// Start starts git, so that the test can decide on a push while it waits.
func (r *Repo) Start(args ...string) *GitRun {
	r.t.Helper()
	run := &GitRun{t: r.t, cmd: r.Command(args...), exited: make(chan struct{})}
	run.cmd.Stdout, run.cmd.Stderr, run.cmd.SysProcAttr.Setpgid = &run.output, &run.output, true
	Must(r.t, run.cmd.Start())
	go func() {
		_ = run.cmd.Wait() // Wait reads the exit status.
		close(run.exited)
	}()
	r.t.Cleanup(func() {
		run.Signal(syscall.SIGKILL)
		<-run.exited
	})
	return run
}

// Running reports whether git, or a program that it started, is alive.
func (g *GitRun) Running() bool {
	select {
	case <-g.exited:
		return false
	default:
		return true
	}
}

// PID returns git's process ID.
func (g *GitRun) PID() int { return g.cmd.Process.Pid }

// Signal signals git and the programs that it started, as a terminal does.
func (g *GitRun) Signal(sig syscall.Signal) {
	if g.Running() {
		_ = syscall.Kill(-g.PID(), sig) // They may have just ended.
	}
}

// Output returns what git has printed so far, to either stream.
func (g *GitRun) Output() string { return g.output.String() }

var planLine = regexp.MustCompile(`(?m)^aa: Plan (\S+): `)

// PlanID waits until a push has printed the ID of its plan, and returns that.
func (g *GitRun) PlanID() string {
	g.t.Helper()
	Eventually(g.t, "the push's plan", func() bool { return !g.Running() || planLine.MatchString(g.Output()) })
	found := planLine.FindStringSubmatch(g.Output())
	if found == nil {
		g.t.Fatalf("the push made no plan:\n%s", g.Output())
	}
	return found[1]
}

// Wait waits for the end, and returns git's exit status.
func (g *GitRun) Wait() int {
	g.t.Helper()
	Eventually(g.t, "the end of "+g.cmd.String(), func() bool { return !g.Running() })
	return g.cmd.ProcessState.ExitCode()
}

// Succeeds waits for git, ends the test if it failed, and returns all that it printed.
func (g *GitRun) Succeeds() string {
	g.t.Helper()
	if status := g.Wait(); status != 0 {
		g.t.Fatalf("%s ended with status %d:\n%s", g.cmd, status, g.Output())
	}
	return g.Output()
}

// Fails is Succeeds for a command that must fail.
func (g *GitRun) Fails() string {
	g.t.Helper()
	if g.Wait() == 0 {
		g.t.Fatalf("%s succeeded:\n%s", g.cmd, g.Output())
	}
	return g.Output()
}

// DecideID is Decide for a proposal of which the test has only the ID.
func (d *Daemon) DecideID(verb api.Verb, id string) api.Proposal {
	d.t.Helper()
	return d.Decide(verb, d.Review(id).Proposal)
}
