package git

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"agentapprovals/export/git/remote"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate/escape"
)

// login is how git proves itself to the remote, and the remote to git. No secret is in an argument.
type login struct {
	options, env []string
	// control is the socket of a shared SSH connection.
	control string
}

// newLogin writes what files it needs to the folder private.
func newLogin(address remote.Address, config wire.Address, private string) (l login, err error) {
	l.env = []string{"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS="}
	secret := strings.TrimSpace(strings.TrimPrefix(os.Getenv(config.SecretEnv), "\uFEFF"))
	switch {
	case config.SecretEnv != "" && secret == "":
		err = fmt.Errorf("its secret %s is not set", config.SecretEnv)
	case address.Scheme == remote.SSH:
		err = l.useSSH(secret, config.HostKey, private)
	case address.Scheme != remote.File && secret != "":
		err = l.useToken(secret, config.Git)
	}
	return l, err
}

func (l *login) useSSH(key, hostKey, private string) (err error) {
	l.control = filepath.Join(private, "ssh")
	// A push and its read-back share one connection, since a forge's handshake takes longer than either.
	options := []string{
		"BatchMode=yes", "StrictHostKeyChecking=yes", "UpdateHostKeys=no", "ConnectTimeout=15", "ServerAliveInterval=10",
		"ControlMaster=auto", "ControlPersist=20", `ControlPath="` + l.control + `"`,
	}
	file := func(name, text string) string {
		path := filepath.Join(private, name)
		err = cmp.Or(err, os.WriteFile(path, []byte(strings.ReplaceAll(text, "\r", "")+"\n"), 0o600))
		return `"` + path + `"`
	}
	if key != "" {
		options = append(options, "IdentityFile="+file("key", key), "IdentitiesOnly=yes", "IdentityAgent=none")
	}
	if hostKey != "" {
		options = append(options, "UserKnownHostsFile="+file("known_hosts", "remote "+hostKey), "HostKeyAlias=remote", "GlobalKnownHostsFile=/dev/null")
	}
	command := cmp.Or(os.Getenv("GIT_SSH_COMMAND"), "ssh")
	for _, option := range options {
		command += " -o " + escape.Word(option)
	}
	l.env = append(l.env, "GIT_SSH_COMMAND="+command, "GIT_SSH_VARIANT=ssh")
	return err
}

// useToken gives the token to the remote's own host only, so that a redirect cannot take it elsewhere.
func (l *login) useToken(secret, address string) error {
	if strings.ContainsAny(secret, "\r\n") {
		return errors.New("its token has more than one line")
	}
	user, token, named := strings.Cut(secret, ":")
	if !named {
		user, token = "x-access-token", secret
	}
	u, err := url.Parse(address)
	if err != nil {
		return err
	}
	const helper = `!f() { printf 'username=%s\npassword=%s\n' "$AA_GIT_USER" "$AA_GIT_TOKEN"; }; f`
	l.options = []string{"-c", "credential.helper=", "-c", "credential." + u.Scheme + "://" + u.Host + ".helper=" + helper}
	l.env = append(l.env, "AA_GIT_USER="+user, "AA_GIT_TOKEN="+token)
	return nil
}

// disconnect ends the shared SSH connection once the commands that use it have ended.
func (l *login) disconnect() {
	if _, err := os.Stat(l.control); err == nil {
		_ = exec.Command("ssh", "-F", "none", "-S", l.control, "-O", "stop", "remote").Run() // It would end by itself soon.
	}
}
