package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"agentapprovals/gate/escape"
)

// source is a payload with the habits of its editor taken out, to be stated once instead.
type source struct {
	// body is empty or ends in a newline.
	body                           string
	bom, crlf, mixed, unterminated bool
	hidden                         int
}

func newSource(payload string) (src source) {
	src.body, src.bom = strings.CutPrefix(payload, "\uFEFF")
	src.hidden = escape.Count(src.body)
	if n := strings.Count(src.body, "\r\n"); n > 0 {
		src.crlf = n == strings.Count(src.body, "\n")
		src.mixed = !src.crlf
	}
	if src.crlf {
		src.body = strings.ReplaceAll(src.body, "\r\n", "\n")
	}
	if src.unterminated = src.body != "" && !strings.HasSuffix(src.body, "\n"); src.unterminated {
		src.body += "\n"
	}
	return src
}

func (src source) lines() int { return strings.Count(src.body, "\n") }

func (src source) habits() (all []string) {
	if src.bom {
		all = append(all, "starts with a byte order mark")
	}
	if src.crlf {
		all = append(all, "CRLF line ends")
	}
	if src.mixed {
		all = append(all, "mixed line ends")
	}
	if src.unterminated {
		all = append(all, "no newline at the end")
	}
	return all
}

func (s Style) numbered(src source) []string {
	rows, digits, n := make([]string, 0, src.lines()), len(strconv.Itoa(src.lines())), 0
	var markdown highlighter
	for line := range strings.Lines(src.body) {
		n++
		color := plain
		if !s.exact { // A value is not Markdown.
			color = markdown.ink(line)
		}
		rows = append(rows, s.line(" ", n, digits, line, color)...)
	}
	return rows
}

// line returns one line of source behind its sign and number. Further rows repeat only the sign.
func (s Style) line(sign string, n, digits int, text string, color ink) []string {
	if sign != " " {
		sign = s.paint(color, sign)
	}
	first := sign + s.paint(faint, fmt.Sprintf(" %*d %s", digits, n, bar))
	rest := sign + s.paint(faint, strings.Repeat(" ", digits+2)+bar)
	return s.wrap(first, rest, digits+5, strings.TrimSuffix(text, "\n"), color)
}

// Diff returns what changed between two payloads. Removed lines have their old numbers.
func (s Style) Diff(before, after string) []string {
	old, next := newSource(before), newSource(after)
	rows := s.formats(old, next)
	diff, err := udiff.ToUnifiedDiff("", "", old.body, udiff.Lines(old.body, next.body), udiff.DefaultContextLines)
	if err != nil {
		return append(rows, s.Hang("cannot compare: ", err.Error())...)
	}
	digits := len(strconv.Itoa(max(old.lines(), next.lines())))
	for i, hunk := range diff.Hunks {
		if i > 0 {
			rows = append(rows, s.paint(faint, "  ..."))
		}
		from, to := hunk.FromLine, hunk.ToLine
		for _, l := range hunk.Lines {
			switch l.Kind {
			case udiff.Delete:
				rows = append(rows, s.line("-", from, digits, l.Content, red)...)
				from++
			case udiff.Insert:
				rows = append(rows, s.line("+", to, digits, l.Content, green)...)
				to++
			case udiff.Equal:
				rows = append(rows, s.line(" ", to, digits, l.Content, plain)...)
				from, to = from+1, to+1
			}
		}
	}
	return rows
}

func (s Style) formats(old, next source) []string {
	if slices.Equal(old.habits(), next.habits()) {
		return nil
	}
	return append(s.hang("- Format: ", red, old.format(), red), s.hang("+ Format: ", green, next.format(), green)...)
}

func (src source) format() string {
	if habits := src.habits(); len(habits) > 0 {
		return strings.Join(habits, ", ")
	}
	return "LF line ends"
}
