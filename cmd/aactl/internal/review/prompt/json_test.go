package prompt

import (
	"strings"
	"testing"
)

// sample has a block, so that a line after it is not the line of the JSON that is sent.
const sample = `{
  "sql": """
select 1
from "t"
""",
  "budget": 72,
  "tags": ["a", 1],
  "name": "Brand"
}
`

func TestASlipIsNamedWithItsLine(t *testing.T) {
	for _, c := range []struct {
		from, to string
		line     int
		says     string
	}{
		{"72,", "72,5,", 6, "72,5 has a comma"},
		{"72,", "1,250.50,", 6, "1,250.50 has a comma"},
		{"72,", "1.250,50,", 6, "1.250,50 has a comma"},
		{`"Brand"`, "72,5", 8, "72,5 has a comma"},
		{"72", "$72", 6, "$72 is not a JSON number"},
		{"72", "72 €", 6, "72 € is not a JSON number"},
		{"72", "1 250", 6, "1 250 is not a JSON number"},
		{"72", "1'250", 6, "1'250 is not a JSON number"},
		{"72", "072", 6, "072 is not a JSON number"},
		{"72", ".5", 6, ".5 is not a JSON number"},
		{"72", "72.", 6, "72. is not a JSON number"},
		{"72", "1/2/2026", 6, "1/2/2026 is not a JSON number"},
		{"72", "True", 6, "True needs double quotes"},
		{"72", "none", 6, "none needs double quotes"},
		{"72", "", 6, "a value is missing"},
		{"72,", "72", 6, "a comma is missing"},
		{"72,", "72,,", 6, "a comma too many"},
		{"72,", "72;", 6, "semicolon"},
		{"72,", "72, // more", 6, "no comments"},
		{"72,", "72 /* more */,", 6, "no comments"},
		{"{\n", "# mine\n{\n", 1, "no comments"},
		{"}\n", "}\n// done", 10, "no comments"},
		{" 72", "\u00A072", 6, "invisible character, U+00A0"},
		{`"budget":`, `"budget"`, 6, "a colon is missing"},
		{`"budget":`, `"budget" =`, 6, "a colon is missing"},
		{`"budget"`, `budget`, 6, "budget needs double quotes"},
		{`"name"`, `"budget"`, 8, `"budget" is given twice`},
		{`"a", 1`, `"a" "b"`, 7, "a comma is missing"},
		{`1]`, `1,]`, 7, "comma after the last item"},
		{`1]`, `1}`, 7, "does not match"},
		{`"Brand"`, `"Brand",`, 8, "comma after the last item"},
		{`"Brand"`, `“Brand”`, 8, "curly quote"},
		{`"Brand"`, `"Brand”`, 8, "curly quote"},
		{`"Brand"`, `'Brand'`, 8, "double quotes"},
		{`"Brand"`, `"Brand`, 8, "no closing quote"},
		{`"Brand"`, `"The "best" one"`, 8, `is written \"`},
		{`"Brand"`, `"C:\dir"`, 8, `is written \\`},
		{`"Brand"`, "\"a\tb\"", 8, `\u0009`},
		{`"Brand"`, "\"caf\xE9\"", 8, "not UTF-8"},
		{`"Brand"`, `"""Brand"""`, 8, "starts on the line after"},
		{`""",`, `"""`, 5, "a comma is missing"},
		{`""",`, `,`, 2, `no """ at its end`},
		{"}\n", "", 8, "closing }"},
		{"}\n", "}\n}", 10, "more text after"},
		{sample, "```json\n" + sample + "```", 1, "Markdown fence"},
		{sample, " \n", 1, "empty"},
	} {
		file := strings.Replace(sample, c.from, c.to, 1)
		for _, saved := range []string{file, bom + strings.ReplaceAll(file, "\n", "\r\n")} {
			if _, got := parseJSON(saved); got == nil || got.line != c.line || !strings.Contains(got.cause, c.says) {
				t.Errorf("%q for %q: got %+v, want line %d and %q", c.to, c.from, got, c.line, c.says)
			}
		}
	}
	if _, got := parseJSON("\xFF\xFE{\x00}\x00"); got == nil || !strings.Contains(got.cause, "UTF-16") {
		t.Errorf("UTF-16 gives %+v", got)
	}
}

func TestEveryDamagedEditGetsALineOfItsFile(t *testing.T) {
	for at := range len(sample) {
		for _, file := range []string{sample[:at], sample[at:], sample[:at] + sample[at+1:], sample[:at] + `"` + sample[at:], sample[:at] + "," + sample[at:]} {
			_, bad := parseJSON(file)
			if bad != nil && (bad.line > 1+strings.Count(file, "\n") || strings.Contains(bad.cause, "invalid character")) {
				t.Errorf("%q gives %+v", file, bad)
			}
		}
	}
}
