// Package diff compares two texts line by line, in bounded time and memory.
package diff

import (
	"fmt"
	"slices"
	"strings"
)

// Op says what happened to a line. Its value is the line's sign in a unified diff.
type Op byte

// The three things that can happen to a line.
const (
	Keep   Op = ' '
	Remove Op = '-'
	Add    Op = '+'
)

// Context is the usual number of unchanged lines on each side of a change.
const Context = 3

// Line is one line of either text, with its newline if it has one.
type Line struct {
	Op   Op
	Text string
}

// Hunk is a run of changes with the unchanged lines around them.
type Hunk struct {
	// Before and After count the lines of each text that come before the hunk.
	Before, After int
	Lines         []Line
}

// Lines returns every line of both texts in order. The result is always a correct diff. It is also
// the shortest one, unless more than about a thousand of the changed lines occur in both texts.
func Lines(before, after string) []Line {
	a, b := split(before), split(after)
	keptA, keptB := Match(a, b, maxSteps)
	all := make([]Line, 0, max(len(a), len(b)))
	for i, j := 0, 0; i < len(a) || j < len(b); {
		switch {
		case i < len(a) && !keptA[i]:
			all = append(all, Line{Remove, a[i]})
			i++
		case j < len(b) && !keptB[j]:
			all = append(all, Line{Add, b[j]})
			j++
		default:
			all = append(all, Line{Keep, a[i]})
			i, j = i+1, j+1
		}
	}
	return all
}

func split(text string) []string {
	return slices.AppendSeq(make([]string, 0, strings.Count(text, "\n")+1), strings.Lines(text))
}

// Count returns how many of the lines are added, removed and kept.
func Count(lines []Line) (added, removed, kept int) {
	for _, l := range lines {
		switch l.Op {
		case Add:
			added++
		case Remove:
			removed++
		case Keep:
			kept++
		}
	}
	return added, removed, kept
}

// Hunks groups the changes in lines, and keeps up to context unchanged lines on each side of a change.
func Hunks(lines []Line, context int) (hunks []Hunk) {
	start, end, before, after := 0, 0, 0, 0
	for i, l := range lines {
		if l.Op != Keep {
			if len(hunks) == 0 || i-context > end {
				start = max(i-context, 0)
				hunks = append(hunks, Hunk{Before: before - (i - start), After: after - (i - start)})
			}
			end = min(i+1+context, len(lines))
			hunks[len(hunks)-1].Lines = lines[start:end]
		}
		if l.Op != Add {
			before++
		}
		if l.Op != Remove {
			after++
		}
	}
	return hunks
}

// Unified returns the change in the format that patch reads, or "" if the texts are equal.
func Unified(before, after string) string {
	if before == after {
		return ""
	}
	var out strings.Builder
	out.WriteString("--- before\n+++ after\n")
	for _, h := range Hunks(Lines(before, after), Context) {
		added, removed, kept := Count(h.Lines)
		fmt.Fprintf(&out, "@@ -%s +%s @@\n", span(h.Before, removed+kept), span(h.After, added+kept))
		for _, l := range h.Lines {
			out.WriteByte(byte(l.Op))
			out.WriteString(l.Text)
			if !strings.HasSuffix(l.Text, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	return out.String()
}

// span formats the range of n lines that follows the first skipped lines.
func span(skipped, n int) string {
	switch n {
	case 0:
		return fmt.Sprintf("%d,0", skipped)
	case 1:
		return fmt.Sprint(skipped + 1)
	}
	return fmt.Sprintf("%d,%d", skipped+1, n)
}
