package document

import (
	"bytes"
	"fmt"

	"agentapprovals/gate"
)

// The names of the checks. Clients match on them, so they do not change.
const (
	checkSize         = "size"
	checkUTF8         = "utf8"
	checkCharacters   = "characters"
	checkComplexity   = "complexity"
	checkTitle        = "title"
	checkSection      = "section:"
	checkHTML         = "html"
	checkPlaceholders = "placeholders"
)

// Rules are what the owner asks of a document.
type Rules struct {
	MaxBytes               int
	Sections, Placeholders []string
	// Title asks for exactly one level-1 heading, and HTML allows raw HTML.
	Title, HTML bool
}

// Inspect returns the plain text of the title, not yet escaped, and the result of every check.
// The checks come in a fixed order in which a cause precedes what it kept from being judged.
func (r Rules) Inspect(markdown []byte) (title string, checks gate.Checks) {
	checks = make(gate.Checks, 0, 7+len(r.Sections))
	for _, check := range [...]func([]byte) gate.Check{r.size, encoding} {
		c := check(markdown)
		if checks = append(checks, c); !c.OK {
			return "", r.skipRest(checks)
		}
	}
	src := normalise(markdown)
	// Code is looked for only where it could excuse a placeholder.
	finished := placeholders(src, r.Placeholders)
	doc, complexity := readOutline(src, !finished.OK)
	if !finished.OK && complexity.OK {
		finished = placeholders(doc.prose(), r.Placeholders)
	}
	checks = append(checks, characters(markdown), finished, complexity)
	if !complexity.OK {
		return "", r.skipRest(checks)
	}
	if r.Title {
		var titled gate.Check
		title, titled = doc.title()
		checks = append(checks, titled)
	} else {
		title = doc.name(r.Sections)
	}
	for _, name := range r.Sections {
		checks = append(checks, doc.section(name))
	}
	if !r.HTML {
		checks = append(checks, doc.rawHTML())
	}
	return title, checks
}

func (r Rules) size(markdown []byte) gate.Check {
	if over := len(markdown) - r.MaxBytes; over > 0 {
		return fail(checkSize, 0, fmt.Sprintf(
			"the document has %d bytes and the limit is %d: shorten it by %d or more", len(markdown), r.MaxBytes, over))
	}
	return pass(checkSize, "within the size limit")
}

// skipRest fails each check after the last one given: what was not judged has not passed.
func (r Rules) skipRest(checks gate.Checks) gate.Checks {
	names := []string{checkSize, checkUTF8, checkCharacters, checkPlaceholders, checkComplexity}
	if r.Title {
		names = append(names, checkTitle)
	}
	for _, name := range r.Sections {
		names = append(names, checkSection+name)
	}
	if !r.HTML {
		names = append(names, checkHTML)
	}
	message := fmt.Sprintf("not checked until %q passes", checks[len(checks)-1].Name)
	for _, name := range names[len(checks):] {
		checks = append(checks, fail(name, 0, message))
	}
	return checks
}

// normalise returns the text to judge: no BOM, and LF for each line end that CommonMark knows.
// It never writes to markdown.
func normalise(markdown []byte) []byte {
	src := bytes.TrimPrefix(markdown, []byte("\uFEFF"))
	if bytes.IndexByte(src, '\r') < 0 {
		return src
	}
	src = bytes.ReplaceAll(src, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(src, []byte("\r"), []byte("\n"))
}
