//go:build system

package systemtest

import "testing"

// inProject starts a script in a new repository with one commit. `agent SCRIPT` runs in the agent's
// clone and keeps aactl's remarks for `said TEXT`. `commit NAME` commits a file, on either side.
const inProject = launchChecks + `
cd "$(mktemp -d ~/work/XXXX)"; scratch=$PWD
mkdir "a b:c %h \$x 'q\" \\"; cd a*
commit() { mkdir -p "$(dirname "$1")"; echo "${2-$1}" >"$1"; git add -f "$1"; git commit -qm "$1"; }
agent() { aactl run --share "${share-.}" -- bash -ec "$(declare -f commit); $1" 2>"$scratch/said" || { cat "$scratch/said"; false; }; }
said() { grep -qF -- "$1" "$scratch/said" || { echo "did not say '$1':"; cat "$scratch/said"; exit 1; }; }
pull() { aactl pull --yes "$@" >"$scratch/said" 2>&1 || { cat "$scratch/said"; false; }; }
subjects() { git log --format=%s "$@" | xargs; }
git init -q; commit one
`

// eachRelease runs the scripts on a machine of each release, whose owner has no sudo after set-up.
func eachRelease(t *testing.T, scripts map[string]string, more func(*testing.T, *Machine)) {
	t.Parallel()
	for _, release := range Releases {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			m := release.Boot(t)
			m.Must(t, Owner, `mkdir work; sudo aactl setup; sudo rm /etc/sudoers.d/owner
				git config --global user.name 'Olga "O" Owner'; git config --global user.email owner@example.org
				git config --global init.defaultBranch main; git config --global protocol.file.allow always`)
			for name, script := range scripts {
				t.Run(name, func(t *testing.T) { m.Must(t, Owner, inProject+script) })
			}
			if more != nil {
				more(t, m)
			}
		})
	}
}

func TestShare(t *testing.T) { eachRelease(t, shareScripts, nil) }

