//go:build recipes

package recipetest

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

var firstCommit, secondCommit = strings.Repeat("a1", 20), strings.Repeat("b2", 20)

// installGitHub has gh send every request, for whatever host, to the mock's socket.
func installGitHub(t *testing.T) (installed, *GitHub) {
	github := &GitHub{T: t, Resolve: func(branch string) string {
		return map[string]string{"fix/login": firstCommit, "docs": firstCommit}[branch]
	}}
	dir := dt.TempDir(t, dt.ServiceUID)
	socket := filepath.Join(dir, "api")
	listener, err := net.Listen("unix", socket)
	dt.Must(t, err)
	dt.Must(t, os.Chmod(socket, 0o666))
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: github}}
	server.Start()
	t.Cleanup(server.Close)
	dt.Must(t, os.WriteFile(filepath.Join(dir, "config.yml"), []byte("version: 1\nhttp_unix_socket: "+socket+"\n"), 0o644))
	recipe := strings.Replace(Recipe(t, "github"), `GH_REPO = ""`, `GH_REPO = "me/site", GH_CONFIG_DIR = "`+dir+`"`, 1)
	if !strings.Contains(recipe, dir) {
		t.Fatal("gh would not use the mock")
	}
	return install(t, "github", recipe, []string{Tool(t, "gh")}, "GH_TOKEN="+GitHubToken), github
}

func TestPullRequestFromOpeningToMerge(t *testing.T) {
	t.Parallel()
	r, github := installGitHub(t)
	const title, body = "--web @me {head} $(id)", "@octocat\n\n- one\n- two\n"
	p := r.propose(t, "create", "head=fix/login", "title="+title, "body="+body)
	wantEqual(t, p.Title, "Open a pull request from fix/login into main: "+title)
	wantIn(t, p.Preview, firstCommit[:12]+" A subject")
	wantEqual(t, len(github.Pulls()), 0)
	wantIn(t, r.run(t, 0, p), "https://github.com/me/site/pull/1")
	r.wantVerified(t, p)
	pull := github.Pulls()[0]
	wantEqual(t, [4]string{pull.Head, pull.Base, pull.Title, pull.Body}, [4]string{"fix/login", "main", title, body})

	wantIn(t, r.call(t, 0, "list"), `"headRefName":"fix/login"`)
	wantEqual(t, r.call(t, 0, "list", "state=merged"), "[]\n")
	wantIn(t, r.call(t, 0, "view", "number=1"), `"headRefOid":"`+firstCommit, "octocat")
	wantIn(t, r.call(t, 1, "view", "number=9"), "no pull request 9")
	wantIn(t, r.call(t, 0, "checks", "number=1"), `"FAILURE"`, `"PENDING"`)
	wantIn(t, r.call(t, 0, "runs", "commit="+firstCommit), "CI of "+firstCommit, `"failure"`)

	p = r.propose(t, "comment", "number=1", "body="+body)
	wantEqual(t, p.Title, "Comment on pull request #1")
	wantIn(t, p.Preview, title)
	r.run(t, 0, p)
	wantEqual(t, strings.Join(github.Pulls()[0].Comments, "|"), body)

	p = r.propose(t, "merge", "number=1", "commit="+firstCommit, "method=squash")
	wantEqual(t, p.Title, "Merge pull request #1 into main at "+firstCommit[:12])
	wantIn(t, p.Preview, "+the change main..."+firstCommit)
	wantEqual(t, github.Pulls()[0].State, "OPEN")
	r.run(t, 0, p)
	r.wantVerified(t, p)
	wantEqual(t, github.Pulls()[0].MergeMethod, "SQUASH")
}

func TestMergeTakesOnlyWhatWasShown(t *testing.T) {
	t.Parallel()
	r, github := installGitHub(t)
	r.run(t, 0, r.propose(t, "create", "head=docs", "title=Docs"))
	wantIn(t, r.call(t, refused, "merge", "number=1", "commit="+secondCommit), "headRefOid")
	wantIn(t, r.call(t, refused, "merge", "number=1", "commit="+firstCommit, "base=release"), "baseRefName")
	for _, change := range []func(*PullRequest){
		func(p *PullRequest) { p.Commit = secondCommit },
		func(p *PullRequest) { p.Base = "release" },
	} {
		p := r.propose(t, "merge", "number=1", "commit="+github.Pulls()[0].Commit, "base="+github.Pulls()[0].Base)
		github.Change(1, change)
		r.run(t, 70, p)
		wantEqual(t, r.Review(p.ID).Code, gate.CodeDrift)
		wantEqual(t, github.Pulls()[0].State, "OPEN")
	}
}

func TestGitHubValuesStayInTheRepository(t *testing.T) {
	t.Parallel()
	r, _ := installGitHub(t)
	for _, number := range []string{"https://127.0.0.1/other/repo/pull/1", "other/repo#1", "main", "-1"} {
		wantIn(t, r.call(t, refused, "view", "number="+number), "number")
	}
	for _, branch := range []string{"other:main", "../../../other/repo", "a/../b", "a?b", "a#b", "a%2fb", "{branch}", ""} {
		wantIn(t, r.call(t, refused, "create", "title=x", "head="+branch), "pattern")
		wantIn(t, r.call(t, refused, "create", "title=x", "head=docs", "base="+branch), "pattern")
		wantIn(t, r.call(t, refused, "merge", "number=1", "commit="+firstCommit, "base="+branch), "pattern")
	}
	wantIn(t, r.call(t, refused, "merge", "number=1", "commit="+firstCommit[:12]), "pattern")
	wantIn(t, r.call(t, refused, "merge", "number=1", "commit="+firstCommit, "method=admin"), "squash")
	wantIn(t, r.call(t, refused, "create", "title=x", "head=not-pushed"), "Not Found")
}
