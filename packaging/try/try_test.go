package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	dt "agentapprovals/daemon/tests/daemontest"
)

func TestMain(m *testing.M) { os.Exit(dt.Main(m)) }

// command returns the walk-through, and the folder that it makes its own in.
func command(t *testing.T, args ...string) (cmd *exec.Cmd, tmp string) {
	t.Helper()
	dt.Program(t, "agentapprovalsd")
	dt.Program(t, "agentapprovals-mcp")
	bin := filepath.Dir(dt.Program(t, "aactl"))
	cmd, tmp = dt.Command(dt.Self(), dt.Program(t, "agentapprovals/packaging/try"), append([]string{"-bin", bin}, args...)...), dt.TempDir(t, dt.Self())
	cmd.Env = append(cmd.Env, "TMPDIR="+tmp, "AA_AGENT_SOCKET="+filepath.Join(tmp, "unused.sock"))
	return cmd, tmp
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my notes")
	dt.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// wantExport fails unless the export is named in out, holds content, and is all that the daemon left.
func wantExport(t *testing.T, out, tmp, content string) {
	t.Helper()
	words := strings.Fields(out)
	got, err := os.ReadFile(words[len(words)-1])
	if err != nil || string(got) != content {
		t.Fatalf("the export holds %q (%v), after:\n%s", got, err, out)
	}
	if left, _ := filepath.Glob(tmp + "/*/*"); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}
	processes, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, process := range processes {
		if line, _ := os.ReadFile(process); strings.Contains(string(line), tmp+"/") {
			t.Errorf("still running: %q", line)
		}
	}
}

func wantNothingLeft(t *testing.T, tmp string) {
	t.Helper()
	if left, _ := os.ReadDir(tmp); len(left) != 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestWithoutATerminal(t *testing.T) {
	saved := "\uFEFF" + strings.ReplaceAll(dt.Document("Caf\u00E9 & \uFFFD"), "\n", "\r\n") + "No last newline"
	for content, args := range map[string][]string{
		sample:      nil,
		saved:       {file(t, saved)},
		"# Notes\n": {"-config", file(t, "[document]\nsections = []\n"), file(t, "# Notes\n")},
	} {
		cmd, tmp := command(t, args...)
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "runs `aactl approve` itself") {
			t.Fatalf("ended with %v:\n%s", err, out)
		}
		wantExport(t, string(out), tmp, content)
	}
}

func TestFollowingTheAdviceWorks(t *testing.T) {
	content := "# One\n# Two\n## Why it's so\nTBD <br>\n" + strings.Repeat("Long.\n", 20)
	dir, notes := t.TempDir(), file(t, content)
	mine := "[document]\nmax_bytes = 100\nsections = [\"Why it's so\", '## How']\n"
	dt.Must(t, os.WriteFile(filepath.Join(dir, "try.toml"), []byte(mine), 0o600))
	cmd, _ := command(t, "-config", "try.toml", notes)
	cmd.Dir = dir
	out, _ := cmd.CombinedOutput()
	for _, want := range []string{"max_bytes = 1024", `sections = ["Why it's so"]`, `placeholders = ["TODO", "FIXME"]`, "title = false", "html = true"} {
		if !strings.Contains(string(out), want) {
			t.Errorf("%s is missing from:\n%s", want, out)
		}
	}

	_, advice, _ := strings.Cut(string(out), "\n    printf")
	advice, _, _ = strings.Cut(advice, "\n\n")
	cmd, tmp := command(t)
	// The shell has a make that passes on its two values, as the Makefile does.
	shell := exec.Command("sh", append([]string{"-ec", `try=$1 bin=$3; make() { "$try" -bin "$bin" -config "${3#CONFIG=}" "${2#FILE=}"; }; printf` + advice, "sh"}, cmd.Args...)...)
	shell.Dir, shell.Env = dir, cmd.Env
	out, err := shell.CombinedOutput()
	if kept, _ := os.ReadFile(filepath.Join(dir, "try.toml")); err != nil || string(kept) != mine {
		t.Fatalf("ended with %v, and left the config %q:\n%s", err, kept, out)
	}
	wantExport(t, string(out), tmp, content)
}

func TestRefusals(t *testing.T) {
	for want, args := range map[string][]string{
		"placeholders, line 3":      {file(t, "# Notes\n\nTODO\n")},
		"sections = []":             {file(t, "# Notes\n")},
		"title":                     {file(t, "")},
		"line 2 is not valid UTF-8": {file(t, "# Notes\ncaf\xe9\n")},
		"UTF-16":                    {file(t, "\xff\xfe#\x00")},
		"larger than the limit":     {file(t, strings.Repeat("a", 3<<20))},
		"no such file":              {filepath.Join(t.TempDir(), "absent.md")},
		"colour":                    {"-config", file(t, "colour = 1\n")},
	} {
		cmd, tmp := command(t, args...)
		if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), want) {
			t.Errorf("ended with %v, want status 1 and %q:\n%s", err, want, out)
		}
		wantNothingLeft(t, tmp)
	}
}

