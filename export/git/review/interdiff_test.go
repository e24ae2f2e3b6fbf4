package review

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestInterdiffTurnsOneResultIntoTheOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.StringMatching(`[a-e]\n`), 0, 60).Draw(t, "base")
		edited := func(name string) string {
			own := slices.Clone(lines)
			for range rapid.IntRange(0, 4).Draw(t, name) {
				at := rapid.IntRange(0, len(own)).Draw(t, "at")
				own = slices.Replace(own, at, min(at+rapid.IntRange(0, 2).Draw(t, "cut"), len(own)), rapid.StringMatching(`([a-z]\n){0,2}`).Draw(t, "new"))
			}
			return strings.Join(own, "") + rapid.StringMatching(`x?`).Draw(t, "end")
		}
		first, second := edited("first"), edited("second")
		var one, other Diff
		one.add(strings.Join(lines, ""), first, 0, 0)
		other.add(strings.Join(lines, ""), second, 0, 0)

		text := slices.Collect(strings.Lines(first))
		for _, h := range interdiff(one.Hunks, other.Hunks).Hunks {
			// The hunks before this one have been applied, so it is at its new place.
			at, before := h.NewStart-1, h.without('+')
			if !slices.Equal(text[at:at+len(before)], before) {
				t.Fatalf("%+v does not apply to %q", h, text)
			}
			text = slices.Replace(text, at, at+len(before), h.without('-')...)
		}
		if got := strings.Join(text, ""); got != second {
			t.Fatalf("got %q, want %q", got, second)
		}
	})
}
