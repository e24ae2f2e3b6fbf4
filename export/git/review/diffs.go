package review

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"agentapprovals/export/git/repo"
	"agentapprovals/gate"
)

// textPair is the two blobs that a diff compares. A side that has no text is "".
type textPair struct{ old, new string }

func (f *File) texts() (p textPair) {
	if f.Old.isBlob() && f.Old.SHA256 == "" {
		p.old = f.Old.ID
	}
	if f.New.isBlob() && f.New.SHA256 == "" {
		p.new = f.New.ID
	}
	return p
}

// checkTexts refuses what is sure to be too much to show, before git spends time and memory on it.
// A diff has at least the bytes and the lines by which its two sides differ.
func (b *builder) checkTexts(files []*File) error {
	for _, f := range files {
		p := f.texts()
		if p.old == p.new {
			continue
		}
		before, after := b.blobs[p.old], b.blobs[p.new]
		if max(before.size, after.size) > repo.MaxOutput || max(before.lines, after.lines) > MaxLines {
			return gate.Errorf(gate.CodeLimit, "the text file %.200q has more than the limit of %d MiB or %d lines; leave it out of the commits, or compress it",
				f.New.Path, repo.MaxOutput>>20, MaxLines)
		}
		size, lines := b.leastDiff(p)
		if err := b.show(size, lines); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) leastDiff(p textPair) (size, lines int64) {
	before, after := b.blobs[p.old], b.blobs[p.new]
	return max(before.size-after.size, after.size-before.size), int64(max(before.lines-after.lines, after.lines-before.lines))
}

// readDiffs has git compare all pairs of texts at once, as two trees whose files are named by number.
// So no path has to be parsed out of a patch, and no attribute can apply to one.
func (b *builder) readDiffs(ctx context.Context, files []*File) error {
	numbers := map[textPair]int{}
	var entries [2]strings.Builder
	for _, f := range files {
		if p := f.texts(); p.old != p.new && numbers[p] == 0 {
			numbers[p] = len(numbers) + 1
			for side, id := range []string{p.old, p.new} {
				if id != "" {
					fmt.Fprintf(&entries[side], "100644 blob %s\t%d\n", id, numbers[p])
				}
			}
		}
	}
	if len(numbers) == 0 {
		return nil
	}
	trees, err := b.git.Feed(ctx, entries[0].String()+"\n"+entries[1].String()+"\n", "mktree", "--batch")
	if err != nil {
		return err
	}
	patch, err := b.git.Output(ctx, append([]string{"diff-tree", "--patch", "--text", "--no-renames", "--histogram"}, strings.Fields(trees)...)...)
	if err != nil {
		return err
	}
	// Each file has a few lines of heading, which are not shown.
	const heading = 6
	if strings.Count(patch, "\n") > MaxLines+heading*len(numbers) {
		return b.lines.err
	}
	diffs := parsePatch(patch, len(numbers))
	// One text can stand at any number of paths, and counts at each.
	for _, f := range files {
		f.Diff = diffs[numbers[f.texts()]]
		var size, lines int64
		for _, h := range f.Hunks {
			for _, line := range h.Lines {
				size, lines = size+int64(len(line))+1, lines+1
			}
		}
		countedSize, countedLines := b.leastDiff(f.texts())
		if err := b.show(size-countedSize, lines-countedLines); err != nil {
			return err
		}
	}
	return nil
}

// parsePatch returns the diffs of the files 1 to n, by their numbers.
func parsePatch(patch string, n int) []Diff {
	diffs := make([]Diff, n+1)
	d := &diffs[0]
	for line := range strings.SplitSeq(patch, "\n") {
		switch {
		case strings.HasPrefix(line, "diff "):
			number, _ := strconv.Atoi(line[strings.LastIndexByte(line, '/')+1:])
			d = &diffs[number]
		case strings.HasPrefix(line, "@@ "):
			ranges := strings.SplitN(line, " ", 4)
			d.Hunks = append(d.Hunks, Hunk{OldStart: rangeStart(ranges[1]), NewStart: rangeStart(ranges[2])})
		case len(d.Hunks) > 0:
			h := &d.Hunks[len(d.Hunks)-1]
			switch h.Lines = append(h.Lines, line); line[0] {
			case '+':
				d.Added++
			case '-':
				d.Removed++
			}
		}
	}
	return diffs
}

// rangeStart reads the 12 of "-12,3".
func rangeStart(text string) int {
	start, _, _ := strings.Cut(text[1:], ",")
	n, _ := strconv.Atoi(start)
	return n
}
