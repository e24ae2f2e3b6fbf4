package review

import (
	"slices"
	"strings"

	"agentapprovals/gate/diff"
)

// edit is a hunk of one of two patches: it replaces the base's lines from start to end, counted from 0.
type edit struct {
	side, start, end int
	lines            []string
}

// interdiff returns the exact difference between the results of two patches to one base. The results
// can differ only where a patch has a hunk, and there the hunk itself says what the base holds.
func interdiff(first, second []Hunk) (d Diff) {
	base := map[int]string{}
	var edits []edit
	for side, hunks := range [][]Hunk{first, second} {
		for _, h := range hunks {
			start, before := max(h.OldStart-1, 0), h.without('+')
			for i, line := range before {
				base[start+i] = line
			}
			edits = append(edits, edit{side, start, start + len(before), h.without('-')})
		}
	}
	slices.SortStableFunc(edits, func(x, y edit) int { return x.start - y.start })
	// grown is how many lines each patch has added so far.
	var grown [2]int
	for len(edits) > 0 {
		// Edits that touch form one region.
		start, end, n := edits[0].start, edits[0].end, 1
		for ; n < len(edits) && edits[n].start <= end; n++ {
			end = max(end, edits[n].end)
		}
		before, after := apply(base, edits[:n], 0, start, end), apply(base, edits[:n], 1, start, end)
		d.add(strings.Join(before, ""), strings.Join(after, ""), start+grown[0], start+grown[1])
		grown[0] += len(before) - (end - start)
		grown[1] += len(after) - (end - start)
		edits = edits[n:]
	}
	return d
}

// apply returns the base's lines from start to end, after the edits of one side.
func apply(base map[int]string, edits []edit, side, start, end int) (lines []string) {
	for _, e := range append(slices.Clone(edits), edit{side: side, start: end, end: end}) {
		if e.side != side {
			continue
		}
		for i := start; i < e.start; i++ {
			lines = append(lines, base[i])
		}
		lines, start = append(lines, e.lines...), e.end
	}
	return lines
}

// without returns one side of a hunk, each line with its line end.
func (h Hunk) without(sign byte) (lines []string) {
	for i, line := range h.Lines {
		switch {
		case line[0] == sign || line[0] == '\\':
		case i+1 < len(h.Lines) && h.Lines[i+1][0] == '\\':
			lines = append(lines, line[1:])
		default:
			lines = append(lines, line[1:]+"\n")
		}
	}
	return lines
}

// diffOfPatches compares two patches as texts, less their line numbers.
func diffOfPatches(first, second []Hunk) (d Diff) {
	text := func(hunks []Hunk) string {
		return strings.Join(mapped(hunks, func(h Hunk) string { return strings.Join(h.Lines, "\n") + "\n" }), "@@\n")
	}
	d.add(text(first), text(second), 0, 0)
	return d
}

// add appends the difference between two texts, which come after oldLines and newLines lines of their files.
func (d *Diff) add(before, after string, oldLines, newLines int) {
	lines := diff.Lines(before, after)
	added, removed, _ := diff.Count(lines)
	d.Added, d.Removed = d.Added+added, d.Removed+removed
	for _, found := range diff.Hunks(lines, diff.Context) {
		h := Hunk{OldStart: oldLines + found.Before + 1, NewStart: newLines + found.After + 1}
		for _, line := range found.Lines {
			text, ended := strings.CutSuffix(line.Text, "\n")
			if h.Lines = append(h.Lines, string(line.Op)+text); !ended {
				h.Lines = append(h.Lines, `\ No newline at end of file`)
			}
		}
		d.Hunks = append(d.Hunks, h)
	}
}
