// Package repo runs the git program in a repository, and moves commits between two of them.
//
// No command runs a hook or obeys a replace ref. A Runner decides as whom git runs, so the same code
// serves a repository of the caller's and one in another account, whose answers are not trusted.
package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// MaxOutput is the most that Output returns.
const MaxOutput = 64 << 20

// ErrTooLarge means that a command printed more than its caller takes.
var ErrTooLarge = errors.New("git's output is too large")

// Command is a program to run. Env is added to the runner's own variables, and Stdin may be nil.
type Command struct {
	Dir            string
	Args, Env      []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Runner runs a command and returns its exit status. If Stdout fails, it ends the command and returns that error.
type Runner func(context.Context, Command) (status int, err error)

// Local returns a Runner for this process's own account.
func Local(env []string) Runner {
	return func(ctx context.Context, c Command) (int, error) {
		cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = c.Dir, slices.Concat(env, c.Env), c.Stdin, c.Stderr
		cmd.WaitDelay = time.Second
		out, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return 0, err
		}
		if _, err := io.Copy(c.Stdout, out); err != nil {
			_, _ = cmd.Process.Kill(), cmd.Wait()
			return 0, err
		}
		err = cmd.Wait()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			return exit.ExitCode(), context.Cause(ctx)
		}
		return 0, err
	}
}

// Error is a command that ran and failed. Message is untrusted.
type Error struct {
	Command string
	Status  int
	Message string
}

func (e *Error) Error() string {
	if e.Message == "" {
		return fmt.Sprintf("%s ended with status %d", e.Command, e.Status)
	}
	return e.Command + ": " + e.Message
}

// Check runs a command, and turns a status other than 0 into an Error that quotes what it said.
func (run Runner) Check(ctx context.Context, name string, c Command) error {
	var said firstBytes
	if c.Stderr = &said; c.Stdout == nil {
		c.Stdout = io.Discard
	}
	status, err := run(ctx, c)
	if err == nil && status != 0 {
		err = &Error{name, status, strings.Join(strings.Fields(string(said)), " ")}
	}
	return err
}

// firstBytes keeps the start of a message.
type firstBytes []byte

func (f *firstBytes) Write(p []byte) (int, error) {
	const keep = 1000
	*f = append(*f, p[:min(len(p), keep-len(*f))]...)
	return len(p), nil
}

// Buffer collects output, and fails with ErrTooLarge past MaxOutput.
type Buffer struct{ text bytes.Buffer }

func (b *Buffer) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > MaxOutput {
		return 0, ErrTooLarge
	}
	return b.text.Write(p)
}

func (b *Buffer) String() string { return b.text.String() }

// Repo is a repository, and the way to run git in it.
type Repo struct {
	Dir string
	// Git is the program's path, with any options that go before the command.
	Git []string
	// Options go before the command too, and override the guards against hooks and garbage collection.
	Options []string
	Env     []string
	Run     Runner
}

var guardOptions = []string{
	"--no-replace-objects", "--no-optional-locks", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false",
	"-c", "submodule.recurse=false", "-c", "maintenance.auto=false", "-c", "gc.auto=0",
}

// Command returns a git command, with no input or output yet.
func (r Repo) Command(args ...string) Command {
	return Command{Dir: r.Dir, Args: slices.Concat(r.Git, guardOptions, r.Options, args), Env: append([]string{"LC_ALL=C", "GIT_NO_LAZY_FETCH=1"}, r.Env...)}
}

// Stream runs a git command.
func (r Repo) Stream(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	c := r.Command(args...)
	c.Stdin, c.Stdout = in, out
	return r.Run.Check(ctx, "git "+args[0], c)
}

// Feed runs a git command on an input, and returns what it printed, also if it failed.
func (r Repo) Feed(ctx context.Context, input string, args ...string) (string, error) {
	var out Buffer
	err := r.Stream(ctx, strings.NewReader(input), &out, args...)
	return out.String(), err
}

// Output runs a git command, and returns what it printed less the last line end.
func (r Repo) Output(ctx context.Context, args ...string) (string, error) {
	out, err := r.Feed(ctx, "", args...)
	return strings.TrimSuffix(out, "\n"), err
}

// Do runs a git command for its effect.
func (r Repo) Do(ctx context.Context, args ...string) error { return r.Stream(ctx, nil, nil, args...) }

// IsNo reports whether err is the status 1 with which git answers no to a question.
func IsNo(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == 1
}

// IsAncestor reports whether the history of one commit includes another.
func (r Repo) IsAncestor(ctx context.Context, ancestor, of string) (bool, error) {
	err := r.Do(ctx, "merge-base", "--is-ancestor", ancestor, of)
	if IsNo(err) {
		return false, nil
	}
	return err == nil, err
}

// IsID reports whether text is a whole object ID, and so cannot be read as an option or an expression.
func IsID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// Records splits the output of a command that was given -z.
func Records(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// Revisions returns the input that names the history of want, less that of have. Empty IDs are left out.
func Revisions(want, have []string) string {
	var b strings.Builder
	for prefix, ids := range map[string][]string{"": want, "^": have} {
		for _, id := range ids {
			if id != "" {
				b.WriteString(prefix + id + "\n")
			}
		}
	}
	return b.String()
}
