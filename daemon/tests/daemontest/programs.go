// Package daemontest runs the built programs for tests: real sockets, a real database and,
// where a test asks for them, separate UIDs. Nothing of ours is mocked.
package daemontest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// UIDs for tests that need several. They have no accounts, and need none.
const (
	ServiceUID  = 61001
	OwnerUID    = 61002
	AgentUID    = 61003
	OtherUID    = 61004
	StrangerUID = 61005
)

// Self is the UID that the test runs as.
func Self() uint32 { return uint32(os.Getuid()) }

// envBin names the folder of built programs. `make test` builds them once for every package.
const envBin = "AA_TEST_BIN"

var built sync.Map

// Main is the TestMain of a package that uses Program.
func Main(m interface{ Run() int }) int {
	if os.Getenv(envBin) != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "aa-bin")
	if err == nil {
		defer os.RemoveAll(dir)
		err = os.Chmod(dir, 0o755)
	}
	if err == nil {
		err = os.Setenv(envBin, dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

// Program returns the path of one of our programs, which any UID can run. It is built on first
// use, with the race detector if the test has it.
func Program(t testing.TB, name string) string {
	t.Helper()
	if os.Getenv(envBin) == "" {
		t.Fatal("this package's TestMain must call daemontest.Main")
	}
	if name == "agentapprovalsd" {
		Program(t, "agentapprovals-upstream") // The daemon looks for it in its own folder.
	}
	path := filepath.Join(os.Getenv(envBin), filepath.Base(name))
	build, _ := built.LoadOrStore(name, sync.OnceValue(func() error {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		pkg := name
		if !strings.Contains(name, "/") {
			pkg = "agentapprovals/cmd/" + name
		}
		// Another package's tests may be building the same program, and must not see half of it.
		partial := fmt.Sprint(path, ".", os.Getpid())
		cmd := exec.Command("go", "build", fmt.Sprint("-race=", Race()), "-o", partial, pkg)
		if !Race() {
			cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot build %s: %w\n%s", name, err, out)
		}
		return os.Rename(partial, path)
	}))
	if err := build.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return path
}

// Race reports whether the test was built with the race detector.
func Race() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Need skips a test that lacks something, and says what. In CI it fails the test instead.
func Need(t testing.TB, have bool, what string) {
	t.Helper()
	switch {
	case have:
	case os.Getenv("CI") != "":
		t.Fatalf("CI skips nothing, and this test needs %s", what)
	default:
		t.Skipf("SKIPPED: this test needs %s", what)
	}
}

// NeedRoot is Need for a test that uses several UIDs or mounts.
func NeedRoot(t testing.TB) {
	t.Helper()
	Need(t, Self() == 0, "root, to act as several UIDs")
}

// NeedProgram is Need for a program on the PATH, whose path it returns.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	Need(t, err == nil, name+" on the PATH")
	return path
}

// TempDir returns a folder of uid's that others can enter, with a path short enough for sockets.
func TempDir(t testing.TB, uid uint32) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "aa")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	Must(t, os.Chmod(dir, 0o755))
	Must(t, os.Chown(dir, int(uid), -1))
	return dir
}

// Command returns a command that runs as uid, with little environment, and dies with the test.
func Command(uid uint32, path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = "/"
	// The race detector otherwise sleeps for a second at every exit.
	cmd.Env = []string{"PATH=" + os.Getenv(envBin) + ":" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0 halt_on_error=1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if uid != Self() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uid, Gid: uid}
	}
	return cmd
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
