package review_test

import (
	"fmt"
	"strings"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/review"
)

// describe has the counts of commits, and each file with its changed lines, which have their numbers where those are exact.
func describe(s review.Since) string {
	text := fmt.Sprintf("%d=%d-%d+", len(s.Kept), len(s.Dropped), len(s.New))
	for _, f := range s.Ranges[0].Files {
		text += fmt.Sprintf(" %s:%.3s>%s:%.3s", f.Old.Path, f.Old.Mode[3:], f.New.Path, f.New.Mode[3:])
		for _, h := range f.Hunks {
			from, to := h.OldStart, h.NewStart
			for _, line := range h.Lines {
				switch {
				case line[0] == ' ':
					from, to = from+1, to+1
				case f.OfPatches || line[0] == '\\':
					text += fmt.Sprintf(" [%.5s]", line)
				case line[0] == '-':
					text, from = text+fmt.Sprintf(" %d%s", from, line), from+1
				default:
					text, to = text+fmt.Sprintf(" %d%s", to, line), to+1
				}
			}
		}
	}
	return text
}

func TestSince(t *testing.T) {
	// The rejected push is the branch a, and the later one is b. main has moved on since the tag start.
	const setUp = `edit() { sed -i "$1" n; git commit -qam "$1"; }
		again() { git switch -qc b $1; }
		commit n "$(seq 40)\n"; git tag start; edit 's/^40$/forty/'` + publish + `git switch -qc a start; `
	for name, c := range map[string]struct{ script, want string }{
		"a fix on top":      {`edit 's/^5$/x/; s/^30$/y/'; again; edit 's/^x$/z/'`, "1=0-1+ n:644>n:644 5-x 5+z"},
		"hunks that differ": {`edit '2,4d; s/^20$/x/'; again start; edit 's/^23$/y\nz/'`, "0=1-1+ n:644>n:644 2+2 3+3 4+4 17-x 20+20 20-23 23+y 24+z"},
		"a new message":     {`edit 's/^5$/x/'; again; git commit -q --amend -m other`, "0=1-1+"},
		"files come and go": {`commit key; again start; commit new`, "0=1-1+ key:644>key:000 1-key new:000>new:644 1+new"},
		"a line end":        {`commit f 'x'; again; commit f 'x\n'`, `1=0-1+ f:644>f:644 1-x [\ No ] 1+x`},
		"a mode":            {`commit f; again; chmod +x f; git commit -qam x`, "1=0-1+ f:644>f:755"},
		"a rename":          {`edit 's/^5$/x/'; again start; git mv n m; git commit -qm x`, "0=1-1+ n:644>m:644 5-x 5+5"},
		"a binary":          {`head -c 900 /dev/zero >f; git add f; git commit -qm x; again; echo >>f; git commit -qam x`, "1=0-1+ f:644>f:644"},
		"only a rebase":     {`edit 's/^5$/x/'; again main; edit 's/^5$/x/'`, "0=1-1+"},
		"a rebase and more": {`edit 's/^5$/x/'; again main; edit 's/^5$/z/'`, "0=1-1+ n:644>n:644 [-+x] [++z]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			push := stage(t, setUp+c.script)
			var versions []*review.Push
			for _, u := range push.updates {
				u.Ref = "refs/heads/work"
				one := pending{push.quarantine, push.target, []remote.Update{u}}
				p, _, err := one.compute(t)
				dt.Must(t, err)
				versions = append(versions, throughJSON(t, p))
			}
			since := versions[1].Since(versions[0])
			if got := describe(since); got != c.want || since.Ranges[0].Rebased != strings.Contains(name, "rebase") {
				t.Errorf("got %q, want %q; rebased is %t", got, c.want, since.Ranges[0].Rebased)
			}
		})
	}
}
