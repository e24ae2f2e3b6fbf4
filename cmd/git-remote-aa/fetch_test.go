package main

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
)

// noise returns binary content that does not compress.
func noise(size int) string {
	content := make([]byte, size)
	rand.Read(content)
	return string(content)
}

func TestCloneFetchAndPull(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	work := r.agent.Clone("aa::site")
	want(t, "the branch", work.Git("branch", "--show-current"), "main")
	want(t, "the clone's commit", work.ID("HEAD"), r.remote.ID("main"))

	second := r.moveOn("big.bin", noise(300<<10))
	r.remote.Git("tag", "-a", "-m", "One", "v1")
	r.remote.Git("branch", "topic")
	work.Git("pull", "--quiet", "--ff-only")
	for _, revision := range []string{"HEAD", "origin/topic", "v1^{}"} {
		want(t, revision, work.ID(revision), second)
	}
	r.remote.Git("branch", "-D", "topic")
	work.Git("-c", "protocol.version=0", "fetch", "--quiet", "--prune")
	want(t, "a pruned branch", work.ID("origin/topic"), "")
	wantText(t, work.Fails("archive", "--remote=origin", "main"), "serves fetch and push")
	r.wantPlans(0)
}

func TestShallowAndPartialClones(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := r.remote.ID("main:README.md")
	r.moveOn("README.md", "# Second\n")

	shallow := r.agent.Clone("aa::site", "--depth=1")
	want(t, "the depth", shallow.Git("rev-list", "--count", "HEAD"), "1")
	id := shallow.Commit("a.txt", "a\n")
	r.approved(shallow)
	want(t, "the remote's main", r.remote.ID("main"), id)
	shallow.Git("fetch", "--quiet", "--unshallow")
	want(t, "the whole depth", shallow.Git("rev-list", "--count", "HEAD"), "3")

	partial := r.agent.Clone("aa::site", "--filter=blob:none", "--no-checkout")
	wantText(t, partial.Git("rev-list", "--objects", "--missing=print", "HEAD"), "?"+first)
	// Neither this commit's blob nor the one that it replaces has been fetched.
	partial.Git("reset", "--quiet", "--soft", partial.Git("commit-tree", "-p", "HEAD", "-m", "Go back", "HEAD~2^{tree}"))
	r.approved(partial)
	want(t, "the remote's file", r.remote.ID("main:README.md"), first)
	want(t, "a file that is fetched on demand", partial.Git("show", "HEAD~:a.txt"), "a")
}

func TestEmptyRemote(t *testing.T) {
	t.Parallel()
	r := rigFor(t, dt.NewEmptyRemote(t, dt.Self()))
	work := r.agent.Clone("aa::site")
	id := work.Commit("a.txt", "a\n")
	wantText(t, r.approved(work, "origin", "HEAD:refs/heads/main"), "[new branch]")
	want(t, "the remote's main", r.remote.ID("main"), id)
}

func TestSHA256(t *testing.T) {
	t.Parallel()
	r := rigFor(t, dt.NewRemote(t, dt.Self(), "--object-format=sha256"))
	work := r.agent.Clone("aa::site")
	id := work.Commit("a.txt", "a\n")
	want(t, "the length of an ID", len(id), 64)
	r.approved(work)
	want(t, "the remote's main", r.remote.ID("main"), id)

	other := r.agent.Folder()
	other.Git("init", "--quiet", "--object-format=sha1")
	other.Commit("b.txt", "b\n")
	wantText(t, other.Fails("push", "aa::site", "HEAD:refs/heads/other"), "object format")
}

