// Package render lays proposals out as lines of text. It does no I/O, so that the commands and a
// full-screen view show the same thing.
//
// Text that we did not write is escaped, and always has something of ours to its left. Where there
// is a width it is wrapped here rather than by the terminal, so no padding can bring it to column 0.
package render

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"

	"agentapprovals/gate/escape"
)

// Style is what an output can show. The zero Style suits a pipe: no wrapping and no colour.
type Style struct {
	Width int
	Color bool

	// exact marks a space at the end of a line, for text that is a value rather than prose.
	exact bool
}

// sgr is a colour or a weight, as a parameter of the terminal's Select Graphic Rendition code.
type sgr string

const (
	plain     sgr = ""
	bold      sgr = "1"
	faint     sgr = "2"
	red       sgr = "31"
	green     sgr = "32"
	yellow    sgr = "33"
	magenta   sgr = "35"
	heading   sgr = "1;36"
	reverse   sgr = "7"
	underline sgr = "4"
)

const (
	bar = "│ "
	// tabSign stands for a tab. Where a text holds the sign itself, that is marked.
	tabSign = "⇥"
	// minRoom is the least width that is worth wrapping into beside a heading.
	minRoom = 20
)

func (s Style) paint(color sgr, text string) string {
	if !s.Color || color == plain || text == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

// Hang returns untrusted text after head, which is ours, and its further rows behind a gutter.
func (s Style) Hang(head, text string) []string { return s.hang(head, plain, text, plain) }

func (s Style) hang(head string, headColor sgr, text string, color sgr) []string {
	indent := utf8.RuneCountInString(head)
	if s.Width > 0 && s.Width-indent < minRoom && indent+columns(escape.Line(text)) > s.Width {
		gutter := s.paint(faint, "  "+bar)
		return append([]string{s.paint(headColor, strings.TrimRight(head, " "))}, s.wrap(gutter, gutter, 4, text, color)...)
	}
	gutter := s.paint(faint, strings.Repeat(" ", max(indent-2, 0))+bar)
	return s.wrap(s.paint(headColor, head), gutter, max(indent, 2), text, color)
}

// wrap escapes text and breaks it into rows, dropping nothing. first and rest are indent columns wide.
func (s Style) wrap(first, rest string, indent int, text string, color sgr) []string {
	if printable(text) && (s.Width == 0 || indent+len(text) <= s.Width) && (!s.exact || !strings.HasSuffix(text, " ")) {
		return []string{first + s.paint(color, text)}
	}
	end := ""
	if s.exact && strings.HasSuffix(text, " ") {
		text, end = text[:len(text)-1], "<U+0020>"
	}
	if s.Width == 0 {
		var line strings.Builder
		for c := range cells(text) {
			line.WriteString(s.paint(cmp.Or(c.sgr, color), c.text))
		}
		return []string{first + line.String() + s.paint(reverse, end)}
	}
	// Only one row is held as cells, since a line may be megabytes long.
	var rows []string
	var row []cell
	used, room, gutter := 0, s.Width-indent, first
	add := func(c cell) {
		row, used = append(row, c), used+columns(c.text)
		for used > room && len(row) > 1 {
			n := fit(row, room)
			rows, gutter = append(rows, gutter+s.join(row[:n], color)), rest
			row, used = slices.Delete(row, 0, n), 0
			for _, c := range row {
				used += columns(c.text)
			}
		}
	}
	for c := range cells(text) {
		add(c)
	}
	if end != "" {
		add(cell{end, reverse})
	}
	return append(rows, gutter+s.join(row, color))
}

// printable reports whether text is ASCII that needs no marks, as nearly every line of a large diff is.
func printable(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return !strings.Contains(text, "<") || escape.Line(text) == text
}

// cell is a character or a mark: what is never split between rows.
type cell struct {
	text string
	// sgr is plain for a character that stands for itself.
	sgr sgr
}

func cells(text string) iter.Seq[cell] {
	return func(yield func(cell) bool) {
		// NUL is always escaped, so it is free to set the marks apart.
		isMark := true
		for part := range strings.SplitSeq(escape.Mark(text, func(mark string) string { return "\x00" + mark + "\x00" }), "\x00") {
			if isMark = !isMark; isMark {
				c := cell{part, reverse}
				if part == "<U+0009>" {
					c = cell{tabSign + "   ", faint}
				}
				if !yield(c) {
					return
				}
				continue
			}
			for character := range strings.SplitSeq(part, "") {
				c := cell{character, plain}
				if character == tabSign {
					c = cell{"<U+21E5>", reverse}
				}
				if !yield(c) {
					return
				}
			}
		}
	}
}

// fit returns how many cells go on a row: at least one, and up to a space if there is one late enough.
func fit(all []cell, room int) int {
	afterSpace := 0
	for i, c := range all {
		if room -= columns(c.text); room < 0 {
			if afterSpace > i/2 {
				return afterSpace
			}
			return max(i, 1)
		}
		if c.text == " " {
			afterSpace = i + 1
		}
	}
	return len(all)
}

// columns errs on the wide side, since terminals disagree about symbols and combining characters.
func columns(text string) int {
	n := 0
	for _, r := range text {
		switch {
		case r < utf8.RuneSelf:
			n++
		case unicode.IsSymbol(r):
			n += 2
		default:
			n += max(displaywidth.Rune(r), 1)
		}
	}
	return n
}

func (s Style) join(row []cell, color sgr) string {
	var out, run strings.Builder
	for _, c := range row {
		if c.sgr == plain {
			run.WriteString(c.text)
			continue
		}
		out.WriteString(s.paint(color, run.String()) + s.paint(c.sgr, c.text))
		run.Reset()
	}
	return out.String() + s.paint(color, run.String())
}
