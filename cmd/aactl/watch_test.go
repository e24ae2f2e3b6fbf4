package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// watching is a running aactl watch, with its outputs in files.
type watching struct {
	t        *testing.T
	cmd      *exec.Cmd
	out, err string
}

func startWatch(t *testing.T, cmd *exec.Cmd) watching {
	dir := t.TempDir()
	w := watching{t, cmd, filepath.Join(dir, "out"), filepath.Join(dir, "err")}
	create := func(path string) *os.File {
		f, err := os.Create(path)
		daemontest.Must(t, err)
		t.Cleanup(func() { f.Close() })
		return f
	}
	if cmd.Stderr = create(w.err); cmd.Stdout == nil {
		cmd.Stdout = create(w.out)
	}
	daemontest.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("the watch said:\n%s", textOf(w.err))
		}
	})
	return w
}

func (d fixture) watch(args ...string) watching {
	w := startWatch(d.t, d.aactl(append([]string{"watch"}, args...)...))
	w.await(w.err, "watching after")
	return w
}

// textOf is empty for a file that is not there yet.
func textOf(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func (w watching) await(path, text string) {
	w.t.Helper()
	daemontest.Eventually(w.t, text, func() bool { return strings.Contains(textOf(path), text) })
}

func (w watching) stop() {
	w.t.Helper()
	daemontest.Must(w.t, w.cmd.Process.Signal(syscall.SIGTERM))
	daemontest.Must(w.t, w.cmd.Wait())
}

// wantLog fails the test unless the file comes to hold exactly the log after seq.
func (w watching) wantLog(path string, d fixture, seq int) {
	w.t.Helper()
	want := d.Events("")[seq:]
	w.await(path, want[len(want)-1].Hash)
	var got []gate.Event
	for line := range strings.Lines(textOf(path)) {
		var e gate.Event
		daemontest.Must(w.t, json.Unmarshal([]byte(line), &e))
		got = append(got, e)
	}
	if !slices.EqualFunc(got, want, func(a, b gate.Event) bool { return a.Hash == b.Hash }) {
		w.t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func (d fixture) propose(title string) api.Proposal { return d.bot.Submit(daemontest.Document(title)) }

func (d fixture) hook(script string) (program string) {
	program = filepath.Join(d.t.TempDir(), "my hook")
	// A child writes it: a file that is open here could be inherited by a parallel test, and be busy.
	daemontest.Must(d.t, exec.Command("sh", "-c", `printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod 700 "$0"`, program, script).Run())
	return program
}

func TestWatchHasNoGapOrRepeat(t *testing.T) {
	d := newFixture(t)
	d.propose("Old")
	head := len(d.Events(""))
	now, all, plain := d.watch("--json"), d.watch("--json", "--after", "0"), d.watch()
	for i, halt := range []func(){d.Stop, d.Kill, d.Kill} {
		d.propose(fmt.Sprint("Before ", i))
		halt()
		d.Start()
		d.propose(fmt.Sprint("After\u200b", i))
	}
	now.wantLog(now.out, d, head)
	all.wantLog(all.out, d, 0)
	plain.await(plain.out, "After<U+200B>2")
	if strings.Contains(textOf(now.out), "\u200b") || strings.Contains(textOf(now.err), "replaced") {
		t.Errorf("a hidden character or a false alarm:\n%s", textOf(now.out))
	}
	wantText(t, d.run(1, "watch", "--after", "999"), "no such event")
	d.run(2, "watch", "--after", "-1")
}

func TestWatchWaitsForTheDaemon(t *testing.T) {
	d := newFixture(t)
	head := len(d.Events(""))
	d.Stop()
	w := startWatch(t, d.aactl("watch", "--json"))
	w.await(w.err, "agentapprovalsd --dir")
	d.Start()
	d.propose("At once")
	w.wantLog(w.out, d, head)
	if n := strings.Count(textOf(w.err), "waiting"); n != 1 {
		t.Errorf("it said %d times that it waits", n)
	}
}

func TestWatchNoticesAnotherLog(t *testing.T) {
	for name, added := range map[string]int{"shorter": 1, "longer": 5} {
		t.Run(name, func(t *testing.T) {
			d := newFixture(t)
			db, head := filepath.Join(d.State, "db"), len(d.Events(""))
			d.Stop()
			daemontest.Must(t, exec.Command("cp", "-a", db, db+".copy").Run())
			d.Start()
			w := d.watch("--json")
			d.propose("Lost 1")
			d.propose("Lost 2")
			w.await(w.out, d.propose("Lost 3").ID)

			daemontest.Must(t, w.cmd.Process.Signal(syscall.SIGSTOP))
			d.Stop()
			daemontest.Must(t, os.RemoveAll(db))
			daemontest.Must(t, os.Rename(db+".copy", db))
			d.Start()
			for i := range added {
				d.propose(fmt.Sprint("New ", i))
			}
			daemontest.Must(t, w.cmd.Process.Signal(syscall.SIGCONT))
			w.await(w.out, fmt.Sprint("New ", added-1))
			wantText(t, textOf(w.err), "restored or replaced", fmt.Sprintf("after its event %d.", head))
			if n := strings.Count(textOf(w.out), "\n"); n != 4+added { // The daemon logs that it went back.
				t.Errorf("got %d events:\n%s", n, textOf(w.out))
			}
		})
	}
}

// A write to the socket of a daemon that has just gone raises SIGPIPE.
func TestWatchOutlivesABrokenSocket(t *testing.T) {
	d := newFixture(t)
	w := d.watch("--json")
	for i := range 3 {
		daemontest.Must(t, w.cmd.Process.Signal(syscall.SIGPIPE))
		w.await(w.out, d.propose(fmt.Sprint("After ", i)).ID)
	}
	w.stop()
}

func TestWatchEndsForAStranger(t *testing.T) {
	t.Parallel()
	d := daemontest.StartIsolated(t, "")
	for _, uid := range []uint32{0, daemontest.AgentUID} {
		out, err := d.Command(uid, "aactl", "watch").CombinedOutput()
		if exitStatus(err) != 1 {
			t.Errorf("UID %d: %v", uid, err)
		}
		wantText(t, string(out), "without sudo")
	}
}

func TestWatchEndsWithItsReader(t *testing.T) {
	d := newFixture(t)
	reader, writer, err := os.Pipe()
	daemontest.Must(t, err)
	defer writer.Close()
	cmd := d.aactl("watch")
	cmd.Stdout = writer
	w := startWatch(t, cmd)
	w.await(w.err, "watching after")
	reader.Close()
	daemontest.Must(t, cmd.Wait())
}

func TestWatchRunsTheProgram(t *testing.T) {
	d := newFixture(t)
	program := d.hook(`event=$(cat); printf '%s\n' "$event" >>"$0.in"; { echo "arguments: $#"; env; } >>"$0.env"
case $event in *Fails*) printf 'no\033[2K luck'; exit 3;; *Hangs*) sleep 600;; esac; echo chatter`)
	head := len(d.Events(""))
	w := d.watch("--json", "--exec", program, "--exec-timeout", "3s")
	for _, title := range []string{"Fails", "Hangs", "Marker $(id)"} {
		d.propose(title)
	}
	w.wantLog(program+".in", d, head)
	w.wantLog(w.out, d, head)
	w.stop()
	wantText(t, textOf(w.err), "exit status 3: no<U+001B>[2K luck", "killed after 3s")
	if env := textOf(program + ".env"); strings.Count(env, "arguments: 0") != 3 || strings.Contains(env, "Marker") {
		t.Errorf("the program was started with:\n%s", env)
	}
	wantText(t, d.run(1, "watch", "--exec", "echo hello"), "no arguments")
}

func TestWatchGoesOnFromItsCursor(t *testing.T) {
	d := newFixture(t)
	program := d.hook(`cat >>"$0.in"; until [ -e "$0.go" ]; do sleep 0.05; done`)
	args := []string{"--quiet", "--exec", program, "--cursor", program + ".cursor"}
	head := len(d.Events(""))
	d.watch(args...).stop()
	d.propose("While stopped")
	d.propose("Queued")

	w := d.watch(args...)
	wantText(t, d.run(1, append([]string{"watch"}, args...)...), "another watch")
	w.await(program+".in", "While stopped")
	daemontest.Must(t, w.cmd.Process.Signal(syscall.SIGTERM))
	daemontest.Must(t, os.WriteFile(program+".go", nil, 0o600))
	daemontest.Must(t, w.cmd.Wait())

	d.propose("Last")
	w = d.watch(args...)
	w.wantLog(program+".in", d, head)
	w.stop()
	if out := textOf(w.out); out != "" {
		t.Errorf("--quiet printed %q", out)
	}
	wantText(t, d.run(1, "watch", "--cursor", program+".in"), "holds something else")
}
