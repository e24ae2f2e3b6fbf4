package diff

import (
	"context"
	"slices"
	"sort"

	"github.com/pkg/diff/myers"
)

// The limits count steps and not time, so that the same texts always give the same diff.
const (
	// maxEdits bounds one run of Myers' algorithm, whose memory grows with the square of the edits.
	maxEdits = 1000
	// maxSteps bounds the whole comparison. Lines that are unmatched by then count as changed.
	maxSteps = 40_000_000
)

// item is a line that occurs in both texts. Equal lines have the same id.
type item struct{ id, line int32 }

type matcher struct {
	keptA, keptB []bool
	// steps is how many are left.
	steps int
}

// Match reports which lines of a and b are unchanged, in about limit steps. It first sets aside the lines that occur
// on one side only, as git does. They cannot match, and in most diffs they are nearly all of the changes.
func Match(a, b []string, limit int) (keptA, keptB []bool) {
	ids := make(map[string]int32)
	x := make([]item, len(a))
	for i, line := range a {
		id, seen := ids[line]
		if !seen {
			id = int32(len(ids))
			ids[line] = id
		}
		x[i] = item{id, int32(i)}
	}
	y := make([]item, 0, len(b))
	shared := make([]bool, len(ids))
	for j, line := range b {
		if id, ok := ids[line]; ok {
			y, shared[id] = append(y, item{id, int32(j)}), true
		}
	}
	m := matcher{keptA: make([]bool, len(a)), keptB: make([]bool, len(b)), steps: limit}
	m.compare(slices.DeleteFunc(x, func(it item) bool { return !shared[it.id] }), y)
	return m.keptA, m.keptB
}

func (m *matcher) keep(x, y item) { m.keptA[x.line], m.keptB[y.line] = true, true }

// compare matches a and b exactly if it can. If they differ too much, it splits them at the lines that
// are unique in both, or else in the middle, and compares the parts.
func (m *matcher) compare(a, b []item) {
	for ; len(a) > 0 && len(b) > 0 && a[0].id == b[0].id; a, b = a[1:], b[1:] {
		m.keep(a[0], b[0])
	}
	for ; len(a) > 0 && len(b) > 0 && a[len(a)-1].id == b[len(b)-1].id; a, b = a[:len(a)-1], b[:len(b)-1] {
		m.keep(a[len(a)-1], b[len(b)-1])
	}
	if len(a) == 0 || len(b) == 0 || m.steps < 0 || m.exact(a, b) {
		return
	}
	m.steps -= 8 * (len(a) + len(b)) // A map lookup costs several comparisons.
	cuts := anchors(a, b)
	if len(cuts) == 0 {
		cuts = []cut{{len(a) / 2, len(b) / 2}}
	}
	var from cut
	for _, to := range append(cuts, cut{len(a), len(b)}) {
		m.compare(a[from.a:to.a], b[from.b:to.b])
		from = to
	}
}

// exact finds a shortest diff, and reports false if that would pass a limit.
func (m *matcher) exact(a, b []item) bool {
	if max(len(a)-len(b), len(b)-len(a)) > maxEdits {
		return false
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	script := myers.Diff(ctx, &pair{a: a, b: b, steps: &m.steps, cancel: cancel})
	for _, r := range script.Ranges {
		for i := 0; r.IsEqual() && i < r.Len(); i++ {
			m.keep(a[r.LowA+i], b[r.LowB+i])
		}
	}
	return len(script.Ranges) > 0
}

// pair is the input of one run of Myers' algorithm. It cancels the run at a limit.
type pair struct {
	a, b       []item
	steps      *int
	mismatches int
	cancel     context.CancelFunc
}

func (p *pair) LenA() int { return len(p.a) }
func (p *pair) LenB() int { return len(p.b) }

func (p *pair) Equal(i, j int) bool {
	*p.steps--
	if p.a[i].id == p.b[j].id {
		return true
	}
	// Finding n edits takes about n*n/2 mismatches.
	if p.mismatches++; p.mismatches > maxEdits*maxEdits/2 || *p.steps < 0 {
		p.cancel()
	}
	return false
}

// cut is a position in both sequences.
type cut struct{ a, b int }

// anchors returns the longest series of lines that occur once in a and once in b, in the same order.
func anchors(a, b []item) []cut {
	type tally struct{ inA, inB, at int }
	tallies := make(map[int32]tally)
	for _, it := range a {
		tallies[it.id] = tally{inA: tallies[it.id].inA + 1}
	}
	for j, it := range b {
		t := tallies[it.id]
		tallies[it.id] = tally{t.inA, t.inB + 1, j}
	}
	type link struct {
		cut
		previous *link
	}
	ends := []*link{nil} // ends[n] is the series of n lines that ends earliest in b.
	for i, it := range a {
		if t := tallies[it.id]; t.inA == 1 && t.inB == 1 {
			n := sort.Search(len(ends), func(n int) bool { return n > 0 && ends[n].b > t.at })
			if n == len(ends) {
				ends = append(ends, nil)
			}
			ends[n] = &link{cut{i, t.at}, ends[n-1]}
		}
	}
	var cuts []cut
	for l := ends[len(ends)-1]; l != nil; l = l.previous {
		cuts = append(cuts, l.cut)
	}
	slices.Reverse(cuts)
	return cuts
}
