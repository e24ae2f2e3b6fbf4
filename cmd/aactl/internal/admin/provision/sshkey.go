package provision

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"
)

// MadeKey reports whether the upstream's SSH key is new, so that the remote cannot know it yet.
func (d *Draft) MadeKey() bool { return d.makesKey }

// readKey makes the upstream's SSH key, or reads it. It is stored in the one format that every ssh takes.
func (d *Draft) readKey(in *os.File) (err error) {
	s := &d.secrets[0]
	var key any
	if d.makesKey {
		_, key, err = ed25519.GenerateKey(nil)
	} else if s.value, err = readKeyText(*s, in); err == nil {
		key, err = parseKey(s.value)
	}
	if err == nil {
		s.value, d.publicKey, err = encodeKey(key, "agentapprovals-"+d.Name)
	}
	if err != nil {
		return fmt.Errorf("cannot use the SSH key %s: %w", s.variable, err)
	}
	return nil
}

func readKeyText(s secret, in *os.File) (string, error) {
	switch {
	case s.file != "":
		return readFile(s.file)
	case isTerminal(in):
		return "", fmt.Errorf("a key has several lines; name its file with --secret %s=@FILE, or leave out --secret to have a key made", s.variable)
	}
	return read(in)
}

func parseKey(text string) (any, error) {
	key, err := ssh.ParseRawPrivateKey([]byte(strings.TrimSpace(text)))
	if err == nil {
		return key, nil
	}
	_, locked := errors.AsType[*ssh.PassphraseMissingError](err)
	_, _, _, _, notPublic := ssh.ParseAuthorizedKey([]byte(text))
	switch {
	case text == "":
		return nil, errors.New("it is empty; pipe it in, name a file with =@FILE, or leave out --secret to have a key made")
	case strings.Contains(text, "\x00"):
		return nil, errors.New("it has a NUL byte, as a UTF-16 file does; save it as UTF-8")
	case locked || strings.Contains(text, "BEGIN ENCRYPTED"):
		return nil, errors.New("it has a passphrase, which the unit cannot type; leave out --secret to have a key made, or take the passphrase off a copy with `ssh-keygen -p -N '' -f COPY`")
	case notPublic == nil || strings.Contains(text, "PUBLIC KEY"):
		return nil, errors.New("it is a public key; give the private one, whose file has no .pub")
	case strings.HasPrefix(text, "PuTTY"):
		return nil, errors.New("it is in PuTTY's format; export it as an OpenSSH key")
	}
	return nil, fmt.Errorf("it is not a whole private key of type ed25519, ECDSA or RSA (%w)", err)
}

func encodeKey(key any, comment string) (private, public string, err error) {
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return "", "", err
	}
	block, err := ssh.MarshalPrivateKey(key, comment)
	if err != nil {
		return "", "", err
	}
	return string(pem.EncodeToMemory(block)), publicKeyText(signer.PublicKey()) + " " + comment, nil
}

func publicKeyText(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
