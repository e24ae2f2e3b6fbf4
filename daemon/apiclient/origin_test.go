package apiclient_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"agentapprovals/daemon/apiclient"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

func TestOriginInRepositories(t *testing.T) {
	dt.NeedProgram(t, "git")
	root, err := filepath.EvalSymlinks(t.TempDir())
	dt.Must(t, err)
	setup := exec.Command("sh", "-ec", `
		git init -q -b feature/x app && mkdir -p app/src/deep plain/.git plain/sub pipe/.git orphan
		git -C app -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m one
		git -C app worktree add -q -b fix ../app/trees/fix
		git -C app worktree add -q --detach ../detached
		git init -q -b inner --separate-git-dir store app/module && printf 'gitdir: ../../store\r\n' >app/module/.git
		echo 'gitdir: /nowhere' >orphan/.git
		mkfifo pipe/.git/HEAD
		ln -s app/src link
		git -C app rev-parse --short=12 HEAD`)
	setup.Dir, setup.Env = root, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root}
	commit, err := setup.Output()
	dt.Must(t, err)
	for dir, want := range map[string]struct{ project, branch string }{
		"app":           {"app", "feature/x"},
		"app/src/deep":  {"app", "feature/x"},
		"link/deep":     {"app", "feature/x"},
		"app/trees/fix": {"app/trees/fix", "fix"},
		"detached":      {"detached", strings.TrimSpace(string(commit))},
		"app/module":    {"app/module", "inner"},
		"orphan":        {"orphan", ""},
		"plain/sub":     {"plain/sub", ""},
		"pipe":          {"pipe", ""},
		"deleted":       {"deleted", ""},
	} {
		want := gate.Origin{Project: filepath.Join(root, want.project), Branch: want.branch, Host: "editor"}
		if got := apiclient.FindOrigin(filepath.Join(root, dir), "editor"); got != want {
			t.Errorf("%s: got %+v, want %+v", dir, got, want)
		}
	}
	if got := apiclient.FindOrigin("", "editor"); got != (gate.Origin{Host: "editor"}) {
		t.Errorf("with no folder: got %+v", got)
	}
}

func TestOddOriginsFitAndStayDistinct(t *testing.T) {
	long := strings.Repeat("/é€", 400)
	seen := map[string]bool{}
	for _, dir := range []string{"/a\xff", "/a\xfe", "/a\uFFFD", "/a" + long, "/b" + long, long + "a", long + "ab", long + "abc", "/" + strings.Repeat("a\xff", 500)} {
		o := apiclient.FindOrigin(dir, dir)
		if len(o.Project) > gate.MaxProjectBytes || len(o.Host) > gate.MaxLabelBytes || !utf8.ValidString(o.Project) || !utf8.ValidString(o.Host) || seen[o.Project] {
			t.Errorf("%q gave %+v", dir, o)
		}
		seen[o.Project] = true
	}
}
