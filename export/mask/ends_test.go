package mask

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

func copyEnds(m *Masker, text string, head, tail int) string {
	var out strings.Builder
	m.CopyEnds(&out, iotest.HalfReader(strings.NewReader(text)), head, tail)
	return out.String()
}

var gap = regexp.MustCompile(`\[The output is too long.*\n\[(\d+) bytes were left out.\]\n`)

func TestCopyEndsLosesNothingUpToItsLimitAndCountsTheRest(t *testing.T) {
	var lines strings.Builder
	for i := range 200_000 {
		fmt.Fprintln(&lines, i)
	}
	for _, size := range []int{0, 5, 100, 149, 150, 151, 152, 400, lines.Len()} {
		text := lines.String()[:size]
		got := copyEnds(New("a-secret"), text, 100, 50)
		if size <= 150 {
			want(t, got, text)
			continue
		}
		parts := gap.Split(got, -1)
		left, _ := strconv.Atoi(gap.FindStringSubmatch(got)[1])
		if start, end := parts[0], parts[1]; len(start) < 90 || len(end) < 40 || start+text[len(start):][:left]+end != text || !strings.HasSuffix(text, "\n"+end) {
			t.Errorf("%d bytes gave %q", size, got)
		}
	}
}

func TestNoCutDividesASecretOrACharacter(t *testing.T) {
	const secret = "QWERTYUIOPASDFGHJKLZXCVBNM"
	m := New(secret)
	for shift := range 40 {
		// With no line break to fall on, the cuts come in the middle of the text.
		text := strings.Repeat(secret+"éé·", 400)
		if got := copyEnds(m, text, 2000+shift, 2000+shift); !utf8.ValidString(got) || strings.ContainsAny(gap.ReplaceAllString(got, ""), secret) {
			t.Fatalf("a shift of %d gave %q", shift, got)
		}
	}
}
