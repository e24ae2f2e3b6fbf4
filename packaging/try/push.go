package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentapprovals/daemon/api"
	"agentapprovals/gate/escape"
)

const (
	firstPage = "<h1>Bakery</h1>\n<p>Open from 9 to 5.</p>\n"
	newPage   = "<h1>Bakery</h1>\n<p>Open from 7 to 6, and on Sundays.</p>\n"
	workflow  = ".github/workflows/deploy.yml"
	reason    = "The hours are right, but leave the deploy workflow alone."
)

// site is a demo with a git remote behind the gate, and the agent's clone of it.
type site struct {
	*demo
	remote, clone string
}

// tryPush takes an agent's git through a clone, a push that is rejected, and one that is approved.
func tryPush(ctx context.Context, bin string) error {
	if _, err := exec.LookPath("git"); err != nil {
		return errors.New("this walk-through needs git on the PATH")
	}
	d, err := newDemo(bin)
	if err != nil {
		return err
	}
	defer d.close()
	s := site{d, filepath.Join(d.State, "site.git"), filepath.Join(d.State, "site")}
	if err := s.makeRemote(ctx); err != nil {
		return err
	}
	if err := d.start(fmt.Appendf(nil, "[upstream.site]\ngit = %q\n", s.remote)); err != nil {
		return err
	}
	fmt.Print("A throwaway daemon is running, with a git repository behind it that stands for your forge. It is cooperative:\n" +
		"agent and owner share your account, so nothing is isolated.\n")

	if err = s.walk(ctx); errors.Is(err, errDeclined) {
		fmt.Println("You did not approve the plan, so nothing was pushed. Run `make try-push` again and answer y to see the rest.")
		return nil
	}
	return err
}

func (s site) makeRemote(ctx context.Context) error {
	seed := filepath.Join(s.State, "seed")
	if err := s.quietly(ctx, s.State, "init", "--initial-branch=main", seed); err != nil {
		return err
	}
	if err := s.commit(ctx, seed, "index.html", firstPage, "Add the home page"); err != nil {
		return err
	}
	return s.quietly(ctx, s.State, "clone", "--bare", seed, s.remote)
}

func (s site) walk(ctx context.Context) error {
	for _, part := range []func(context.Context) error{s.work, s.rejectedPush, s.approvedPush} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	step("5. The remote has exactly the commit that you reviewed.")
	return s.show(ctx, "remote", s.remote, "log", "--oneline", "--stat", "main")
}

func (s site) work(ctx context.Context) error {
	step("1. The agent clones with plain git and no key. A fetch needs no approval.")
	if err := s.show(ctx, "agent", s.State, "clone", "aa::site"); err != nil {
		return err
	}
	step("2. It corrects the opening hours, as you asked. It also adds a CI workflow, which you did not ask for.")
	if err := s.commit(ctx, s.clone, "index.html", newPage, "Correct the opening hours"); err != nil {
		return err
	}
	if err := s.commit(ctx, s.clone, workflow, "on: push\njobs:\n  deploy:\n    runs-on: ubuntu-latest\n    steps:\n      - run: ./deploy --production\n", "Deploy on every push"); err != nil {
		return err
	}
	return s.show(ctx, "agent", s.clone, "log", "--oneline")
}

func (s site) rejectedPush(ctx context.Context) error {
	step("3. Its push waits for you, and the review warns of the workflow. This walk-through rejects it in your name.")
	pushed, err := s.push(ctx, "Corrects the opening hours", func(p api.Proposal) error {
		if err := s.aactl(ctx, "show", p.ID); err != nil {
			return err
		}
		return s.aactl(ctx, "reject", p.ID, p.Digest, "--reason", reason)
	})
	if pushed {
		return errors.New("a rejected push succeeded")
	}
	return err
}

func (s site) approvedPush(ctx context.Context) error {
	step("4. The agent drops that commit and pushes again. The review shows what changed. Approve it, and the same push ends well.")
	if err := s.show(ctx, "agent", s.clone, "reset", "--hard", "HEAD~"); err != nil {
		return err
	}
	pushed, err := s.push(ctx, "Only the opening hours this time", func(p api.Proposal) error { return s.review(ctx, p) })
	if err == nil && !pushed {
		return errors.New("the push failed, and the walk-through goes on only when it succeeds")
	}
	return err
}

func (s site) push(ctx context.Context, note string, decide func(api.Proposal) error) (pushed bool, err error) {
	args := []string{"push", "-o", "note=" + note}
	fmt.Println("agent$ git", commandLine(args))
	return s.whileItWaits(ctx, s.git(ctx, s.clone, args...), decide)
}

// git returns a command that none of the user's own git settings or variables reach.
func (s site) git(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "user.name=Agent", "-c", "user.email=agent@example.com", "--no-pager"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(s.environment(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "AA_WAIT=1h")
	return cmd
}

func (s site) show(ctx context.Context, who, dir string, args ...string) error {
	fmt.Printf("%s$ git %s\n", who, commandLine(args))
	cmd := s.git(ctx, dir, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stdout
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git %s ended with %w", args[0], err)
	}
	return nil
}

func (s site) quietly(ctx context.Context, dir string, args ...string) error {
	if out, err := s.git(ctx, dir, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("git %s ended with %w: %s", args[0], err, strings.TrimSpace(string(out)))
	}
	return nil
}

func (s site) commit(ctx context.Context, dir, name, content, message string) error {
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600), s.quietly(ctx, dir, "add", name)); err != nil {
		return err
	}
	return s.quietly(ctx, dir, "commit", "--message", message)
}

// commandLine returns arguments as one would type them.
func commandLine(args []string) string {
	words := slices.Clone(args)
	for i, word := range words {
		if strings.Contains(word, " ") {
			words[i] = escape.Word(word)
		}
	}
	return strings.Join(words, " ")
}
