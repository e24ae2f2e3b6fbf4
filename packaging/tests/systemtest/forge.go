//go:build system

package systemtest

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"strings"
	"testing"
)

// GitAccount owns a Forge's repositories.
const GitAccount = "git"

// The tokens that a Forge takes over HTTPS, with any user name.
const (
	WriteToken = "made-up-write-token-7Hq2"
	ReadToken  = "made-up-read-token-4Kx9"
)

// Forge serves git repositories on a machine's loopback, through a real sshd and through git's own HTTP backend.
//
//	f := m.StartForge(t)
//	f.Create(t, "site", "~owner/project")  // a copy of that repository's branches, or empty for ""
//	f.AddSSH(t, "site", "site")            // `aactl upstream add`, and the key is registered; or AddHTTPS
//	f.Git(t, "site", "log -1 --format=%s main")
type Forge struct {
	m *Machine
	// Fingerprint is that of sshd's ed25519 host key.
	Fingerprint string
	webURL      string
}

const forgeHome = "/srv/git"

// The tests fail logins on purpose, for which a newer sshd would shut them out.
const startSSH = `useradd --system --create-home --home-dir ` + forgeHome + ` --shell /usr/bin/git-shell git
chmod 700 ~git; install -d -o git -m 700 ~git/.ssh; install -o git -m 600 /dev/null ~git/.ssh/authorized_keys
mkdir -p /run/sshd
if sshd -T | grep -q ^persourcepenalties; then echo 'PerSourcePenalties no' >/etc/ssh/sshd_config.d/forge.conf; fi
printf 'Port 22\nPort 2222\n' >>/etc/ssh/sshd_config.d/forge.conf
systemctl start ssh
ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub | cut -d' ' -f2`

// StartForge starts both servers. sshd has the ports 22 and 2222, and the machine trusts the HTTPS server's certificate.
func (m *Machine) StartForge(t testing.TB) *Forge {
	t.Helper()
	f := &Forge{m: m, Fingerprint: strings.TrimSpace(m.Must(t, Root, startSSH))}
	server := httptest.NewUnstartedServer(http.HandlerFunc(f.serveHTTP))
	server.Listener.Close()
	server.Listener, server.Config.ErrorLog = m.Listen(t), log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	f.webURL = server.URL
	m.Write(t, "/etc/ssl/certs/ca-certificates.crt", 0o644, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return f
}

// serveHTTP runs outside the machine, so no file or process in there has the tokens but those under test.
func (f *Forge) serveHTTP(w http.ResponseWriter, r *http.Request) {
	switch _, token, _ := r.BasicAuth(); {
	case token != WriteToken && token != ReadToken:
		w.Header().Set("WWW-Authenticate", `Basic realm="forge"`)
		http.Error(w, "Invalid token.", http.StatusUnauthorized)
		return
	case token == ReadToken && strings.Contains(r.URL.String(), "git-receive-pack"):
		http.Error(w, "This token cannot write.", http.StatusForbidden)
		return
	}
	// CGI takes no chunked body.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	r.Header.Del("Authorization")
	backend := cgi.Handler{
		Path: "/usr/bin/nsenter", Dir: "/", Stderr: io.Discard, Env: []string{"GIT_PROJECT_ROOT=" + forgeHome, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=git", "PATH=/usr/bin:/bin"},
		Args: []string{"--target", f.m.leader, "--all", "setpriv", "--reuid=git", "--regid=git", "--clear-groups", "git", "http-backend"},
	}
	backend.ServeHTTP(w, r)
}

// Path returns a repository's folder.
func (f *Forge) Path(repo string) string { return forgeHome + "/" + repo + ".git" }

// SSH returns a repository's SSH address.
func (f *Forge) SSH(repo string) string { return "git@localhost:" + repo + ".git" }

// HTTPS returns a repository's HTTPS address.
func (f *Forge) HTTPS(repo string) string { return f.webURL + "/" + repo + ".git" }

// Create makes a repository. Unless from is empty it has the branches and tags of that one, whose path a shell expands.
func (f *Forge) Create(t testing.TB, repo, from string) {
	t.Helper()
	f.m.Must(t, GitAccount, "git init -q --bare -b main "+f.Path(repo))
	if from != "" {
		f.m.Must(t, Root, `sudo -u "$(stat -c %U `+from+`)" git -C `+from+` bundle create -q - --branches --tags >/srv/seed.bundle`)
		f.Git(t, repo, "fetch -q /srv/seed.bundle 'refs/*:refs/*'")
	}
}

// Git runs git in a repository, and returns its output without the space around it.
func (f *Forge) Git(t testing.TB, repo, arguments string) string {
	t.Helper()
	return strings.TrimSpace(f.m.Must(t, GitAccount, "git -C "+f.Path(repo)+" "+arguments))
}

// Register lets a public key read and write over SSH. It may begin with options, as in authorized_keys.
func (f *Forge) Register(t testing.TB, publicKey string) {
	t.Helper()
	f.m.Must(t, GitAccount, "cat >>.ssh/authorized_keys <<'END'\n"+strings.TrimSpace(publicKey)+"\nEND")
}

// AddSSH adds an upstream for a repository as the owner would, and registers the key that was made for it.
func (f *Forge) AddSSH(t testing.TB, upstream, repo string) {
	t.Helper()
	f.Register(t, f.m.Must(t, Owner, "set -o pipefail; sudo aactl upstream add "+upstream+" --git "+f.SSH(repo)+" --host-key "+f.Fingerprint+" --json | jq -r .publicKey"))
}

// AddHTTPS adds an upstream for a repository, with WriteToken.
func (f *Forge) AddHTTPS(t testing.TB, upstream, repo string) {
	t.Helper()
	f.m.Must(t, Owner, "sudo aactl upstream add "+upstream+" --git "+f.HTTPS(repo)+" <<<"+WriteToken)
}
