//go:build system

package systemtest

import "testing"

func TestPull(t *testing.T) { eachRelease(t, pullScripts, pullOnTerminal) }

// guarded gives a script $trap, a program that notes if the owner runs it, and `unharmed`, which
// wants that it has not run and that the owner's files and HEAD are as at the last `snapshot`.
const guarded = `
trap="$scratch/trap"; printf '#!/bin/sh\ntouch %s/ran\n' "$scratch" >"$trap"; chmod +x "$trap"
state() { git rev-parse HEAD; find . -name .git -prune -o -type f -exec sha1sum {} + -o -printf '%p %l\n' | sort; cat .git/config; ls .git/hooks; }
snapshot() { snapshot=$(state); }
unharmed() { git status >/dev/null; test ! -e "$scratch/ran"; is "$snapshot" "$(state)"; is '' "$(ls .git/objects | grep tmp || :)"; }
refused() { snapshot; ends 1 "$1" aactl pull --yes "${@:2}"; unharmed; }
`

var pullScripts = map[string]string{
	"shows each commit and takes it": `
		agent 'commit two "second line"; commit three'; tip=$(agent 'git rev-parse HEAD')
		ends 2 "aactl pull $tip --yes" aactl pull; is one "$(subjects)"; is "$tip" "$(git rev-parse agent/main)"
		agent 'commit four'; ends 1 'no branch' aactl pull "$tip" --yes
		agent 'git reset -q --hard HEAD~'; pull "$tip"; said 'second line'; said '2 commits'; is 'three two one' "$(subjects)"; is '' "$(git status -s)"
		pull; said 'Nothing to pull'; agent true; is '' "$(cat ../said)"
		agent 'commit five'; is 'main 1' "$(aactl pull --yes --json 2>/dev/null | jq -r '"\(.into) \(.commits)"')"`,
	"branches": `
		git branch known; git worktree add -q ../tree -b open
		agent 'for b in known open fix; do git switch -q $b 2>/dev/null || git switch -qc $b main; commit $b; done'
		ends 1 'fix, known, open' aactl pull missing
		pull known; is 'known one' "$(subjects known)"; test ! -e known
		pull agent/open; test -e ../tree/open
		pull; said 'agent/fix into your main'; is 'fix one' "$(subjects)"
		is main "$(agent 'git branch --show-current; git branch -qD fix')"
		pull; ends 1 '' git rev-parse -q --verify agent/fix`,
	"uncommitted work": `
		agent 'echo edited >one; echo fresh >new; printf "#!/bin/sh\nexit 1\n" >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit'
		ends 0 'stay uncommitted' aactl pull
		pull; said edited; said fresh; is 'edited fresh' "$(cat one new | xargs)"`,
	"diverged": guarded + `
		agent 'commit theirs'; commit ours; refused diverged
		command=$(aactl pull --yes 2>&1 | grep '^  git '); GIT_EDITOR=true eval "$command"; test -e theirs
		ends 0 Deleted aactl clone remove .`,
	"from a detached HEAD": `
		git switch -q --detach; agent 'commit two'; pull; is 'two one' "$(subjects)"; is one "$(subjects main)"
		git switch -q main; git merge -q --ff-only agent/HEAD; agent 'git switch -q --detach; commit three'; pull; is 'three two one' "$(subjects main)"`,
	"merges": `
		agent 'git switch -qc fix; commit one fixed; git switch -q main; commit two; git merge -q -s ours -m merge fix'
		pull; said 'drops changes of a parent'; said 'The net change'; said '│ fixed'`,
	"a remote named agent": guarded + `
		git remote add agent ../elsewhere; git update-ref refs/remotes/agent/kept HEAD; agent 'commit two'
		refused 'git remote rename'; git rev-parse -q --verify agent/kept`,
	"scripts that the owner's git uses": `
		commit check; ln -s ../../check .git/hooks/pre-push; git config filter.x.clean 'sh tools/clean'; git config include.path ../team.conf
		agent 'commit check changed; commit tools/clean; commit team.conf "# nothing"; commit plain'; pull
		for file in check tools/clean team.conf; do said "$file is a hook, a script"; done; is 0 "$(grep -c 'plain is a hook' ../said)"`,
	"too many branches": guarded + `
		agent 'id=$(git rev-parse HEAD); seq 10000 | sed "s|.*|$id refs/heads/b&|" >.git/packed-refs'
		refused 'limit of 10000 branches'; aactl clone remove --yes . >/dev/null`,
	"runs no hook": guarded + `
		hooks='post-merge post-checkout post-index-change reference-transaction pre-auto-gc pre-merge-commit'
		for hook in $hooks; do cp "$trap" .git/hooks/$hook; git config --add hook.mine.event $hook; done; git config hook.mine.command "$trap"
		agent 'commit two'; pull; test ! -e ../ran
		git config core.hooksPath tools; git config core.fsmonitor tools/post-merge
		agent "mkdir tools; for hook in $hooks; do printf '#!/bin/sh\ntouch $scratch/ran\n' >tools/\$hook; done; chmod +x tools/*"
		pull; said "tools/post-index-change is a hook"; said 'becomes executable'; agent true; test ! -e ../ran`,
	"the clone's configuration runs only as the agent": guarded + `
		agent 'printf "#!/bin/sh\nid -un >>~/ran-as; touch '$scratch'/ran 2>/dev/null; cat\n" >~/trap; chmod +x ~/trap
			for key in core.fsmonitor core.pager core.sshCommand core.alternateRefsCommand uploadpack.packObjectsHook diff.external filter.x.clean; do git config $key ~/trap; done
			echo "* filter=x" >.git/info/attributes; echo two >two'
		pull; aactl clone list >/dev/null; test ! -e ../ran; is aa-agent "$(aactl run -- sort -u ran-as)"`,
	"a nested repository": guarded + `
		agent "git init -q nested; (cd nested; commit x; git config core.fsmonitor $trap); git add nested 2>/dev/null"
		git status >/dev/null; pull; said 'nested is a submodule'; is '' "$(ls -A nested)"; snapshot; agent true; unharmed`,
	"an embedded repository": guarded + `
		agent "git init -q --bare docs/x; touch docs/x/{objects,refs}/keep; git -C docs/x config core.fsmonitor $trap; git add docs; git commit -qm docs"
		refused 'docs/x is a git repository'
		agent 'git rm -qr docs; git commit -qm gone'; refused 'docs/x is a git repository'
		agent 'git reset -q --hard owner/main; commit y/HEAD "ref: refs/heads/x"'; pull
		agent 'commit y/commondir ../z'; refused 'y is a git repository'`,
	"a git in the project": guarded + `
		agent "mkdir -p .venv/bin; for name in git less sh; do printf '#!/bin/sh\ntouch $scratch/ran\n' >.venv/bin/\$name; done; chmod +x .venv/bin/*"
		echo .venv >.git/info/exclude; pull; said '.venv/bin/git is added at a path that you ignore'; ln -s "$PWD/.venv/bin" ../bin
		(PATH=$scratch/bin:.venv/bin:$PATH; agent 'seq 99 >long'; pull; aactl clone list >/dev/null)
		test -e long -a ! -e ../ran`,
	"overwrites nothing": guarded + `
		commit .gitignore $'.env\nbuild'; commit quiet; echo key >.env; mkdir build; echo out >build/out; echo mine >loose
		try() { agent "git reset -q --hard owner/main; $1"; refused "$2"; }
		try 'commit .env' .env; try 'commit .env/x' .env; try 'commit build' build/out; try 'commit build/out' build/out; try 'commit loose' loose
		try 'ln -s /tmp build; git add -f build; git commit -qm link' build/out
		try 'mkdir build; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),build; git commit -qm sub' build/out
		echo edited >one; try 'commit one other' 'yours: one'; try 'git rm -q one; git commit -qm rm' 'yours: one'
		git config merge.autoStash true; try 'git mv one two; git commit -qm mv' 'yours: one'
		git update-index --assume-unchanged quiet; echo edited >quiet; try 'commit quiet other' quiet
		agent 'git reset -q --hard owner/main; commit .env'; commit ours; refused .env
		git init -q ../empty; cd ../empty; echo .env >.git/info/exclude; echo key >.env; agent 'commit .env'; ends 1 .env aactl pull --yes; is key "$(cat .env)"`,
	"a submodule's files": guarded + `
		git init -q ../lib; (cd ../lib; commit lib); git submodule -q add "$scratch/lib" lib; git commit -qm sub; echo mine >lib/loose
		agent 'git rm -q --cached lib; rm -rf lib; commit lib'; refused 'yours: lib'
		agent 'git rm -q lib; commit lib/new'; refused 'yours: lib'
		aactl clone remove --yes . >/dev/null
		agent 'cd lib; commit x/HEAD; commit x/config'; refused 'lib/x is a git repository'`,
	"unsound objects": guarded + `
		forge() { agent "blob=\$(echo x | git hash-object -w --stdin); tree=\$($1); git update-ref refs/heads/x \$(git commit-tree -p HEAD -m x \$tree)"; refused "$2" x; }
		forge 'printf "040000 tree $(printf "100644 blob $blob\tconfig" | git mktree)\t.GIT" | git mktree' hasDotgit
		forge 'printf "040000 tree $(printf "100644 blob $blob\tx" | git mktree)\t.." | git mktree' hasDotdot
		forge 'printf "100644 blob $(echo $blob | tr 0-9 1-90)\tx" | git mktree --missing' 'cannot fetch'
		forge 'e="100644 blob $blob"; for i in {1..9}; do t=$(printf "$e\t%s\n" {0..9} | git mktree); e="040000 tree $t"; done; echo $t' 'limit of'`,
	"only branches come back": guarded + `
		agent 'commit two; git tag v9; git notes add -m x; git replace HEAD HEAD~; git update-ref refs/remotes/origin/main HEAD; git branch $'"'"'x\u202e'"'"
		pull; said '1 commit'; is 'refs/heads/main refs/remotes/agent/main' "$(git for-each-ref --format='%(refname)' | grep -v /x | xargs)"
		agent 'git replace -d HEAD >/dev/null; git switch -q "$(git branch --list "x*" --format="%(refname:short)")"; printf "a\033[2K\n" >"$(printf "b\033]0;x\a")"; git add .; git commit -qm $'"'"'c\e[1A'"'"
		said 'x<U+202E>'; pull; said 'a<U+001B>[2K'; said 'b<U+001B>]0'; said 'c<U+001B>[1A'; is 0 "$(grep -c $'\e' ../said)"`,
}

