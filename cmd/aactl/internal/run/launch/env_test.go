package launch

import (
	"maps"
	"testing"
)

func TestParseEnvironment(t *testing.T) {
	const saved = "\uFEFFA=1\r\n# B=2\n\n  export C=\"http://proxy:3128/?a=b\" # office\nD='x, y'\nnonsense\nE="
	want := map[string]string{"A": "1", "C": "http://proxy:3128/?a=b", "D": "x, y", "E": ""}
	if got := parseEnvironment(saved); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
