package review_test

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export/git/remote"
	"agentapprovals/export/git/repo"
	"agentapprovals/export/git/review"
	"agentapprovals/gate"
)

// publish makes the remote's mirror from what the repository has so far.
const publish = `; git tag -d old; git clone -q --bare --no-local . .git/mirror; `

// pending is a push that has arrived in a quarantine.
type pending struct {
	quarantine *repo.Quarantine
	target     review.Target
	updates    []remote.Update
}

func listRefs(t testing.TB, git repo.Repo) map[string]string {
	out, err := git.Output(t.Context(), "for-each-ref", "--format=%(refname) %(objectname)")
	dt.Must(t, err)
	refs := map[string]string{}
	for pair := range slices.Chunk(strings.Fields(out), 2) {
		refs[pair[0]] = pair[1]
	}
	return refs
}

// stage runs a script, and pushes every ref in which the repository then differs from the mirror.
func stage(t testing.TB, script string) pending {
	t.Helper()
	git := scripted(t, script)
	mirror := git
	mirror.Dir = filepath.Join(git.Dir, ".git/mirror")
	p := pending{target: review.Target{Address: "git@example.org:site.git", Mirror: mirror}}
	p.target.Listing = remote.Listing{Head: "refs/heads/main", Refs: listRefs(t, mirror)}
	local := listRefs(t, git)
	var want, have []string
	for _, ref := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(local)), maps.Keys(p.target.Refs))))) {
		if have = append(have, p.target.Refs[ref]); local[ref] != p.target.Refs[ref] {
			want, p.updates = append(want, local[ref]), append(p.updates, remote.Update{Ref: ref, Old: p.target.Refs[ref], New: local[ref]})
		}
	}
	var err error
	p.quarantine, err = repo.NewQuarantine(t.Context(), mirror)
	dt.Must(t, err)
	dt.Must(t, repo.Transfer(t.Context(), git, p.quarantine.Repo, want, have))
	return p
}

func (p pending) compute(t testing.TB) (*review.Push, review.Facts, error) {
	return review.ComputePush(t.Context(), p.quarantine, p.target, p.updates)
}

func throughJSON(t *testing.T, p *review.Push) *review.Push {
	t.Helper()
	var text bytes.Buffer
	dt.Must(t, p.Encode(&text))
	decoded, err := review.DecodePush(&text)
	dt.Must(t, err)
	return decoded
}

// outline has a line for each ref and each range, and names commits by their subjects.
func outline(p *review.Push) (all []string) {
	for _, r := range p.Refs {
		line := r.Name()
		if r.Tip != nil {
			line += " at " + r.Tip.Subject
		}
		if r.Forced {
			line += " forced"
		}
		if r.LostCount > 0 {
			line += fmt.Sprintf(" loses %d from %s", r.LostCount, r.Lost[0].Subject)
		}
		if r.Tag != nil {
			line += fmt.Sprintf(" by %.1s says %s", r.Tag.Tagger, strings.TrimSpace(r.Tag.Message))
		}
		all = append(all, line)
	}
	for _, r := range p.Ranges {
		line := strings.NewReplacer(remote.Heads, "", remote.Tags, "").Replace(strings.Join(r.Refs, ",")) + ":"
		for _, c := range r.Commits {
			line += " " + c.Summary().Subject
		}
		all = append(all, line)
	}
	return all
}

const pointer = `'version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n'`

