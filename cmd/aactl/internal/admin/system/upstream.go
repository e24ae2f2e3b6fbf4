package system

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// SecretsFolder holds a folder for each upstream, and in that a file for each variable.
const SecretsFolder = ConfigFolder + "/secrets"

const upstreamPrefix = "agentapprovals-upstream-"

// Upstream is an upstream's name, from which the names of all its parts follow.
type Upstream string

// Upstreams returns those that have a unit.
func Upstreams() (all []Upstream) {
	paths, _ := filepath.Glob(filepath.Join(UnitFolder, Upstream("*").Socket())) // The pattern is valid.
	for _, path := range paths {
		all = append(all, Upstream(strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), upstreamPrefix), ".socket")))
	}
	return all
}

// Stem starts the names of its units, and is the name of its state folder.
func (u Upstream) Stem() string { return upstreamPrefix + string(u) }

// Socket is its socket unit.
func (u Upstream) Socket() string { return u.Stem() + ".socket" }

// Template is its service unit, which runs once for each connection.
func (u Upstream) Template() string { return u.Stem() + "@.service" }

// Instances is a pattern for its running services.
func (u Upstream) Instances() string { return u.Stem() + "@*.service" }

// Secrets is the folder of its secrets.
func (u Upstream) Secrets() string { return filepath.Join(SecretsFolder, string(u)) }

// State is its working folder. For a dynamic account that is a link into /var/lib/private.
func (u Upstream) State() string { return "/var/lib/" + u.Stem() }

// NonstandardHome returns the account's home if it lies outside the folders that ProtectHome= hides, and else "".
func (a Account) NonstandardHome() string {
	home, unresolved := filepath.EvalSymlinks(a.Home)
	info, missing := os.Stat(home)
	// A home that the account does not own, such as /, must not be hidden.
	if unresolved != nil || missing != nil || strings.HasPrefix(home, "/home/") || info.Sys().(*syscall.Stat_t).Uid != a.UID {
		return ""
	}
	return home
}
