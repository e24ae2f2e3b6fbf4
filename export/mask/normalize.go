package mask

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// source is the range of the original text that one byte of the normal form came from.
type source struct{ start, end int32 }

func (s source) length() int32 { return s.end - s.start }

// ignored are the bytes that escaping, wrapping and indenting add to a secret. A plus is a space in a URL's query.
const ignored = "\\ +\n\r\t\b\f"

// normalize returns a form of text that is the same however often the text was JSON-escaped,
// percent-encoded, wrapped or indented. Secrets are looked for in their own normal form.
func normalize(text string) (string, []source) {
	if !strings.ContainsAny(text, "%"+ignored) {
		return text, nil
	}
	u := unescaper{make([]byte, 0, len(text)), make([]source, 0, len(text))}
	for i := range len(text) {
		u.text, u.sources = append(u.text, text[i]), append(u.sources, source{int32(i), int32(i + 1)})
		for u.reduce() {
		}
	}
	kept, escaped := 0, false
	for i, c := range u.text {
		if strings.IndexByte(ignored, c) < 0 && (!escaped || strings.IndexByte("nrtbf", c) < 0) {
			u.text[kept], u.sources[kept] = c, u.sources[i]
			kept++
		}
		escaped = c == '\\'
	}
	return string(u.text[:kept]), u.sources[:kept]
}

// unescaper decodes an escape as soon as its last byte is appended. What it decodes can complete an
// outer escape, so any depth of nesting takes one pass.
type unescaper struct {
	text    []byte
	sources []source
}

// reduce decodes the escape at the end of the text, and reports whether there was one.
func (u *unescaper) reduce() bool {
	end := len(u.text)
	if value, start := u.escapeAt(end, "%", 2); start >= 0 {
		u.replace(start, []byte{byte(value)})
		return true
	}
	r, start := u.escapeAt(end, `\u`, 4)
	if start >= 0 && utf16.IsSurrogate(r) {
		var high rune
		high, start = u.escapeAt(start, `\u`, 4)
		if r = utf16.DecodeRune(high, r); r == utf8.RuneError {
			return false
		}
	}
	if start >= 0 {
		u.replace(start, utf8.AppendRune(nil, r))
	}
	return start >= 0
}

// escapeAt returns the value and start of the escape that ends at end. start is -1 if there is none.
func (u *unescaper) escapeAt(end int, prefix string, digits int) (value rune, start int) {
	start = end - digits - len(prefix)
	if start < 0 || u.text[start] != prefix[0] || string(u.text[start:end-digits]) != prefix {
		return 0, -1
	}
	for _, c := range u.text[end-digits : end] {
		switch lower := c | 0x20; {
		case '0' <= c && c <= '9':
			value = value<<4 | rune(c-'0')
		case 'a' <= lower && lower <= 'f':
			value = value<<4 | rune(lower-'a'+10)
		default:
			return 0, -1
		}
	}
	// Each level of JSON doubles the backslash. One that was written differently belongs to an outer escape.
	for prefix[0] == '\\' && start > 0 && u.text[start-1] == '\\' && u.sources[start-1].length() == u.sources[start].length() {
		start--
	}
	return value, start
}

func (u *unescaper) replace(start int, decoded []byte) {
	from := source{u.sources[start].start, u.sources[len(u.sources)-1].end}
	u.text, u.sources = append(u.text[:start], decoded...), u.sources[:start]
	for range decoded {
		u.sources = append(u.sources, from)
	}
}