// answer runs cmd on a terminal, and types keys at the first question. It returns what came after that.
func answer(t *testing.T, cmd *exec.Cmd, keys string, wantStatus int) string {
	t.Helper()
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	terminal, err := pty.StartWithAttrs(cmd, &pty.Winsize{Rows: 100, Cols: 100}, cmd.SysProcAttr)
	dt.Must(t, err)
	defer terminal.Close()
	screen, shown := bufio.NewReader(terminal), ""
	for !strings.Contains(shown, "[y") {
		more, err := screen.ReadString(']')
		if shown += more; err != nil {
			t.Fatalf("no question came: %v\n%s", err, shown)
		}
	}
	_, err = terminal.WriteString(keys)
	dt.Must(t, err)
	rest, _ := io.ReadAll(screen) // A terminal ends with an error.
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != wantStatus {
		t.Fatalf("%q ended with %v, want status %d:\n%s%s", keys, err, wantStatus, shown, rest)
	}
	return string(rest)
}

func TestOnATerminal(t *testing.T) {
	cmd, tmp := command(t)
	wantExport(t, answer(t, cmd, "y\n", 0), tmp, sample)

	cmd, tmp = command(t)
	answer(t, cmd, "\x03", 1)
	wantNothingLeft(t, tmp)
}

func TestNoEndsTheWalkWell(t *testing.T) {
	for want, args := range map[string][]string{"nothing was exported": nil, "no call was made": plans(t), "nothing was pushed": push(t)} {
		cmd, tmp := command(t, args...)
		if out := answer(t, cmd, "n\n", 0); !strings.Contains(out, want) {
			t.Errorf("%q is missing from:\n%s", want, out)
		}
		wantNothingLeft(t, tmp)
	}
}

func TestAFailedApprovalIsNotANo(t *testing.T) {
	bin := dt.TempDir(t, dt.Self())
	for _, program := range []string{"agentapprovalsd", "agentapprovals-mcp"} {
		dt.Must(t, os.Symlink(dt.Program(t, program), filepath.Join(bin, program)))
	}
	failing := "#!/bin/sh\n[ $1 != approve ] || { echo '[y/N]'; read -r _; echo broken >&2; exit 1; }\nexec " + dt.Program(t, "aactl") + ` "$@"`
	dt.Must(t, os.WriteFile(filepath.Join(bin, "aactl"), []byte(failing), 0o700))
	cmd, tmp := command(t, "-bin", bin)
	answer(t, cmd, "y\n", 1)
	wantNothingLeft(t, tmp)
}

func plans(t *testing.T) []string {
	t.Helper()
	dt.Program(t, "adsandbox")
	recipe, err := filepath.Abs("../recipes/adsandbox.toml")
	dt.Must(t, err)
	return []string{"-plans", recipe}
}

func push(t *testing.T) []string {
	t.Helper()
	dt.NeedProgram(t, "git")
	dt.Program(t, "git-remote-aa")
	return []string{"-push"}
}

// wantWalk runs a walk-through with no terminal, and fails unless it shows each of parts in turn.
func wantWalk(t *testing.T, args []string, parts ...string) {
	t.Helper()
	cmd, tmp := command(t, args...)
	cmd.Env = append(cmd.Env, "GIT_DIR="+filepath.Join(tmp, "unused.git"), "AA_WAIT=0s")
	_, err := cmd.StdinPipe() // It stays open and silent, so a read of it would never end.
	dt.Must(t, err)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("ended with %v:\n%s", err, out)
	}
	rest := string(out)
	for _, want := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", want, out)
		}
	}
	wantNothingLeft(t, tmp)
}

func TestPlans(t *testing.T) {
	wantWalk(t, plans(t), "$40 a day", "$80 a day", "the cap is $150", "40 → 55", "applied.", "the target changed", "55 → 40", "$40 a day", "$95 a day")
}

func TestPush(t *testing.T) {
	wantWalk(t, push(t), "Cloning into", "aactl approve", workflow, "The owner's reason: "+reason, "[remote rejected]",
		"git push", reason, "on Sundays", "approved and applied", "main -> main", "remote$", "Correct the opening hours")
}

func TestAction(t *testing.T) {
	dt.Program(t, "aacall")
	dt.Program(t, "agentapprovals-upstream")
	wantWalk(t, []string{"-action"}, "deploy (needs approval)", "Nothing is deployed.\n", `must be one of "staging", "prod"`,
		"Preview: Would deploy", "aactl approve", "Deployed to prod.", "applied and verified", "aacall ops status", "on Sundays")
}