var shareScripts = map[string]string{
	"a clone with the owner's branches": `
		git branch other; git tag -am v1 v1; git switch -qc topic; commit two
		before=$(find . -printf '%p %s %T@\n')
		is 'topic main other topic v1 two one' "$(agent 'git branch --show-current; git branch --format="%(refname:short)"; git tag; git log --format=%s' | xargs)"
		said /home/aa-agent/projects/
		agent 'commit three; echo x >loose; git fsck --no-progress'
		said '1 new commit on topic, and uncommitted changes to loose'; said 'aactl pull'
		is 'Olga "O" Owner <owner@example.org>' "$(agent 'git log -1 --format="%an <%ae>"; test -e loose')"
		is "$before" "$(find . -printf '%p %s %T@\n')"
		ends 2 '' aactl run --share . -- ls "$PWD"
		ends 42 'aactl pull' aactl run --share . -- sh -c 'exit 42'`,
	"only commits go in": `
		commit .gitignore .env; echo SECRET1 >.env; echo SECRET2 >one; git stash -q; echo SECRET3 >staged; git add staged; echo SECRET4 >untracked
		git notes add -m SECRET5; git config my.key SECRET6; git tag blob "$(echo SECRET7 | git hash-object -w --stdin)"
		git tag aside "$(git commit-tree -m SECRET8 HEAD^{tree})"; git replace HEAD "$(git commit-tree -m SECRET9 HEAD^{tree})"
		git remote add origin https://me:SECRET10@forge.example/me/site.git?key=SECRET11; echo SECRET12 >.git/hooks/pre-push
		is https://forge.example/me/site.git "$(agent 'grep -r SECRET . || :; git cat-file --batch-all-objects --batch | grep -a SECRET || :; git remote get-url origin')"
		said 'uncommitted changes stay out of the clone: staged, untracked'; said 'ignored files stay out of the clone: .env'`,
	"all of git works": `
		git clone -q --bare . ../forge; git remote add origin "$scratch/forge"; git fetch -q; git branch -qu origin/main; commit two
		is 'origin/main one' "$(agent 'git switch -qc fix origin/main; git rev-parse --abbrev-ref main@{u}; git log --format=%s; git status -s' | xargs)"
		agent 'git remote add b /x; git config a.b c; commit f; git rebase -q main; git worktree add -q ~/tree; git gc -q; git branch -m fixed'
		is 'f two one' "$(agent 'git log --format=%s' | xargs)"; said 'on fixed'`,
	"origin goes through the gate": `
		via() { agent 'git config remote.origin.url; git config remote.origin.vcs || :' | xargs; }
		is . "$(via)"
		git init -q --bare ../forge; git remote add origin ../forge; is "$scratch/forge aa" "$(via)"
		agent 'git config --unset remote.origin.vcs'; git remote set-url origin git@localhost:me/site.git; is 'git@localhost:me/site.git aa' "$(via)"
		ends 128 'aactl upstream add' aactl run --share . -- git push origin main
		install -D /dev/stdin ~/.ssh/config <<<$'Host work\n HostName localhost\n User git'
		git remote set-url origin work:me/other.git; is 'git@localhost:me/other.git aa' "$(via)"
		git remote remove origin; is . "$(via)"; agent 'git fetch -q'`,
	"origin's refs never go backwards": `
		commit two; commit three; git remote add origin git@localhost:site.git
		fetched() { git update-ref "refs/remotes/origin/$1" "$2"; }
		seen() { agent 'git for-each-ref --format="%(refname:lstrip=3)=%(subject)" refs/remotes/origin' | xargs; }
		for name in ahead behind rewound pruned gone kept follows; do fetched $name main~2; done; fetched rewound main; fetched follows main
		agent 'cd .git; for change in "ahead main" "behind main~" "rewound main~" "kept main" "own main" "pruned"; do
			set -- $change; git update-ref $([ $2 ] || echo -d) refs/remotes/origin/$1 $2; done'
		fetched ahead main~; fetched behind main; fetched follows main~; git branch -qrd origin/gone origin/kept; fetched gone/again main; fetched own/below main
		is 'ahead=three behind=three follows=two gone/again=three kept=three own=three rewound=two' "$(seen)"`,
	"what the agent fetched shallowly stays whole": `
		agent 'git init -q ~/far; cd ~/far; for i in a b; do git -c user.name=A commit -q --allow-empty -m $i; done; cd - >/dev/null; git fetch -q --depth 1 ~/far HEAD:far'
		commit two; agent 'git fsck --no-progress; git log far'`,
	"with no origin": `
		agent 'git switch -qc fix origin/main; git fetch -q; git pull -q --ff-only; commit f'
		ends 128 'aactl pull' aactl run --share . -- git push origin fix`,
	"a later launch brings new commits": `
		git branch gone; git branch side; agent 'echo mine >loose'
		commit two; git branch -qD gone; git branch gone/again; git branch -f side; git tag v2
		is 'two one two v2 gone/again main side mine' "$(agent 'git log --format=%s; git log -1 --format=%s side; git tag; git branch --format="%(refname:short)"; cat loose' | xargs)"
		git commit -q --amend -m amended; is 'amended one' "$(agent 'git log --format=%s' | xargs)"
		git switch -q side; is side "$(agent 'git branch --show-current')"
		git switch -q --detach main~; is one "$(agent 'git log --format=%s')"`,
	"a later launch discards nothing": `
		agent 'commit theirs; git switch -qc topic/a; git switch -q main'; commit ours; git branch topic
		is 'theirs one ours' "$(agent 'git log --format=%s; git log -1 --format=%s owner/main' | xargs)"; said 'both have new commits on main'
		agent 'git rebase -q owner/main'; pull; git commit -q --amend -m reworded
		is 'reworded ours one' "$(agent 'git log --format=%s; echo edited >one' | xargs)"
		commit one changed; is edited "$(agent 'cat one')"; said 'work in progress'
		git switch -qc next; is 'main edited' "$(agent 'git branch --show-current; cat one' | xargs)"; said 'stays on main'
		agent 'git checkout -q one'; is 'next changed' "$(agent 'git branch --show-current; cat one' | xargs)"
		agent 'git switch -q --detach; commit floating'; git switch -q main; is floating "$(agent 'git log -1 --format=%s')"
		agent 'git switch -q main; echo built >.git/info/exclude; echo mine >built'; commit built
		is mine "$(agent 'cat built')"`,
	"a worktree and a subfolder": `
		commit src/deep/file; git worktree add -q ../tree -b feature
		is feature "$(share=../tree agent 'git branch --show-current; commit two')"; said 'cd '
		is 'main src/deep/' "$(share=src/deep agent 'git branch --show-current; git rev-parse --show-prefix; commit three' | xargs)"; said 'whole repository'
		(cd ../tree; pull); (cd src; pull); test -e ../tree/two -a -e src/deep/three -a ! -e two`,
	"several projects": `
		git init -q ../library; (cd ../library; commit lib)
		aactl run --share . --share ../library --share "$PWD" -- bash -ec "$(declare -f commit); test -e one; cd ../library; commit more" 2>../said
		said "cd $scratch/library && aactl pull"; cd ../library; pull; test -e more`,
	"submodules": `
		git init -q ../inner; (cd ../inner; commit in); git init -q ../lib; (cd ../lib; commit lib; git submodule -q add "$scratch/inner" inner; git commit -qm inner)
		git submodule -q add "$scratch/lib" deps/lib; git submodule -q update --init --recursive; git commit -qm sub; echo SECRET >deps/lib/loose
		is 'in' "$(agent 'git status -s; git submodule status --recursive | grep "^[-+]" || true; cat deps/lib/inner/in; test ! -e deps/lib/loose')"; said deps/lib/loose
		(cd deps/lib; commit newer); git commit -qam bump; agent 'test -e deps/lib/newer; test -z "$(git status -s)"'
		agent '(cd deps/lib; commit fix "a fix"); echo deeper >deps/lib/inner/in'; said 'in the submodule deps/lib'; said deps/lib/inner/in
		pull; said 'a fix'; said deeper; is 'a fix deeper' "$(cat deps/lib/fix deps/lib/inner/in | xargs)"; rm deps/lib/loose; is '' "$(git status -s)"
		agent true; is '' "$(cat ../said)"`,
	"two launches at once": `
		for i in 1 2 3 4; do aactl run --share . -- touch "file$i" 2>/dev/null & pids+=($!); done; for pid in "${pids[@]}"; do wait $pid; done
		is 4 "$(agent 'ls file?' | wc -l)"
		aactl run --share . -- sh -c 'echo up; exec sleep 999' >../up 2>/dev/null & await test -s ../up
		git switch -qc next; is main "$(agent 'git branch --show-current')"
		ends 1 'is working' aactl clone remove --yes .
		pull; git cat-file -e main:file4; kill $!`,
	"odd repositories": `
		commit two; commit three; git clone -q . ../plain; git clone -q --depth 1 "file://$scratch/plain" ../shallow
		cd ../shallow; is three "$(agent 'git log --format=%s; commit four')"; pull; is 'four three' "$(subjects)"
		git fetch -q --unshallow; git switch -qc old HEAD~3; commit five; is 'five one' "$(agent 'git fsck --no-dangling; git log --format=%s' | xargs)"
		git init -q --object-format=sha256 ../long; cd ../long; commit a; agent 'commit b'; pull; is 'b a' "$(subjects)"
		git init -q ../empty; cd ../empty; agent 'commit first'; pull; is first "$(subjects)"
		git init -q ../late; cd ../late; agent true; commit first; is first "$(agent 'cat first')"`,
	"a completed partial clone": `
		commit one again; git clone -q --bare . ../forge; git -C ../forge config uploadpack.allowFilter true
		git clone -q --filter=blob:none "file://$scratch/forge" ../partial; cd ../partial
		ends 1 'git fetch --refetch --no-filter' aactl run --share . -- true
		git fetch -q --refetch --no-filter; agent 'commit two'; pull; test -e two`,
	"listing and deleting": `
		agent 'commit two'; clone=$(agent pwd)
		is "$clone main 1" "$(aactl clone list --json | jq -r --arg p "$PWD" '.[] | select(.project == $p) | "\(.clone) \(.work.branches[0].name) \(.work.branches[0].commits)"')"
		ends 1 '1 new commit on main' aactl clone remove .
		pull; agent 'echo x >one; git stash -q'; ends 1 stashed aactl clone remove .
		agent 'git stash drop -q; echo side >.git/info/exclude; git worktree add -q side; touch side/loose'
		ends 1 loose aactl clone remove .
		agent 'git worktree remove --force side; mkdir -p .git/cache/x; chmod -R a-w .git/cache'
		ends 0 Deleted aactl clone remove .; ends 1 '' aactl run -- test -e "$clone"
		ends 1 'no clone' aactl clone remove .; ends 1 'no clone' aactl pull
		agent 'rm -rf .git'; said 'aactl clone remove'; ends 1 'aactl clone remove' aactl run --share . -- true; aactl clone remove --yes .
		agent 'commit three'; old=$PWD; cd ..; mv "$old" moved; ends 1 '1 new commit' aactl clone remove "$old"; aactl clone remove --yes "$old"`,
	"refusals": `
		mkdir new ../plain; git init -q --bare ../bare
		ends 1 'git init' aactl run --share ../plain -- true
		ends 1 'no committed file' aactl run --share new -- true
		ends 1 'own folder' aactl run --share .git -- true
		ends 1 'bare repository' aactl run --share ../bare -- true
		ends 1 'not a folder' aactl run --share one -- true
		ends 1 'no such file' aactl run --share missing -- true
		ends 2 'needs a folder' aactl run --share '' -- true
		HOME=$PWD ends 1 'whole home' aactl run --share . -- true`,
}
