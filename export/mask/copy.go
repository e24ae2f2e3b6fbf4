package mask

import (
	"bytes"
	"fmt"
	"io"
	"strings"
)

// maxBuffered bounds what Copy holds back. Half of it is more than the longest secret takes in any encoding.
const maxBuffered = 1 << 20

// lineEnds has the carriage return, with which a progress bar ends each of its states.
const lineEnds = "\r\n"

// Copy copies src to dst with the secrets masked, however the reads divide them. It writes whole
// lines, and holds back those that end in the middle of a secret. It drains src even if dst fails.
func (m *Masker) Copy(dst io.Writer, src io.Reader) {
	if held := m.copyFinished(dst, src); len(held) > 0 {
		_, _ = fmt.Fprintln(dst, strings.TrimSuffix(m.String(string(held)), "\n"))
	}
}

// copyFinished is Copy, but returns what it has held back at the end of src.
func (m *Masker) copyFinished(dst io.Writer, src io.Reader) (held []byte) {
	for chunk := make([]byte, 32<<10); ; {
		n, err := src.Read(chunk)
		if held = append(held, chunk[:n]...); err != nil {
			return held
		}
		if bytes.ContainsAny(chunk[:n], lineEnds) || len(held) > maxBuffered {
			masked, used := m.finished(string(held))
			_, _ = io.WriteString(dst, masked)
			held = held[used:]
		}
	}
}

// finished masks the start of text that no later text can change, and says how many bytes that was.
func (m *Masker) finished(text string) (masked string, used int) {
	found, _ := m.find(text)
	lines := text[:strings.LastIndexAny(text, lineEnds)+1]
	_, unfinished := m.find(lines)
	used = strings.LastIndexAny(lines[:unfinished], lineEnds) + 1
	full := len(text) > maxBuffered
	if full {
		used = max(used, runeStart(text, len(text)-maxBuffered/2))
	}
	for len(found) > 0 && found[len(found)-1].start >= used {
		found = found[:len(found)-1]
	}
	// The cut must not divide a secret.
	if last := len(found) - 1; last >= 0 && found[last].end > used {
		if full {
			used = found[last].end
		} else {
			used, found = found[last].start, found[:last]
		}
	}
	return replace(text[:used], found), used
}
