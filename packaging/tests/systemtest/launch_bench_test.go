//go:build system

package systemtest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"agentapprovals/daemon/tests/daemontest"
)

// largeHistory is input for git fast-import: 5,000 commits that each rewrite one of 1,000 files
// with 10 kB that does not compress.
func largeHistory() []byte {
	var stream bytes.Buffer
	random, content := rand.NewChaCha8([32]byte{}), make([]byte, 10_000)
	for i := range 5000 {
		_, _ = random.Read(content) // It never fails.
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter A <a@example.org> %d +0000\ndata 1\nx\nM 644 inline d%d/f%d\ndata %d\n%s\n",
			1_700_000_000+i, i%40, i%1000, len(content), content)
	}
	return stream.Bytes()
}

// BenchmarkLaunch times whole commands inside the machine, in turns.
func BenchmarkLaunch(b *testing.B) {
	m := Boot(b)
	m.Write(b, "/srv/history", 0o644, largeHistory())
	out := m.Must(b, Owner, `sudo aactl setup >/dev/null; git config --global user.name A; git config --global user.email a@example.org
		git init -q -b main large; cd large; git fast-import --quiet </srv/history; git gc -q; git reset -q --hard
		timed() { sleep 0.1; local begun=${EPOCHREALTIME/./}; "${@:2}" 2>/dev/null; echo $1 $((${EPOCHREALTIME/./} - begun)); }
		for _ in {1..7}; do
			timed first aactl run --share . -- true
			timed clone git clone -q --no-local . ../copy
			timed linked git clone -q . ../linked
			sleep 1; aactl run --share . -- git status -s; git status -s
			for _ in {1..5}; do timed later aactl run --share . -- true; timed plain aactl run -- true; done
			echo x >>d0/f0; git commit -qam x; timed newer aactl run --share . -- true
			rm -rf ../copy ../linked; aactl clone remove . >/dev/null
		done`)
	times := map[string][]float64{}
	for line := range strings.Lines(out) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		microseconds, err := strconv.ParseFloat(text, 64)
		daemontest.Must(b, err)
		times[name] = append(times[name], microseconds/1000)
	}
	median := func(name string) float64 { return slices.Sorted(slices.Values(times[name]))[len(times[name])/2] }
	for _, row := range []struct{ what, name, floor, target string }{
		{"First launch / git clone --no-local", "first", "clone", "2"},
		{"First launch / git clone with hard links", "first", "linked", "2"},
		{"Later launch / aactl run -- true", "later", "plain", "3"},
		{"The same, with a new commit to bring in", "newer", "plain", "3"},
	} {
		got, floor := median(row.name), median(row.floor)
		fmt.Printf("| %-44s | %7.1f ms against %7.1f ms | %5.2fx | target %sx\n", row.what, got, floor, got/floor, row.target)
	}
}
