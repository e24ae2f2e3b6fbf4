package document

import (
	"slices"
	"strings"
	"testing"

	"agentapprovals/gate"
)

var testRules = Rules{
	MaxBytes:     64 << 10,
	Sections:     []string{"Summary", "Details", "Verification"},
	Placeholders: []string{"TODO", "FIXME", "TBD", "???", "[insert name]"},
	Title:        true,
}

// cleanDoc has ten lines, the last of them blank.
const cleanDoc = "# Plan\n\n## Summary\nShort.\n\n## Details\nLong.\n## Verification\nRun it.\n\n"

var checkNames = []string{
	"size", "utf8", "characters", "placeholders", "complexity", "title",
	"section:Summary", "section:Details", "section:Verification", "html",
}

func swapped(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanDoc) }

func crlf(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }

func failures(checks gate.Checks) gate.Checks {
	return slices.DeleteFunc(slices.Clone(checks), func(c gate.Check) bool { return c.OK })
}

func TestPassesLikeTheCleanFile(t *testing.T) {
	_, want := testRules.Inspect([]byte(cleanDoc))
	if !want.OK() {
		t.Fatal(want)
	}
	for name, doc := range map[string]string{
		"front matter":            "---\ntitle: x\ntags:\n- a\n  - b\nlist: [\n  1\n]\n---\n" + cleanDoc,
		"front matter, spaces":    "---  \na: b\n--- \t\n" + cleanDoc,
		"front matter, dots":      "---\na: b\n...\n" + cleanDoc,
		"front matter comment":    "---\n# one\n\na: b\n# two\n---\n" + cleanDoc,
		"only a comment":          "---\n# one\n---\n" + cleanDoc,
		"empty front matter":      "---\n---\n" + cleanDoc,
		"front matter, email":     "---\nby: Jo <jo@example.org>\n---\n" + cleanDoc,
		"thematic break":          "---\n" + cleanDoc,
		"two thematic breaks":     "---\n" + cleanDoc + "---\n",
		"title between breaks":    swapped("# Plan\n", "---\n# Plan\n---\n"),
		"title and a field":       swapped("# Plan\n", "---\n# Plan\n\nBy: me\n\n---\n"),
		"setext":                  swapped("# Plan", "Plan\n===", "## Summary", "Summary\n---"),
		"closing hashes":          swapped("# Plan", "# Plan #", "## Summary", "## Summary ####"),
		"emphasis":                swapped("Plan", "*Plan*", "Summary", "**Sum**mary", "Details", "_Details_"),
		"code, link, entity":      swapped("Plan", "`Plan`", "Summary", "[Summary](#s)", "Details", "&#68;etails"),
		"letter case":             swapped("Summary", "SUMMARY"),
		"spaces and marks":        swapped("## Summary", "  ##   \u00A0Summary\u00A0 \t", "Details", "\u200EDetails"),
		"colons":                  swapped("Summary", "Summary:", "Details", "**Details :**", "Verification", "Verification："),
		"numbers":                 swapped("Summary", "1. Summary", "Details", "2.1 Details.", "Verification", "3) Verification:"),
		"other numbers":           swapped("Summary", "(a) Summary", "Details", "II. Details", "Verification", "3 – Verification"),
		"emoji and anchors":       swapped("Summary", "📝 Summary", "Details", "Details ⚠\uFE0F", "Verification", "Verification {#check}"),
		"placeholders in code":    swapped("Short.", "Call `context.TODO()`, and ``grep\nTBD``.", "Long.", "```go\n// FIXME: x\n```\n\n    TODO\n\n> - `TODO`"),
		"code after front matter": "---\na: b\n---\n" + cleanDoc + "### `TODO`",
		"no last newline":         strings.TrimSuffix(cleanDoc, "\nRun it.\n\n"),
		"code span":               cleanDoc + "`<b>` and ``a ` <i>\nb``",
		"code blocks":             cleanDoc + "```html\n# no\n<div>\n```\n\n    <div>\n    # no\n",
		"autolinks":               cleanDoc + "<https://example.org/a> <jo@example.org> [a](<b c>)\n\n[d]: <e>",
		"not tags":                cleanDoc + `a < b, 1<2, \<b>, &lt;b&gt;, <3`,
		"emoji":                   cleanDoc + "👩\u200D💻 ❤\uFE0F 🏴\U000E0067\U000E007F",
		"right to left":           cleanDoc + "שלום\u200F (a)\u200E مرحبا\u061C می\u200Cخواهم",
		"longer words":            cleanDoc + "TODOs MASTODON TODO_LIST MY__TODO todo éTODO TODO\u0301 TBD2",
		"quoted titles":           cleanDoc + "> # Theirs\n\n- # Item",
		"deepest nesting":         cleanDoc + strings.Repeat("> - ", maxDepth/2) + "a",
		"exactly the limit":       cleanDoc + strings.Repeat("a", 100),
	} {
		for _, variant := range []string{doc, crlf(doc), "\uFEFF" + doc, "\uFEFF" + crlf(doc)} {
			rules := testRules
			rules.MaxBytes = len(variant)
			if title, got := rules.Inspect([]byte(variant)); title != "Plan" || !slices.Equal(got, want) {
				t.Errorf("%s: %q has title %q and fails %v", name, variant, title, failures(got))
			}
		}
	}
}

