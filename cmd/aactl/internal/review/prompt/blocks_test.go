package prompt

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestADraftGivesBackItsTexts(t *testing.T) {
	for text, isBlock := range map[string]bool{
		"one line": false, "a\nb": true, "\n": true, "\t\"a\" \\\nb\\": true, "a\n\"\"\"\nb\"\"\"": true, "order by\n\"name\"": true,
		"\"\n\"\"": true, "a\r\nb": false, "a\n\u202e": false,
	} {
		original, err := json.Marshal([]string{"", text, "", "x\ny"})
		draft := toBlocks(string(original))
		if err != nil || strings.Contains(draft, shortestFence+"\n"+text+shortestFence) != isBlock {
			t.Errorf("%q gives the draft %s, %v", text, draft, err)
		}
		for _, saved := range []string{draft, bom + strings.ReplaceAll(draft, "\n", "\r\n")} {
			if got, bad := parseJSON(saved); string(got) != string(original) {
				t.Errorf("%q comes back as %s (%v), not %s", saved, got, bad, original)
			}
		}
	}
}