func TestPush(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		// outline has its lines, and warnings a part of each, between bars.
		outline, paths, warnings string
		fromDefault              bool
	}{
		"an update": {script: `true` + publish + `commit a; commit d/b`, outline: "branch main at d/b|main: a d/b", paths: "a d/b"},
		"a new branch on an unapproved one": {
			script:  `git switch -qc other; commit evil; git switch -q main; commit later` + publish + `git switch -qc new other; commit a`,
			outline: "branch new at a|new: evil a", paths: "a evil", fromDefault: true,
		},
		"refs that share commits": {
			script:  `true` + publish + `commit a; git tag v1; git switch -qc b; commit b; git branch c; git tag -am notes v2`,
			outline: "branch b at b|branch c at b|branch main at a|tag v1 at a|tag v2 at b by A says notes|main: a|b,c,v2: b", paths: "a b",
		},
		"an empty remote": {
			script:  `git init -q --bare .git/mirror; git branch -m trunk; git switch -qc x; commit a`,
			outline: "branch trunk at base|branch x at a|tag old at base|trunk: base|x: a", paths: "a base",
		},
		"SHA-256": {
			script:  `rm -rf .git; git init -q -b main --object-format=sha256; commit d/a; git tag old` + publish + `git mv d/a d/b; git commit -qm b`,
			outline: "branch main at b|main: b", paths: "d/a d/b",
		},
		"a tag of an old commit": {script: `commit a` + publish + `git tag v1 HEAD~`, outline: "tag v1 at base", fromDefault: true},
		"a rewind that reverts CI": {
			script:  `commit .circleci/x; commit a` + publish + `git reset -q --hard HEAD~2`,
			outline: "branch main at base forced loses 2 from a|main:", paths: ".circleci/x a",
			warnings: "default branch main is rewound by force, and loses 2 commits|.circleci/x is a CI",
		},
		"an amended commit": {
			script:  `commit a` + publish + `git reset -q --hard HEAD~; commit b`,
			outline: "branch main at b forced loses 1 from a|main: b", paths: "a b", warnings: "loses 1 commit: ",
		},
		"deletions": {
			script:   `git branch merged; git switch -qc a; commit a; git switch -q --detach main` + publish + `git branch -qD a merged main`,
			outline:  "branch a loses 1 from a|branch main loses 1 from base|branch merged",
			warnings: "default branch main is deleted, with its 1 commit|a is deleted, with 1 commit that main lacks|merged is deleted.",
		},
		"moved tags": {
			script:  `git tag -am one v1; git tag v2; git tag v3 HEAD:base; commit a` + publish + `git tag -fam two v1 HEAD~; git tag -f v2; git tag -f v3`,
			outline: "tag v1 at base forced by A says two|tag v2 at a forced|tag v3 at a forced|v2: a", paths: "a", fromDefault: true,
			warnings: "v1 is replaced|v2 is moved|v3 is moved",
		},
		"misleading tags": {
			script:  `true` + publish + `git tag -am x v1; git tag v2 $(git cat-file tag v1 | sed '/^tagger/a note hi' | git hash-object -w -t tag --stdin); git tag -d v1; git tag main`,
			outline: "tag main at base|tag v2 at base by A says x", fromDefault: true,
			warnings: `main would name both|v2 calls itself "v1"|v2 has the extra header note`,
		},
		"many warnings of one kind": {
			script:  `true` + publish + `mkdir .husky; for i in 1 2 3 4 5; do echo $i >.husky/$i; done; git add .; commit .travis.yml`,
			outline: "branch main at .travis.yml|main: .travis.yml", paths: ".husky/1 .husky/2 .husky/3 .husky/4 .husky/5 .travis.yml",
			warnings: ".travis.yml|.husky/1|.husky/2|.husky/3 is a git hook, or defines one (and 2 more",
		},
		"paths that are not UTF-8": {
			script:  `true` + publish + `echo >$'\xfe'; echo >$'\xff'; echo >'<0xFF>'; git add .; git commit -qm x`,
			outline: "branch main at x|main: x", paths: "<0xFE> <0xFF> <U+003C>0xFF>", warnings: `<0xFF> has hidden|\xFE has hidden|\xFF has hidden`,
		},
		"an LFS pointer that moves": {script: `commit a ` + pointer + publish + `git mv a b; git commit -qm b`, outline: "branch main at b|main: b", paths: "a b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			push := stage(t, c.script)
			p, facts, err := push.compute(t)
			dt.Must(t, err)
			if got := strings.Join(outline(throughJSON(t, p)), "|"); got != c.outline {
				t.Errorf("the review is %q, want %q", got, c.outline)
			}
			if got := strings.Join(facts.Paths, " "); got != c.paths {
				t.Errorf("the paths are %q, want %q", got, c.paths)
			}
			if !slices.EqualFunc(facts.Warnings, strings.FieldsFunc(c.warnings, func(r rune) bool { return r == '|' }), strings.Contains) {
				t.Errorf("the warnings are %q, want %q", facts.Warnings, c.warnings)
			}
			if got := slices.Equal(facts.Bases, []string{push.target.Refs["refs/heads/main"]}); got != c.fromDefault {
				t.Errorf("the bases are %q", facts.Bases)
			}
			for i, u := range facts.Updates {
				if u != p.Refs[i].Update {
					t.Errorf("the plan has %v, and the review %v", u, p.Refs[i].Update)
				}
			}
		})
	}
}