func TestFailsOneCheck(t *testing.T) {
	for _, c := range []struct {
		doc, check string
		line       int
		says       string
	}{
		{swapped("# Plan", ""), "title", 0, `add "# Your title"`},
		{swapped("# Plan", "#Plan"), "title", 1, `"#Plan" on line 1`},
		{swapped("# Plan", "> # Plan"), "title", 1, "outside code, quotes"},
		{swapped("# Plan", "#"), "title", 1, "empty"},
		{swapped("# Plan", "# \u200B"), "title", 1, "empty"},
		{swapped("# Plan", "---\n# note\na: b\n---"), "title", 0, "no level-1"},
		{cleanDoc + "# Two\n\nThree\n===", "title", 11, `"Three" on line 13`},
		{swapped("## Summary", ""), "section:Summary", 0, `add "## Summary"`},
		{swapped("## Summary", "### Summary"), "section:Summary", 3, `"### Summary" on line 3`},
		{swapped("## Summary", "##Summary"), "section:Summary", 3, "a space"},
		{swapped("## Summary", "**Summary:**"), "section:Summary", 3, "does not count"},
		{swapped("## Summary", "- ## Summary"), "section:Summary", 3, "lists"},
		{swapped("## Summary", "```\n## Summary\n```"), "section:Summary", 4, "outside code"},
		{cleanDoc + "TBD\n_TODO_", "placeholders", 11, `"TBD" on line 11, "TODO" on line 12`},
		{cleanDoc + "```\nTODO\n```\n`TBD` FIXME `a`", "placeholders", 14, `text: "FIXME" on line 14;`},
		{cleanDoc + "a ` TODO\n\n`", "placeholders", 11, "backticks"},
		{cleanDoc + "- a\n\n    TODO", "placeholders", 13, "TODO"},
		{swapped("## Summary", "## No summary"), "section:Summary", 0, `add "## Summary"`},
		{swapped("## Summary", "## 2025 summary"), "section:Summary", 3, "does not count"},
		{swapped("## Summary", "## Summary of costs"), "section:Summary", 0, `add "## Summary"`},
		{cleanDoc + "why???not", "placeholders", 11, "???"},
		{cleanDoc + "Dear[insert name]s", "placeholders", 11, "[insert name]"},
		{cleanDoc + "这是TODO项", "placeholders", 11, "TODO"},
		{cleanDoc + strings.Repeat("TODO\n", 99), "placeholders", 11, "line 30, and more"},
		{"---\na: TODO\n---\n" + cleanDoc, "placeholders", 2, "TODO"},
		{cleanDoc + "a\nb <i>c\n\n<div>", "html", 12, `"<i>" on line 12, "<div>" on line 14`},
		{cleanDoc + "<!-- hidden -->", "html", 11, "<!--"},
		{cleanDoc + "> - [a <img\n>   src=x>](b)", "html", 11, "<img"},
		{cleanDoc + "a <b c='\u200B'>", "html", 11, "<U+200B>"},
		{cleanDoc + "a\\  \n`b`\\\\<i>", "html", 12, "<i>"},
		{swapped("Plan", "Plan <br>"), "html", 1, "<br>"},
		{"---\na: b\n---\n" + cleanDoc + "<p>", "html", 14, `HTML: "<p>" on line 14;`},
		{"---\na: <script>x</script>\n---\n" + cleanDoc, "html", 2, "<script>"},
		{"---\na: |\n  ```\n---\n" + cleanDoc + "```\n<script>\n```", "html", 16, "<script>"},
		{cleanDoc + "a\rb", "characters", 11, "lone carriage return"},
		{cleanDoc + "\x1B[2J\x00\n\u0085\x7F", "characters", 11, "U+007F on line 12"},
		{cleanDoc + "a\u202Eb", "characters", 11, "bidi control U+202E"},
		{cleanDoc + "`\u2067`", "characters", 11, "U+2067"},
	} {
		for _, variant := range []string{c.doc, "\uFEFF" + crlf(c.doc)} {
			_, checks := testRules.Inspect([]byte(variant))
			got := failures(checks)
			if len(got) != 1 || got[0].Name != c.check || got[0].Line != c.line || !strings.Contains(got[0].Message, c.says) {
				t.Errorf("%q:\n got %v\nwant %s on line %d, saying %s", variant, got, c.check, c.line, c.says)
			}
		}
	}
}

