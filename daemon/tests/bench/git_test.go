package bench

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/gate"
)

// history fills a remote with commits of 10 KB each, spread over one file for every five of them.
func history(b *testing.B, remote *dt.Remote, commits int) {
	cmd := remote.Command("fast-import", "--quiet")
	in, err := cmd.StdinPipe()
	dt.Must(b, err)
	dt.Must(b, cmd.Start())
	w, random := bufio.NewWriter(in), mathrand.New(mathrand.NewPCG(1, 2))
	for i := range commits {
		var text strings.Builder
		for range 260 {
			fmt.Fprintf(&text, "%016x%016x%016x%016x\n", random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64())
		}
		file := i % (commits / 5)
		fmt.Fprintf(w, "commit refs/heads/main\ncommitter Tester <tester@example.com> %d +0000\ndata 6\nChange\nM 644 inline src/%d/%d/%d.txt\ndata %d\n%s\n",
			1_700_000_000+i, file/500, file/25%20, file, text.Len(), &text)
	}
	dt.Must(b, w.Flush())
	dt.Must(b, in.Close())
	dt.Must(b, cmd.Wait())
	remote.Git("repack", "-adq", "--window=0", "--write-bitmap-index") // As a forge keeps it.
}

// BenchmarkGit compares the gate with plain git, to one remote that git http-backend serves on loopback with a token.
func BenchmarkGit(b *testing.B) {
	for _, commits := range []int{5_000, 50_000} {
		b.Run(fmt.Sprint(commits), func(b *testing.B) { benchmarkGit(b, commits) })
	}
}

func benchmarkGit(b *testing.B, commits int) {
	const token = "benchmark-token"
	remote := dt.NewEmptyRemote(b, dt.Self())
	history(b, remote, commits)
	fmt.Printf("  %d commits, %s\n", commits, regexp.MustCompile(`size-pack: .*`).FindString(remote.Git("count-objects", "-vH")))
	remote.Serve(token)
	d := dt.New(b, dt.Self(), dt.Self(), remote.Config("site", `secret_env = "TOKEN"`))
	d.Wrap = []string{"env", "TOKEN=" + token}
	d.Start()
	a, direct := d.Agent("a"), strings.Replace(remote.URL, "://", "://me:"+token+"@", 1)
	report := func(what string, got, plain time.Duration, target float64) {
		ratio(fmt.Sprintf("%s, %d commits", what, commits), got, plain, target)
	}

	clone := func(address string) subject {
		return func() time.Duration {
			folder := a.Folder()
			defer func() { _, _ = os.RemoveAll(folder.Dir), os.Mkdir(folder.Dir, 0o700) }()
			return run(b, folder.Command("clone", "--quiet", address, "."))
		}
	}
	first := clone("aa::site")()
	clones := medians(3, 1, clone("aa::site"), clone(direct))
	report("First clone", first, clones[1], noTarget)
	report("Clone", clones[0], clones[1], 1.3)

	// Each push has three commits that change a file each. The remote has moved only by the agent's own pushes.
	work := a.Clone("aa::site")
	work.Env = append(work.Env, "AA_WAIT=0s")
	commit := func() {
		for i := range 3 {
			work.Write(fmt.Sprintf("src/0/%d/new.txt", i), strings.Repeat(rand.Text()+"\n", 40))
			work.Git("add", fmt.Sprintf("src/0/%d/new.txt", i))
			work.Git("commit", "--quiet", "--message", "Change")
		}
		time.Sleep(200 * time.Millisecond) // What the last push left to do in the background is not this one's time.
	}
	for what, refspec := range map[string]func() string{
		"": func() string { return "HEAD:refs/heads/main" },
		" (new branch)": func() string {
			work.Git("checkout", "--quiet", "--detach", remote.ID("main"))
			return "HEAD:refs/heads/" + rand.Text()
		},
	} {
		var plan api.Proposal
		times := medians(15, 1, func() time.Duration {
			to := refspec()
			commit()
			took := run(b, work.Command("push", direct, to))
			work.Git("fetch", "--quiet")
			return took
		}, func() time.Duration {
			to := refspec()
			commit()
			took := timed(func() { _ = work.Command("push", "origin", to).Run() }) // It fails, since it does not wait.
			pending, err := d.Reviewer.List(ctx, gate.Pending, "", 1)
			dt.Must(b, err)
			plan = pending.Proposals[0]
			return took
		}, func() time.Duration {
			return timed(func() {
				if p := d.Decide(api.Approve, plan); p.State != gate.Applied || !*p.Verified {
					b.Fatalf("the push is %s: %s", p.State, p.Message)
				}
			})
		})
		report("Push to plan"+what, times[1], times[0], 2)
		report("Approval to applied"+what, times[2], times[0], 1.5)
		work.Git("checkout", "--quiet", "--detach", remote.ID("main"))
	}
}

func BenchmarkGitLargePack(b *testing.B) {
	const size = 400 << 20
	remote := dt.NewRemote(b, dt.Self())
	d := dt.Start(b, remote.Config("site"))
	a := d.Agent("a")
	work := a.Clone("aa::site")
	file, err := os.Create(filepath.Join(work.Dir, "film"))
	dt.Must(b, err)
	_, err = io.CopyN(file, io.MultiReader(strings.NewReader("\x00\x00\x00\x00"), rand.Reader), size)
	dt.Must(b, err)
	dt.Must(b, file.Close())
	work.Git("config", "core.compression", "0")
	commit := work.Commit("README.md", "With a film\n")

	work.Env = append(work.Env, "AA_WAIT=0s")
	toPlan := timed(func() { _ = work.Command("push").Run() }) // It fails, since it does not wait.
	pending, err := d.Reviewer.List(ctx, gate.Pending, "", 1)
	dt.Must(b, err)
	toApplied := timed(func() { d.DecideID(api.Approve, pending.Proposals[0].ID) })
	if a.Clone("aa::site").ID("HEAD") != commit {
		b.Fatal("the push did not arrive")
	}
	fmt.Printf("  400 MiB: to a plan in %v, applied in %v\n", toPlan, toApplied)
	memory(b, "Daemon, peak with a 400 MiB pack", d.PID(), "VmHWM", 64)
}
