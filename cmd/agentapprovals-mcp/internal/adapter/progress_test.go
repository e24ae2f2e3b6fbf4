package adapter

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestLongOutputIsCutToItsEnd(t *testing.T) {
	for text, want := range map[string]string{
		"short\n":                               "short\n",
		strings.Repeat("line\n", 99) + "last\n": cutMark + "line\nline\nlast\n",
		strings.Repeat("é", 99) + "!\n":         cutMark + "éééééééé!\n",
	} {
		if got := lastBytes(text, len(cutMark)+19); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestProgressLinesAreBoundedAndEscaped(t *testing.T) {
	got := lines(strings.Repeat("old\n", 100) + "a" + strings.Repeat("é", 5000) + "\r\n\x1b[2Jdone\n")
	if long := got[len(got)-2]; len(got) != maxBatchLines || len(long) > maxLineBytes+3 || !utf8.ValidString(long) || got[len(got)-1] != "<U+001B>[2Jdone" {
		t.Errorf("got %.80q", got)
	}
}
