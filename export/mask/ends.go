package mask

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

const (
	// margin is how much text beyond a cut is searched, for a secret that the cut would divide.
	margin = 128 << 10
	// shortLine is the most that a cut gives up in order to fall between two lines.
	shortLine = 1 << 10
)

// CopyEnds is Copy for output that may be endless. It keeps the first head and the last tail bytes,
// says what it has left out between them, and spends no time on masking that. It adds no final line break.
func (m *Masker) CopyEnds(dst io.Writer, src io.Reader, head, tail int) {
	end := &lastBytes{keep: tail + margin}
	held := string(m.copyFinished(dst, io.TeeReader(io.LimitReader(src, int64(head)), end)))
	next, _ := io.CopyN(end, src, int64(tail)+1)
	text := held + string(end.buffer[len(end.buffer)-int(next):])
	if next <= int64(tail) {
		_, _ = io.WriteString(dst, m.String(text))
		return
	}

	cut := runeStart(text, len(held))
	if line := strings.LastIndexByte(held, '\n') + 1; cut-line < shortLine {
		cut = line
	}
	if start := m.part(text, 0, cut); start != "" {
		_, _ = fmt.Fprintln(dst, strings.TrimSuffix(start, "\n"))
	}
	_, _ = fmt.Fprintln(dst, "[The output is too long to keep, so only its end follows.]")
	rest, _ := io.Copy(end, src)
	skipped := int64(len(text)-cut) + rest

	text = string(end.buffer[max(0, len(end.buffer)-end.keep):])
	cut = runeStart(text, len(text)-tail)
	if line := strings.IndexByte(text[cut:len(text)-1], '\n'); line >= 0 && line < shortLine {
		cut += line + 1
	}
	_, _ = fmt.Fprintf(dst, "[%d bytes were left out.]\n%s", skipped-int64(len(text)-cut), m.part(text, cut, len(text)))
}

// part masks text[from:to], also where a secret lies only partly in it.
func (m *Masker) part(text string, from, to int) string {
	found, unfinished := m.find(text)
	if unfinished < to && to < len(text) {
		found = merge(found, span{unfinished, len(text)})
	}
	var inside []span
	for _, s := range found {
		if s.end > from && s.start < to {
			inside = append(inside, span{max(s.start, from) - from, min(s.end, to) - from})
		}
	}
	return replace(text[from:to], inside)
}

// runeStart moves i back to the start of the character that it is in.
func runeStart(text string, i int) int {
	for back := 1; back < utf8.UTFMax && i > 0 && !utf8.RuneStart(text[i]); back++ {
		i--
	}
	return i
}

// lastBytes holds at least the last keep bytes that were written to it.
type lastBytes struct {
	buffer []byte
	keep   int
}

func (l *lastBytes) Write(p []byte) (int, error) {
	if l.buffer = append(l.buffer, p...); len(l.buffer) > 2*l.keep {
		l.buffer = append(l.buffer[:0], l.buffer[len(l.buffer)-l.keep:]...)
	}
	return len(p), nil
}