func TestForgeURLOverHTTPWithAToken(t *testing.T) {
	t.Parallel()
	remote, token := dt.NewRemote(t, dt.Self()), rand.Text()
	remote.Serve(token)
	d := dt.New(t, dt.Self(), dt.Self(), remote.Config("site", `secret_env = "SITE_TOKEN"`))
	d.Wrap = []string{"env", "SITE_TOKEN=" + token}
	d.Start()
	r := rig{d, t, remote, d.Agent("coder")}

	work := r.agent.Clone("aa::" + remote.URL)
	work.Git("remote", "set-url", "origin", strings.TrimSuffix(remote.URL, ".git"))
	work.Fails("fetch") // The agent itself has no token.
	work.Git("config", "remote.origin.vcs", "aa")
	work.Git("fetch")
	id := work.Commit("big.bin", noise(1200<<10))
	wantNoText(t, r.approved(work), token)
	want(t, "the remote's main", remote.ID("main"), id)
}

func TestRepositoriesBelowAPrefix(t *testing.T) {
	t.Parallel()
	remote := dt.NewRemote(t, dt.Self())
	folder := filepath.Dir(remote.Dir)
	remote.Git("clone", "--quiet", "--bare", ".", folder+"/team/blog.git")
	remote.Git("clone", "--quiet", "--bare", ".", folder+"/other.git")
	d := dt.Start(t, remote.Config("site")+fmt.Sprintf("[upstream.all]\ngit = %q\n[upstream.team]\ngit = %q\n", folder+"/", folder+"/team/"))
	agent := d.Agent("coder")
	work := agent.Clone("aa::all/team/blog.git")
	work.Commit("a.txt", "a\n")
	for url, name := range map[string]string{remote.Dir: "site", folder + "/team/blog.git": "team/blog", folder + "/other": "all/other.git"} {
		want(t, "the plan for "+url, work.Propose("aa::"+url, "main"), work.Propose("aa::"+name, "main"))
	}
	rig{d, t, remote, agent}.wantPlans(3)
	wantText(t, work.Fails("fetch", "aa::all/../x"), "not the name of a repository")
	wantText(t, work.Fails("fetch", "aa::all"), "aa::all/REPO")
}

func TestRemoteWithNoUpstream(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	public := dt.NewRemote(t, dt.Self())
	public.Serve("")
	work := r.agent.Clone("aa::" + public.URL)
	want(t, "the clone's commit", work.ID("HEAD"), public.ID("main"))
	work.Commit("a.txt", "a\n")
	wantText(t, work.Fails("push"), "`sudo aactl upstream add site-2 --git "+public.URL+"`")
	want(t, "the remote's main", public.ID("main"), work.ID("HEAD~"))

	private := dt.NewRemote(t, dt.Self())
	private.Serve(rand.Text())
	for address, advice := range map[string]string{
		private.URL:                                "add site-2 --git " + private.URL + "`",
		"git@forge.invalid:me/My_Blog.git":         "add my-blog --git git@forge.invalid:me/My_Blog.git`",
		"ssh://git:hunter2@forge.invalid/blog.git": "add blog --git ssh://git@forge.invalid/blog.git`",
		"/no/such/it's $(here).git":                `add it-s-here --git '/no/such/it'\''s $(here).git'`,
		"blog":                                     "named blog (it has aa::site). Ask the owner to run `sudo aactl upstream add blog --git URL`",
		"../blog":                                  "not a git address",
	} {
		wantText(t, work.Fails("fetch", "aa::"+address), advice)
		wantText(t, work.Fails("push", "aa::"+address, "main"), advice)
	}
	r.wantPlans(0)
}

func TestConnectionFailuresSayWhatToDo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	work := r.agent.Folder()
	dt.Must(t, os.WriteFile(r.agent.TokenFile, []byte("wrong"), 0o600))
	wantText(t, work.Fails("ls-remote", "aa::site"), r.agent.TokenFile, "aactl agent add")
	r.Stop()
	wantText(t, work.Fails("ls-remote", "aa::site"), "agentapprovalsd --dir "+r.State)

	refused := &apiclient.UnreachableError{Err: &net.OpError{Op: "dial", Err: os.NewSyscallError("socket", syscall.EPERM)}}
	wantText(t, describe(refused), "sandbox", "a command of its own", "aactl doctor")
}
