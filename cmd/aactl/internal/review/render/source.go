package render

import (
	"fmt"
	"strconv"
	"strings"
)

// source is a text without its byte order mark and line-end style, which are stated once instead of on every line.
type source struct {
	// body is empty or ends in a newline.
	body                           string
	bom, crlf, mixed, unterminated bool
}

func newSource(payload string) (src source) {
	src.body, src.bom = strings.CutPrefix(payload, "\uFEFF")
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

// traits lists how the text differs from a plain one with LF line ends.
func (src source) traits() (all []string) {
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
			color = markdown.color(line)
		}
		rows = append(rows, s.line(" ", n, digits, line, color)...)
	}
	return rows
}

// line returns one line of source behind its sign and number. Further rows repeat only the sign.
func (s Style) line(sign string, n, digits int, text string, color sgr) []string {
	if sign != " " {
		sign = s.paint(color, sign)
	}
	first := sign + s.paint(faint, fmt.Sprintf(" %*d %s", digits, n, bar))
	rest := sign + s.paint(faint, strings.Repeat(" ", digits+2)+bar)
	return s.wrap(first, rest, digits+5, strings.TrimSuffix(text, "\n"), color)
}

func (src source) format() string {
	if traits := src.traits(); len(traits) > 0 {
		return strings.Join(traits, ", ")
	}
	return "LF line ends"
}
