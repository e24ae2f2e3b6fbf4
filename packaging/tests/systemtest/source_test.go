//go:build system

package systemtest

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/daemon/tests/daemontest"
)

func TestMakeInstall(t *testing.T) {
	t.Parallel()
	// This also fills the host's build cache, which the machine borrows.
	deb := Package(t, "deb", Version)
	source, err := filepath.Abs(repo)
	daemontest.Must(t, err)
	out, err := exec.Command("go", "env", "GOROOT", "GOMODCACHE", "GOCACHE").Output()
	daemontest.Must(t, err)
	dirs := strings.Split(string(out), "\n")
	m := BootBare(t, "--bind-ro="+source+":/mnt/source", "--bind-ro="+dirs[0]+":/mnt/go",
		"--bind-ro="+dirs[1]+":/mnt/modules", "--bind-ro="+dirs[2]+":/mnt/cache")
	m.Must(t, Root, `
		mkdir /run/upper /run/work /run/cache
		mount -t overlay overlay -o lowerdir=/mnt/cache,upperdir=/run/upper,workdir=/run/work,metacopy=on /run/cache
		chown -R owner /run/cache
		ln -s /mnt/go/bin/go /usr/local/bin/go
		export GIT_DIR=/srv/project.git
		git init -q --bare
		git --work-tree=/mnt/source add --all
		git --work-tree=/mnt/source -c user.name=test -c user.email=test@localhost commit -qm 'The working tree'
		chown -R owner $GIT_DIR`)
	const inClone = "export GOMODCACHE=/mnt/modules GOCACHE=/run/cache GOPROXY=off; cd /home/owner/project; "

	// A strict umask must not reach the installed files.
	m.Must(t, Owner, "umask 077; git clone -q file:///srv/project.git; "+inClone+"make install VERSION="+Version)
	wantInstalled(t, m, "/usr/local", Version)
	m.prints(t, Owner, inClone+"find . ! -user owner; git status --short", "")
	m.prints(t, Owner, "sudo aactl upstream add ads --recipe adsandbox >/dev/null; aactl upstream list --json | jq -r '.[].name'; sudo aactl upstream remove ads >/dev/null", "ads")
	g := installedGate{m}
	approved, pending := g.propose(t, "Approved"), g.propose(t, "Pending")
	file := g.export(t, approved)

	// Installing again upgrades, and drops what is no longer shipped.
	m.Must(t, Owner, inClone+"rm docs/glossary.md; make install VERSION="+nextVersion)
	m.prints(t, Owner, "aactl status --json | jq -r .version; find /usr/local -name glossary.md", nextVersion)
	g.wantPending(t, pending)

	m.Must(t, Owner, inClone+"make uninstall")
	wantRemoved(t, m)
	m.prints(t, Owner, "sha256sum <"+file, approved.Digest+"  -")
	m.refuses(t, Owner, inClone+"make uninstall", "has put nothing")

	// Root has to name the owner, and the environment cannot.
	m.refuses(t, Root, inClone+"OWNER=owner make install VERSION="+nextVersion, "OWNER=NAME")
	wantRemoved(t, m)
	m.Must(t, Root, inClone+"make install OWNER=owner VERSION="+nextVersion)
	g.wantPending(t, pending)

	m.Write(t, "/root/package.deb", 0o644, deb)
	m.Must(t, Root, "dpkg --install /root/package.deb 2>&1 | grep 'make uninstall'")
	m.refuses(t, Root, inClone+"make install VERSION="+nextVersion, "package is installed")
	m.Must(t, Root, inClone+"make uninstall PURGE=1")
	m.prints(t, Root, "find /etc /usr/local "+ourPaths, "")
}
