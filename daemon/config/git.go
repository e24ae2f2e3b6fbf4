package config

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	// gitAddress keeps out options, other protocols and passwords. The upstream reads the rest of the address.
	gitAddress = regexp.MustCompile(`^(/|file:///|https?://[^/@]+/|ssh://([^-/:@][^/:@]*@)?[^-/@][^/@]*/|(\w[\w.+-]*@)?(\w[\w.-]*|\[[\w:][\w:.-]*\]):([^:/-]|/[^/]|/$))[^\pC]*$`)
	hostKey    = regexp.MustCompile(`^([\w@.-]+ [\w+/]+=*( [^\pC]*)?)?$`)
)

// checkGit checks the keys of a git upstream, and gives it its defaults.
func (c *Config) checkGit(u *Upstream, key func(...string) []string) error {
	if u.Git == "" {
		if u.HostKey+u.SecretEnv != "" || u.MaxPack != nil {
			return c.At(errors.New("host_key, secret_env and max_pack go with git"), key()...)
		}
		return nil
	}
	parsed, _ := url.Parse(u.Git)
	switch {
	case parsed != nil && parsed.User != nil && !gitAddress.MatchString(u.Git):
		return c.At(errors.New("agents can see the address, so a login does not belong in it; give the token as a secret, as TOKEN or USER:TOKEN"), key("git")...)
	case !gitAddress.MatchString(u.Git):
		return c.At(errors.New("write it like git@host:me/site.git, ssh://git@host/me/site.git, https://host/me/site.git or /srv/git/site.git"), key("git")...)
	case strings.HasPrefix(u.Git, "http://") && checkURL(u.Git) != nil:
		return c.At(checkURL(u.Git), key("git")...)
	case !hostKey.MatchString(u.HostKey):
		return c.At(errors.New(`write it like "ssh-ed25519 AAAA...", with no host name before it`), key("host_key")...)
	case slices.ContainsFunc(u.Read, func(tool string) bool { return tool != "fetch" }):
		return c.At(errors.New("only fetch can be a read"), key("read")...)
	}
	for tool, w := range u.Write {
		if w.Before != nil || w.After != "" || w.Undo != nil {
			return c.At(errors.New("a git upstream reads its refs by itself, so its table takes only name, label and rules"), key("write", tool)...)
		}
	}
	if len(u.Read) == 0 && !slices.Contains(u.Deny, "fetch") {
		u.Read = []string{"fetch"}
	}
	// A push that expires cannot be renewed, so it gets longer than other plans.
	u.TTL, u.MaxPack = cmp.Or(u.TTL, c.TTL, "1d"), cmp.Or(u.MaxPack, new(Size(500<<20)))
	return c.checkSize(*u.MaxPack, key("max_pack")...)
}
