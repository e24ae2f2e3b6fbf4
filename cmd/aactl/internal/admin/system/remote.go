package system

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"

	"agentapprovals/export/git/remote"
)

// IsRelativeRemote reports whether an address is a relative path. To git, a colon before the first slash names a host or a scheme.
func IsRelativeRemote(address string) bool {
	first, _, _ := strings.Cut(address, "/")
	return first != "" && !strings.Contains(first, ":")
}

// SSHHost is what an account's ssh makes of an address, once it has read its config.
type SSHHost struct {
	// Address has the real host, port and user in the place of an alias.
	remote.Address
	// KnownAs is the name that ssh looks up in the files KnownHosts.
	KnownAs    string
	KnownHosts []string
	// Proxied is whether ssh would connect through another host or a command.
	Proxied bool
}

// ResolveSSH asks ssh, which does not connect for this. run is Run, or an Account's.
func ResolveSSH(ctx context.Context, run func(context.Context, string, ...string) (string, error), a remote.Address) (SSHHost, error) {
	args := []string{"-G"}
	if a.User != "" {
		args = append(args, "-l", a.User)
	}
	if a.Port != "" {
		args = append(args, "-p", a.Port)
	}
	out, err := run(ctx, "ssh", append(args, "--", a.Host)...)
	if err != nil {
		return SSHHost{}, fmt.Errorf("cannot read the SSH config: %w", err)
	}
	settings := map[string]string{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[key] = value
	}
	a.User, a.Host, a.Port = settings["user"], settings["hostname"], settings["port"]
	name := "[" + a.Host + "]:" + a.Port
	if a.Port == "22" {
		a.Port, name = "", a.Host
	}
	return SSHHost{
		Address: a, KnownAs: cmp.Or(settings["hostkeyalias"], name), Proxied: settings["proxyjump"]+settings["proxycommand"] != "",
		KnownHosts: strings.Fields(settings["userknownhostsfile"] + " " + settings["globalknownhostsfile"]),
	}, nil
}

// String returns the address in a spelling that needs no SSH config.
func (h SSHHost) String() string {
	host := h.Host
	if h.Port != "" {
		host = net.JoinHostPort(host, h.Port)
	} else if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	switch {
	case strings.HasPrefix(h.Path, "/"):
		return (&url.URL{Scheme: "ssh", User: url.User(h.User), Host: host, Path: h.Path}).String()
	case h.Port != "":
		// ssh:// would make the path absolute.
		host = "[" + h.Host + ":" + h.Port + "]"
	}
	return h.User + "@" + host + ":" + h.Path
}
