package action_test

import (
	"strings"
	"testing"
)

func TestReadKeepsItsStreamsApartAndExact(t *testing.T) {
	r := newRig(t, "read = [\"a\"]\n[upstream.ops.action.a]\nrun = [\"DIR/a\"]")
	r.script("a", `cat; printf 'a\n\n\tb\r\033[1m\377é'; echo oops >&2; exit 4`)
	got := r.read("a", "{}")
	want(t, "the read", toJSON(got), `{"exitStatus":4,"stdout":"a\n\n\tb\r\u001b[1m`+"\uFFFD"+`é","stderr":"oops\n"}`)
}

func TestLongOutputKeepsItsStartAndItsEnd(t *testing.T) {
	r := newRig(t, "read = [\"read\"]\n[upstream.ops.action.read]\nrun = [\"DIR/a\"]\n[upstream.ops.action.plan]\nrun = [\"DIR/a\"]")
	// JSON makes six bytes of a NUL, which is the worst case for a reply's size.
	r.script("a", `talk() { echo first; head -c 6000000 /dev/zero; printf '\nlast\n'; }; talk; [ -e "$DIR/quiet" ] || talk >&2`)
	read := r.read("read", "{}")
	r.put("quiet", "")
	p := r.run("plan", "{}")
	want(t, "the outcome", outcome(p), "applied exit 0")
	for output, limit := range map[string]int{read.Stdout: 512 << 10, read.Stderr: 32 << 10, r.output(p): 4608 << 10} {
		wantIn(t, strings.ReplaceAll(output, "\x00", ""), "first\n\n[The output is too long to keep", "bytes were left out.]\n\nlast\n")
		want(t, "the size being that of the limit", len(output) > limit && len(output) < limit+200, true)
	}
}