func TestWhatIsNotJudgedDoesNotPass(t *testing.T) {
	for _, c := range []struct {
		doc, check string
		line       int
		says       string
	}{
		{strings.Repeat("a", testRules.MaxBytes+1), "size", 0, "by 1 or more"},
		{cleanDoc + "caf\xE9\n\xED\xA0\x80", "utf8", 11, "0xED on line 12"},
		{"\xFF\xFE#\x00 \x00", "utf8", 1, "UTF-16"},
		{"#\x00 \x00a\x00", "utf8", 1, "UTF-16"},
		{"\x00#\x00 \x00a", "utf8", 1, "UTF-16"},
		{cleanDoc + strings.Repeat(">", maxDepth+1), "complexity", 11, "32 deep"},
		{"---\na: b\n---\n" + strings.Repeat("- ", maxDepth+1) + "a", "complexity", 4, "32 deep"},
		{cleanDoc + strings.Repeat("[", 60000) + "<", "complexity", 11, "too much markup"},
	} {
		_, checks := testRules.Inspect([]byte(c.doc))
		at := slices.Index(checkNames, c.check)
		if got := checks[at]; got.Line != c.line || !strings.Contains(got.Message, c.says) {
			t.Errorf("%.40q: got %v, want line %d, saying %s", c.doc, got, c.line, c.says)
		}
		for i, got := range checks {
			if got.Name != checkNames[i] || got.OK != (i < at) {
				t.Errorf("%.40q: check %d is %v", c.doc, i, got)
			}
		}
	}
}

func TestTitleAndHTMLCanBeLeftFree(t *testing.T) {
	rules := Rules{MaxBytes: 100, Sections: []string{"Summary"}, HTML: true}
	for doc, want := range map[string]string{
		"#\n# One\n# Two\n## Summary\n<details>": "One",
		"## 1. Summary\n\nMove the backup.":      "Move the backup.",
		"---\na: b\n---\n## Notes\n## Summary":   "Notes",
		"Summary\n---":                           "Untitled",
	} {
		if title, checks := rules.Inspect([]byte(doc)); title != want || !checks.OK() {
			t.Errorf("%q has title %q and fails %v", doc, title, failures(checks))
		}
	}
	_, passed := rules.Inspect([]byte("## Summary"))
	if _, skipped := rules.Inspect(make([]byte, 101)); len(skipped) != len(passed) {
		t.Errorf("a long document gets the checks %v", skipped)
	}
}

func TestTitleIsPlainText(t *testing.T) {
	for doc, want := range map[string]string{
		"":                                "",
		"# A *b* `c` [d](e) ![f](g) <h:i": "A b c d f <h:i",
		`# a\*b &amp; c\d snake_case`:     `a*b & c\d snake_case`,
		"# <https://example.org>":         "https://example.org",
		"two\nlines\n===":                 "two lines",
		"# a\u200Bb":                      "a\u200Bb",
		"# " + strings.Repeat("é", 300):   strings.Repeat("é", maxTitle) + "…",
	} {
		if got, _ := testRules.Inspect([]byte(doc)); got != want {
			t.Errorf("%q has title %q, want %q", doc, got, want)
		}
	}
}
