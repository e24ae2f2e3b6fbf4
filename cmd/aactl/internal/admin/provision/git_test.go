package provision

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentapprovals/cmd/aactl/internal/admin/system"
	dt "agentapprovals/daemon/tests/daemontest"
)

func TestGitAddress(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := exec.Command("git", "init", "--quiet", "--bare", "bare").Run(); err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		"git@host:me/site.git":           "git@host:me/site.git",
		"git@host:me/":                   "git@host:me/",
		"https://token@host/me/site?k=v": "https://host/me/site",
		"https://host/me/site.git/":      "https://host/me/site.git",
		"ssh://git:word@host:2222/site":  "ssh://git@host:2222/site",
		"bare/":                          dir + "/bare",
		"./all/":                         dir + "/all/",
		"ext::run this":                  "",
		"ftp://host/site":                "",
	} {
		if got, err := gitAddress(t.Context(), system.Account{}, given); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q and %v, want %q", given, got, err, want)
		}
	}
}

// makeKey returns both halves of a key of ssh-keygen's.
func makeKey(t *testing.T, options ...string) (private, public string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	if out, err := exec.Command(dt.NeedProgram(t, "ssh-keygen"), append([]string{"-q", "-f", path, "-C", "my key", "-N", ""}, options...)...).CombinedOutput(); err != nil {
		t.Fatalf("cannot run ssh-keygen: %v %s", err, out)
	}
	first, _ := os.ReadFile(path)
	second, _ := os.ReadFile(path + ".pub")
	return string(first), string(second)
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	take := func(text string) (string, error) {
		path := filepath.Join(t.TempDir(), "key")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		d := &Draft{Request: Request{secrets: []secret{{variable: "KEY", file: path}}}}
		if err := d.readKey(nil); err != nil {
			return "", err
		}
		if err := os.WriteFile(path, []byte(d.secrets[0].value), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := exec.Command("ssh-keygen", "-y", "-f", path).Output()
		return string(out), err
	}
	for _, options := range [][]string{{"-t", "ed25519"}, {"-t", "ecdsa", "-m", "PKCS8"}, {"-t", "rsa", "-b", "1024", "-m", "PEM"}} {
		private, public := makeKey(t, options...)
		saved := "\uFEFF" + strings.ReplaceAll(strings.TrimSpace(private), "\n", "\r\n")
		if got, err := take(saved); err != nil || !strings.Contains(got, strings.Fields(public)[1]) {
			t.Errorf("with %s, ssh reads the stored key as %q, %v", options, got, err)
		}
	}
	private, public := makeKey(t, "-t", "ed25519")
	locked, _ := makeKey(t, "-t", "ed25519", "-a", "1", "-N", "a passphrase")
	lockedPKCS8, _ := makeKey(t, "-t", "ecdsa", "-m", "PKCS8", "-N", "a passphrase")
	for text, cause := range map[string]string{
		locked: "passphrase", lockedPKCS8: "passphrase", public: "public key", private[:200]: "not a whole private key", "": "empty", "-\x00-\x00": "UTF-16",
	} {
		if _, err := take(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q gives %v, want %q", text, err, cause)
		}
	}
}

func TestChooseHostKey(t *testing.T) {
	lines := map[string]string{}
	for name, kind := range map[string]string{"ed": "ed25519", "ec": "ecdsa", "oldEd": "ed25519", "oldEC": "ecdsa"} {
		_, public := makeKey(t, "-t", kind)
		lines[name] = "host " + public
	}
	key := func(name string) hostKey { return parseHostKeys(lines[name], "")[0] }
	for _, c := range []struct{ known, wanted, want string }{
		{"", "", "ask"},
		{"@cert-authority " + lines["oldEd"], "", "ask"},
		{"", "ec", "ec"},
		{"", "oldEd", "does not have the host key"},
		{lines["ec"], "", "ec"},
		{lines["ec"], "ed", "ed"},
		{lines["oldEC"] + lines["ed"], "", "ed"},
		{lines["oldEd"] + lines["ed"], "", "ed"},
		{lines["oldEd"], "", "ssh-keygen -f"},
		{lines["oldEC"], "ed", "ssh-keygen -f"},
		{lines["oldEd"] + lines["ec"], "ed", "ssh-keygen -f"},
		{"@revoked " + lines["ed"], "ed", "is revoked"},
	} {
		wanted := ""
		if c.wanted != "" {
			wanted = key(c.wanted).fingerprint()
		}
		got, trusted, err := chooseHostKey("host", []hostKey{key("ed"), key("ec")}, parseHostKeys(c.known, "known_hosts"), wanted)
		ok := err != nil && len(c.want) > len("ask") && strings.Contains(err.Error(), c.want)
		if err == nil {
			ok = trusted == (c.want != "ask") && (!trusted || lines[c.want] != "" && got.equals(key(c.want)))
		}
		if !ok {
			t.Errorf("with %q known and %q wanted: trusted %t, %v; want %s", c.known, c.wanted, trusted, err, c.want)
		}
	}
}
