package document

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentapprovals/gate"
	"agentapprovals/gate/escape"
	"agentapprovals/gate/lazy"
)

// maxTitle is how many characters of a title are kept, since every listing repeats it.
const maxTitle = 200

const headingAdvice = "on a line of its own, with a space after the hashes, outside code, quotes and lists"

func (o outline) title() (string, gate.Check) {
	if len(o.titles) == 0 {
		return "", o.missing(checkTitle, "no level-1 title", `"# Your title"`, func(line []byte) bool {
			line = bytes.TrimLeft(line, " \u00A0\t>-*\\")
			return bytes.HasPrefix(line, []byte("#")) && !bytes.HasPrefix(line, []byte("##"))
		})
	}
	first := o.titles[0]
	title := shorten(first.text, maxTitle)
	if len(o.titles) > 1 {
		var extra findings
		for _, h := range o.titles[1:] {
			extra = append(extra, finding{h.at, quote(h.text)})
		}
		problem := fmt.Sprintf("more than one level-1 title, besides that on line %d", lineAt(o.src, first.at))
		return title, extra.failure(checkTitle, o.src, problem, `keep one and start the others with "## "`)
	}
	if !visible(title) {
		return "", fail(checkTitle, lineAt(o.src, first.at), `the title is empty: write it as "# Your title"`)
	}
	return title, pass(checkTitle, "exactly one level-1 title")
}

func visible(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r != ' ' && !escape.Hidden(r) })
}

// name returns what to call a document that need not have a title: its first one, or else its first line that
// tells it from other documents, which the heading of a required section does not.
func (o outline) name(sections []string) string {
	for _, h := range o.titles {
		if visible(h.text) {
			return shorten(h.text, maxTitle)
		}
	}
	for line := range bytes.Lines(o.src[o.body:]) {
		text := squeeze(string(bytes.Trim(line, " \t\n#=-*_`")))
		if visible(text) && !slices.ContainsFunc(sections, func(name string) bool { return isSection(text, sectionKey(name)) }) {
			return shorten(text, maxTitle)
		}
	}
	return "Untitled"
}

// numbering is what may stand before a section's name: a number such as "1.", "2.1", "(a)" or "IV.", or a symbol.
var numbering = lazy.Regexp(`^[^\pL\pN]*(?:(?:\pN{1,2}(?:\.\pN{1,2})*|(?:[A-Za-z]|[IVX]+|[ivx]+)[.)])[^\pL\pN]*)?$`)

// isSection reports whether a heading is the section with the given key, however it is numbered.
func isSection(heading, key string) bool {
	heading = sectionKey(heading)
	at := len(heading)
	for range key {
		_, size := utf8.DecodeLastRuneInString(heading[:at])
		at -= size
	}
	return strings.EqualFold(heading[at:], key) && numbering().MatchString(heading[:at])
}

func (o outline) section(name string) gate.Check {
	want := sectionKey(name)
	for _, h := range o.sections {
		if isSection(h.text, want) || strings.EqualFold(h.text, name) {
			return pass(checkSection+name, "present as a level-2 heading")
		}
	}
	shown := escape.Line(name)
	return o.missing(checkSection+name, `no level-2 heading "`+shown+`"`, `"## `+shown+`"`, func(line []byte) bool {
		return len(line) > len(want) &&
			bytes.EqualFold(bytes.Trim(line, " \u00A0\t\n#>-*_\\:.0123456789"), []byte(want))
	})
}

// sectionKey drops the direction marks that editors put around right-to-left names, and what follows a name
// without changing it: a colon or the like, an emoji, or an anchor such as {#summary}.
func sectionKey(name string) string {
	if at := strings.LastIndex(name, "{#"); at > 0 && strings.HasSuffix(name, "}") {
		name = name[:at]
	}
	name = squeeze(strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, r) {
			return -1
		}
		return r
	}, name))
	return cmp.Or(strings.TrimRightFunc(name, func(r rune) bool {
		return strings.ContainsRune(" :.!?：。\u200D", r) || r > unicode.MaxASCII && unicode.In(r, unicode.So, unicode.Sk, unicode.Variation_Selector)
	}), name)
}

// missing reports an absent heading, and points at the first line that seems meant as it.
func (o outline) missing(name, problem, example string, nearMiss func(line []byte) bool) gate.Check {
	at := o.body
	for line := range bytes.Lines(o.src[at:]) {
		if len(line) > 1 && nearMiss(line) {
			n := lineAt(o.src, at)
			return fail(name, n, fmt.Sprintf("%s: %s on line %d does not count; write %s %s",
				problem, quote(string(restOfLine(o.src, at))), n, example, headingAdvice))
		}
		at += len(line)
	}
	return fail(name, 0, fmt.Sprintf("%s: add %s %s", problem, example, headingAdvice))
}

func (o outline) rawHTML() gate.Check {
	if len(o.html) == 0 {
		return pass(checkHTML, "no raw HTML")
	}
	return o.html.failure(checkHTML, o.src, "raw HTML", `use Markdown instead, put it in backticks, or write "<" as "&lt;"`)
}
