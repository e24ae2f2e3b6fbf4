package review

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"agentapprovals/export/git/repo"
	"agentapprovals/gate"
)

// catFile is a running `git cat-file`. Starting git costs more than most questions do, so one
// process answers them all. It cannot be used again after an error.
type catFile struct {
	questions   *io.PipeWriter
	output      *io.PipeReader
	answers     *bufio.Reader
	withContent bool
	done        chan struct{}
}

func startCatFile(ctx context.Context, git repo.Repo, withContent bool) *catFile {
	stdin, questions := io.Pipe()
	output, stdout := io.Pipe()
	mode := "--batch-check"
	if withContent {
		mode = "--batch"
	}
	// git streams a file above this size, and holds a smaller one in memory.
	git.Options = append(slices.Clone(git.Options), "-c", "core.bigFileThreshold=8m")
	c := &catFile{questions, output, bufio.NewReaderSize(output, 32<<10), withContent, make(chan struct{})}
	go func() {
		defer close(c.done)
		stdout.CloseWithError(cmp.Or(git.Stream(ctx, stdin, stdout, "cat-file", mode), io.ErrUnexpectedEOF))
	}()
	return c
}

func (c *catFile) close() {
	_, _ = c.questions.Close(), c.output.Close()
	<-c.done
}

// object is one answer. Its kind is empty if there is no such object.
type object struct {
	id, kind string
	size     int64
	content  *io.LimitedReader
}

func (o object) want(kind string) error {
	if o.kind != kind {
		return gate.Errorf(gate.CodeInvalid, "the object %s is missing, or is not a %s", o.id, kind)
	}
	return nil
}

// text returns the whole content, which it first pays for.
func (o object) text(kind string, from *budget) (string, error) {
	if err := o.want(kind); err != nil {
		return "", err
	} else if o.size > repo.MaxOutput {
		return "", repo.ErrTooLarge
	} else if err := from.spend(o.size); err != nil {
		return "", err
	}
	text := make([]byte, o.size)
	_, err := io.ReadFull(o.content, text)
	return string(text), err
}

// each visits the objects of these names in order. An empty name is an empty tree.
func (c *catFile) each(names []string, visit func(i int, o object) error) error {
	if questions := repo.Revisions(names, nil); questions != "" {
		// git answers while it is still being asked. If it has ended, reading says why.
		go func() { _, _ = io.WriteString(c.questions, questions) }()
	}
	for i, name := range names {
		o, err := c.next(name)
		if err != nil {
			return fmt.Errorf("cannot read the object %s: %w", name, err)
		}
		if err := visit(i, o); err != nil {
			return err
		}
		if c.withContent && name != "" && o.kind != "" {
			if _, err := c.answers.Discard(int(o.content.N) + len("\n")); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *catFile) next(name string) (object, error) {
	o := object{id: name, content: &io.LimitedReader{R: c.answers}}
	if name == "" {
		o.kind = "tree"
		return o, nil
	}
	line, err := c.answers.ReadString('\n')
	if fields := strings.Fields(line); err == nil && len(fields) == 3 {
		o.id, o.kind = fields[0], fields[1]
		o.size, err = strconv.ParseInt(fields[2], 10, 64)
		o.content.N = o.size
	}
	return o, err
}

// treeOf names the tree of a commit, or the empty tree if there is no commit.
func treeOf(commit string) string {
	if commit == "" {
		return ""
	}
	return commit + "^{tree}"
}
