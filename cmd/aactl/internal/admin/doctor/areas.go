package doctor

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/cmd/aactl/internal/run/lend"
	"agentapprovals/daemon/api"
	"agentapprovals/daemon/config/configfile"
)

var (
	programs = []string{"aactl", "agentapprovalsd", "agentapprovals-mcp", "agentapprovals-upstream", "adsandbox"}

	// startUp is what runs as the owner at a login, in a new shell or with git. Names are under the home unless absolute.
	startUp = strings.Fields(`.profile .bash_profile .bash_login .bashrc .bashrc.d .bash_aliases .bash_logout
		.zshenv .zprofile .zshrc .zlogin .zlogout .config/fish .pam_environment .config/environment.d
		.xprofile .xsession .xsessionrc .xinitrc .config/autostart .config/systemd/user .local/share/systemd/user
		.gitconfig .config/git bin .local/bin
		/etc/profile /etc/profile.d /etc/bash.bashrc /etc/bashrc /etc/zsh /etc/environment /etc/systemd/user`)

	logins       = []string{".config/gh/hosts.yml", ".git-credentials", ".config/git/credentials"}
	accountFiles = []string{"/etc/passwd", "/etc/group", "/etc/shadow", "/etc/sudoers", "/etc/sudoers.d"}

	// publicSSH matches what is kept in ~/.ssh and is no secret. Any other file there counts as a key.
	publicSSH = []string{"*.pub", "known_hosts*", "authorized_keys*", "authorized_principals", "allowed_signers", "config*", "*.conf", "rc"}
)

func (e *exam) areas(ctx context.Context) (all []*area) {
	next := func(name, holds string) *area {
		all = append(all, &area{name: name, holds: holds, seen: map[target]bool{}})
		return all[len(all)-1]
	}
	next("reviewer-socket", "cannot connect").closed(connect, e.layout.ReviewerSocket)
	next("launcher-socket", "cannot connect").closed(connect, system.RunSocketPath)
	database := next("database", "out of reach")
	database.closed(enter, e.layout.Database())
	// The files beside the database record how far it has got, and which tokens were ended.
	for _, path := range database.entries(e.layout.State) {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			database.unchangeable(path)
		}
	}
	next("exports", "out of reach").closed(enter, e.layout.Exports())
	if upstreams := system.Upstreams(); len(upstreams) > 0 {
		sockets, secrets := next("upstream-sockets", "cannot connect"), next("upstream-secrets", "out of reach, as is their data")
		for _, u := range upstreams {
			sockets.closed(connect, api.UpstreamSocket(string(u)))
			secrets.closed(enter, u.Secrets(), u.State())
			if _, info := secrets.trail(u.Secrets()); info != nil {
				secrets.closed(read, secrets.entries(u.Secrets())...)
			}
		}
	}
	next("config-files", "cannot be changed").unchangeable(system.ConfigFolder)
	tables := next("upstream-config", "their commands and URLs cannot be read")
	tables.closed(enter, system.ConfigFolder)
	// A link can lead out of that folder.
	tables.closed(read, tables.entries(configfile.Folder(system.ConfigPath))...)
	if inMain, _ := system.ParseTables(configfile.File{Text: e.config}); len(inMain) > 0 {
		tables.closed(read, system.ConfigPath)
	}

	// Any unit at all can be made to run as root, so the whole search path counts.
	units := next("unit-files", "cannot be changed, nor drop-ins added")
	manager, err := system.Show(ctx, "")
	units.err = err
	units.unchangeable(strings.Fields(manager["UnitPath"])...)

	bin := next("programs", "cannot be changed or shadowed")
	for _, dir := range filepath.SplitList(system.Path) {
		bin.unchangeable(under(dir, programs)...)
	}
	if self, err := os.Executable(); err != nil {
		bin.err = err
	} else {
		bin.unchangeable(self)
	}

	next("account-files", "cannot be changed").unchangeable(accountFiles...)
	next("start-up-files", "the owner's cannot be changed or created").unchangeable(under(e.owner.Home, startUp)...)
	lent := next("lent-folders", "no program can be added or replaced, also outside `aactl run`")
	for _, entry := range e.config.Lent() {
		if dir := lend.Expand(entry, e.owner.Home); filepath.IsAbs(dir) {
			lent.closed(add, dir)
		}
	}
	next("ssh", "the owner's keys cannot be read, nor one added").ssh(filepath.Join(e.owner.Home, ".ssh"))
	next("github", "the owner's login cannot be read").closed(read, under(e.owner.Home, logins)...)
	return all
}

func (a *area) ssh(dir string) {
	a.unchangeable(dir)
	end, info := a.trail(dir)
	if info == nil {
		return
	}
	err := filepath.WalkDir(end, func(path string, entry fs.DirEntry, err error) error {
		public := slices.ContainsFunc(publicSSH, func(pattern string) bool {
			ok, _ := filepath.Match(pattern, filepath.Base(path))
			return ok
		})
		switch {
		case err != nil:
			return err
		case !public:
			a.closed(read, path)
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		a.note(dir, err)
	}
}

func under(dir string, names []string) (paths []string) {
	for _, name := range names {
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		paths = append(paths, name)
	}
	return paths
}