func TestPushIsRefused(t *testing.T) {
	for cause, script := range map[string]string{
		"new Git LFS pointer":   `commit a ` + pointer + `; git rm -q a; git commit -qm gone`,
		"would point at a blob": `git tag v1 HEAD:base`,
		"is a tag of a blob":    `git tag -am x v1 HEAD:base`,
		"is a tag of a tag":     `git tag -am x v1; git tag -am x v2 v1`,
		"would point at a tag":  `git tag -am x v1; git rev-parse v1 >.git/refs/heads/x`,
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			_, _, err := stage(t, `true`+publish+script).compute(t)
			if dt.WantCode(t, err, gate.CodeInvalid); !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestPushOfAMissingObjectIsRefused(t *testing.T) {
	push := stage(t, `true`+publish+`git tag v1`)
	push.updates[0].New = strings.Repeat("1", 40)
	_, _, err := push.compute(t)
	dt.WantCode(t, err, gate.CodeInvalid)
}

func TestLimitsHoldForTheWholePush(t *testing.T) {
	_, _, err := stage(t, `true`+publish+`for b in a b; do git switch -qc $b main; { echo $b; head -c 600k /dev/zero | tr '\0' '\n'; } >x; git add x; git commit -qm x; done`).compute(t)
	dt.WantCode(t, err, gate.CodeLimit)
}

func TestALongWarningIsShortenedAndKept(t *testing.T) {
	w := review.Warning{Kind: review.CI, Subject: strings.Repeat("€", 1000) + "x", Message: "is long"}
	sentences, rest := (&review.Push{Warnings: []review.Warning{w}}).SplitWarnings()
	if s := sentences[0]; len(s) > 400 || !utf8.ValidString(s) || strings.Contains(s, `\x`) || !slices.Equal(rest, []review.Warning{w}) {
		t.Errorf("got %q, and %d more", sentences, len(rest))
	}
}

func TestABrokenPreviewIsAnError(t *testing.T) {
	for _, text := range []string{``, `null`, `{}`, `{"refs":[null]}`, `{"refs":[{}],"more":1}`, `{"refs":[{}],"ranges":[{}]}`, `{"refs":[{}]} x`} {
		if _, err := review.DecodePush(strings.NewReader(text)); err == nil {
			t.Errorf("%q is taken for a review", text)
		}
	}
}

// history makes 5,000 commits over 50,000 files.
const history = `awk 'BEGIN { for (c = 0; c < 5000; c++) {
	print "commit refs/heads/main\ncommitter A <a> " 1e9 + c " +0000\ndata 0"; if (!c) print "from old"
	for (f = 0; f < 10; f++) print "M 644 inline d" c % 50 "/e" c % 37 "/f" c "-" f "\ndata <<E\n" c " " f "\nE" } }' | git fast-import --quiet
	git reset -q --hard`

func BenchmarkComputePush(b *testing.B) {
	for name, script := range map[string]string{
		"three commits": `commit d1/e1/f1-1; commit d1/e1/f1-1 again; commit d2/new`,
		"1000 tags":     `git rev-list -1000 main | awk '{ print "create refs/tags/v" NR, $1 }' | git update-ref --stdin`,
	} {
		b.Run(name, func(b *testing.B) {
			push := stage(b, history+publish+script)
			for b.Loop() {
				_, _, err := push.compute(b)
				dt.Must(b, err)
			}
		})
	}
}
