package diff_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"agentapprovals/gate/diff"
)

func numbered(n int, line func(i int) string) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = line(i) + "\n"
	}
	return lines
}

// changes applies the hunks to before, checks that this gives after, and counts the changed lines.
func changes(t testing.TB, a, b []string) int {
	t.Helper()
	lines := diff.Lines(strings.Join(a, ""), strings.Join(b, ""))
	var got []string
	at := 0
	for _, h := range diff.Hunks(lines, diff.Context) {
		got, at = append(got, a[at:h.Before]...), h.Before
		if len(got) != h.After {
			t.Fatalf("a hunk says that it follows line %d, and it follows line %d", h.After, len(got))
		}
		for _, l := range h.Lines {
			if l.Op != diff.Add {
				if a[at] != l.Text {
					t.Fatalf("line %d is %q, and the diff has %q", at+1, a[at], l.Text)
				}
				at++
			}
			if l.Op != diff.Remove {
				got = append(got, l.Text)
			}
		}
	}
	if !slices.Equal(append(got, a[at:]...), b) {
		t.Fatal("the hunks do not turn one text into the other")
	}
	added, removed, _ := diff.Count(lines)
	return added + removed
}

// fewest is the textbook edit distance, with insertions and deletions only.
func fewest(a, b []string) int {
	row := make([]int, len(b)+1)
	for _, x := range a {
		next := make([]int, len(b)+1)
		for j, y := range b {
			if next[j+1] = max(next[j], row[j+1]); x == y {
				next[j+1] = row[j] + 1
			}
		}
		row = next
	}
	return len(a) + len(b) - 2*row[len(b)]
}

func TestRandomTextsGiveACorrectAndShortestDiff(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for round := range 2000 {
		size, alphabet := 12, 1+r.IntN(30)
		if round%50 == 0 {
			size = 450
		}
		line := func(int) string { return fmt.Sprint(r.IntN(alphabet)) }
		a, b := numbered(r.IntN(size), line), numbered(r.IntN(size), line)
		if len(b) > 0 && r.IntN(4) == 0 {
			b[len(b)-1] = strings.TrimSuffix(b[len(b)-1], "\n")
		}
		if got, want := changes(t, a, b), fewest(a, b); got != want {
			t.Fatalf("%q to %q: %d changes, want %d", a, b, got, want)
		}
	}
}

func TestLargeEditsStayMinimal(t *testing.T) {
	unique := numbered(10000, func(i int) string { return fmt.Sprint("line ", i) })
	repetitive := numbered(4000, func(i int) string { return fmt.Sprint("old ", i%7) })
	renamed, swapped := slices.Clone(repetitive), slices.Clone(unique)
	for i := range 53 {
		renamed[i*75] = strings.Replace(renamed[i*75], "old", "new", 1)
	}
	for i := 0; i < len(swapped); i += 5 {
		swapped[i], swapped[i+1] = swapped[i+1], swapped[i]
	}
	for name, c := range map[string]struct {
		a, b []string
		want int
	}{
		"a word renamed on 53 lines": {repetitive, renamed, 106},
		"a block moved":              {unique, slices.Concat(unique[2000:], unique[:2000]), 4000},
		"2,000 pairs swapped":        {unique, swapped, 4000},
	} {
		if got := changes(t, c.a, c.b); got != c.want {
			t.Errorf("%s: %d changes, want %d", name, got, c.want)
		}
	}
}

// hardCases returns pairs of texts of about size bytes that are slow for diff algorithms.
func hardCases(size int) map[string][2][]string {
	r := rand.New(rand.NewPCG(3, 4))
	random := func(n, alphabet int) []string {
		return numbered(n, func(int) string { return fmt.Sprintf("%x", r.IntN(alphabet)) })
	}
	unique := numbered(size/6, func(i int) string { return fmt.Sprintf("%05x", i) })
	reversed := slices.Clone(unique)
	slices.Reverse(reversed)
	x, y := slices.Repeat([]string{"x\n"}, size/4), slices.Repeat([]string{"y\n"}, size/4)
	return map[string][2][]string{
		"two lines":   {random(size/2, 2), random(size/2, 2)},
		"256 lines":   {random(size/3, 256), random(size/3, 256)},
		"reversed":    {unique, reversed},
		"halves":      {slices.Concat(x, y), slices.Concat(y, x)},
		"alternating": {slices.Concat(x, y), slices.Repeat([]string{"y\n", "x\n"}, size/4)},
		"lopsided":    {random(9, 16), random(size/2, 16)},
	}
}

func TestHardCasesAreCorrect(t *testing.T) {
	for name, c := range hardCases(8 << 10) {
		t.Run(name, func(t *testing.T) { changes(t, c[0], c[1]) })
	}
}

func BenchmarkHardCases(b *testing.B) {
	for name, c := range hardCases(1 << 20) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				changes(b, c[0], c[1])
			}
		})
	}
}

func TestUnified(t *testing.T) {
	const head = "--- before\n+++ after\n"
	for _, c := range [][3]string{
		{"a\n", "a\n", ""},
		{"", "a\n", head + "@@ -0,0 +1 @@\n+a\n"},
		{"a\nb\n", "a\nb", head + "@@ -1,2 +1,2 @@\n a\n-b\n+b\n\\ No newline at end of file\n"},
		{"1\n2\n3\n4\n5\n6\n7\n8\n9\n", "2\n3\n4\n5\n6\n7\n8\n", head + "@@ -1,4 +1,3 @@\n-1\n 2\n 3\n 4\n@@ -6,4 +5,3 @@\n 6\n 7\n 8\n-9\n"},
	} {
		if got := diff.Unified(c[0], c[1]); got != c[2] {
			t.Errorf("%q to %q:\n%s\nwant\n%s", c[0], c[1], got, c[2])
		}
	}
}
