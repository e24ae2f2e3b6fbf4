package provision

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/gate/escape"
)

// hostKey is a server's key, as a known_hosts file or the server itself gives it.
type hostKey struct {
	ssh.PublicKey
	file    string
	revoked bool
}

func (k hostKey) equals(other hostKey) bool { return bytes.Equal(k.Marshal(), other.Marshal()) }

func (k hostKey) fingerprint() string { return ssh.FingerprintSHA256(k) }

// parseHostKeys reads lines in the format of known_hosts. It skips certificate authorities, since one key is pinned.
func parseHostKeys(text, file string) (keys []hostKey) {
	for line := range strings.Lines(text) {
		// The parser refuses a comment of several words, which ssh allows.
		words, n := strings.Fields(line), 3
		if strings.HasPrefix(line, "@") {
			n++
		}
		marker, _, key, _, _, err := ssh.ParseKnownHosts([]byte(strings.Join(words[:min(n, len(words))], " ")))
		if err == nil && marker != "cert-authority" {
			keys = append(keys, hostKey{key, file, marker == "revoked"})
		}
	}
	return keys
}

// fingerprintOf takes a fingerprint, a public key, or a line of known_hosts.
func fingerprintOf(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" || strings.HasPrefix(text, "SHA256:") {
		return strings.TrimRight(text, "="), nil
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return "", errors.New(`a host key is the server's public key, like "ssh-ed25519 AAAA...", or its fingerprint, which starts with "SHA256:"`)
	}
	return ssh.FingerprintSHA256(key), nil
}

// pinHostKey returns the value for host_key. wanted is what the owner has said that it is, or "".
func (d *Draft) pinHostKey(ctx context.Context, host system.SSHHost, wanted string) (string, error) {
	wanted, err := fingerprintOf(wanted)
	if err != nil {
		return "", err
	}
	offered, err := scanHostKeys(ctx, d.owner, host)
	if err != nil {
		return "", err
	}
	known, err := knownHostKeys(ctx, d.owner, host)
	if err != nil {
		return "", err
	}
	key, trusted, err := chooseHostKey(host.KnownAs, offered, known, wanted)
	if err == nil && !trusted {
		err = d.confirmHostKey(host.KnownAs, key)
	}
	if err != nil {
		return "", err
	}
	d.HostKey = key.Type() + " " + key.fingerprint()
	return publicKeyText(key), nil
}

// scanHostKeys returns the keys that the server offers, the best first.
func scanHostKeys(ctx context.Context, owner system.Account, host system.SSHHost) ([]hostKey, error) {
	port := cmp.Or(host.Port, "22")
	out, err := owner.Run(ctx, "ssh-keyscan", "-T", "10", "-t", "ed25519,ecdsa,rsa", "-p", port, "--", host.Host)
	if keys := parseHostKeys(out, ""); len(keys) > 0 {
		// ECDSA comes between the two.
		rank := map[string]int{ssh.KeyAlgoED25519: -1, ssh.KeyAlgoRSA: 1}
		slices.SortFunc(keys, func(a, b hostKey) int { return rank[a.Type()] - rank[b.Type()] })
		return keys, nil
	}
	advice := "check the address, and that the server is up"
	if host.Proxied {
		advice = "your ssh goes there through ProxyJump or ProxyCommand, and the upstream's unit can only connect directly"
	}
	if _, ran := errors.AsType[*system.ExitError](err); ran || err == nil {
		err = fmt.Errorf("no SSH server answers on port %s of %s; %s", port, host.Host, advice)
	}
	return nil, err
}

// knownHostKeys returns what the owner's and the system's known_hosts say of a host.
func knownHostKeys(ctx context.Context, owner system.Account, host system.SSHHost) (keys []hostKey, err error) {
	for _, file := range host.KnownHosts {
		if !exists(file) {
			continue
		}
		// It ends with status 1 if it finds none.
		out, err := owner.Run(ctx, "ssh-keygen", "-q", "-F", host.KnownAs, "-f", file)
		if exit, ok := errors.AsType[*system.ExitError](err); err != nil && (!ok || exit.Status != 1) {
			return nil, fmt.Errorf("cannot read %s: %w", file, err)
		}
		keys = append(keys, parseHostKeys(out, file)...)
	}
	return keys, nil
}

// chooseHostKey picks the offered key to pin, and reports whether known_hosts or the wanted fingerprint vouches for it.
func chooseHostKey(name string, offered, known []hostKey, wanted string) (key hostKey, trusted bool, err error) {
	revoked := slices.DeleteFunc(slices.Clone(known), func(k hostKey) bool { return !k.revoked })
	known = slices.DeleteFunc(slices.Clone(known), func(k hostKey) bool { return k.revoked })
	isKnown := func(k hostKey) bool { return slices.ContainsFunc(known, k.equals) }
	firstKnown := slices.IndexFunc(offered, isKnown)
	at := max(firstKnown, 0)
	if wanted != "" {
		if at = slices.IndexFunc(offered, func(k hostKey) bool { return k.fingerprint() == wanted }); at < 0 {
			return key, false, fmt.Errorf("%s does not have the host key %s; it offers %s %s. Check the key with whoever runs the server, since another machine may be answering in its place",
				name, wanted, offered[0].Type(), offered[0].fingerprint())
		}
	}
	key = offered[at]
	if i := slices.IndexFunc(revoked, key.equals); i >= 0 {
		return key, false, fmt.Errorf("the host key of %s, %s, is revoked in %s", name, key.fingerprint(), revoked[i].file)
	}
	// A server has a key of each type, and known_hosts may have only one of them.
	if i := slices.IndexFunc(known, func(k hostKey) bool { return firstKnown < 0 || k.Type() == key.Type() }); i >= 0 && !isKnown(key) {
		return key, false, fmt.Errorf("the host key of %s is %s, but %s has %s. Another machine may be answering in its place. If the server's key has really changed, run `ssh-keygen -f %s -R %s` and try again",
			name, key.fingerprint(), known[i].file, known[i].fingerprint(), escape.Word(known[i].file), escape.Word(name))
	}
	return key, wanted != "" || isKnown(key), nil
}

func (d *Draft) confirmHostKey(name string, key hostKey) error {
	if d.Confirm == nil {
		return fmt.Errorf("%s is not in known_hosts, and its %s host key has the fingerprint %s. Compare that with the one that the server's operator publishes, then add: --host-key %[3]s",
			name, key.Type(), key.fingerprint())
	}
	yes, err := d.Confirm("Is that the server's key?", fmt.Sprintf("%s is not in known_hosts. Its %s host key has this fingerprint:", name, key.Type()),
		"  "+key.fingerprint(), "Compare it with the one that the server's operator publishes.")
	if err == nil && !yes {
		err = errors.New("the host key was not accepted, so nothing was added")
	}
	return err
}