// pullOnTerminal has the agent commit again between the review and the yes.
func pullOnTerminal(t *testing.T, m *Machine) {
	const commit = `aactl run --share . -- sh -c 'echo $0 >$0; git add .; git commit -qm $0' `
	m.Must(t, Owner, `git init -q asked; cd asked; git commit -q --allow-empty -m start; aactl run --share . -- sh -c 'echo shown >shown'`)
	sh := openOwnerShell(t, m)
	sh.start("cd asked; PAGER= aactl pull", "Commit them in its clone")
	sh.start("y", "Fast-forward to")
	sh.enter("n", "nothing was taken")
	sh.start("PAGER= aactl pull", "Fast-forward to")
	m.Must(t, Owner, "cd asked;"+commit+"unseen")
	sh.enter("y", "1 commit")
	m.prints(t, Owner, "ls asked", "shown")

	sh.start("PAGER= aactl pull", "Fast-forward to")
	m.Must(t, Owner, "cd asked; echo unseen >.git/info/exclude; echo mine >unseen")
	sh.enter("y", "overwrite")
	m.Must(t, Owner, "rm asked/unseen")
	sh.start("PAGER= aactl pull", "Fast-forward to")
	m.Must(t, Owner, "cd asked; git switch -qc meanwhile")
	sh.enter("y", "has moved")
	m.Must(t, Owner, "cd asked; test ! -e unseen; git switch -q -")
	sh.start("aactl clone remove .", "Delete it?")
	sh.enter("", "nothing was deleted")

	// A long review goes through a pager, which never comes from the project.
	m.Must(t, Owner, `cd asked; install -D /bin/echo bin/less; aactl run --share . -- sh -c 'seq 99 >long; git add .; git commit -qm long'`)
	sh.start("PATH=$PWD/bin:$PATH aactl pull", "2 files changed")
	sh.expect("Fast-forward to")
	sh.enter("y", "2 commits")
}
