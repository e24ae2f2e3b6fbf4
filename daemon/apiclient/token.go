package apiclient

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// TokenPath is where, under an agent's home, its token is kept by default.
const TokenPath = ".config/agentapprovals/agent-token"

// NewToken returns a fresh token and the hash that the daemon stores.
func NewToken() (token, hash string) {
	token = "aa_" + rand.Text() + rand.Text()
	return token, gate.Digest([]byte(token))
}

// TokenFile returns the token file that the environment selects.
func TokenFile() string {
	if path := os.Getenv(api.EnvTokenFile); path != "" {
		return path
	}
	return filepath.Join(os.Getenv("HOME"), TokenPath)
}

// ReadToken reads a token file, as an editor or a paste may have left it.
func ReadToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the agent's token: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF"))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s does not hold a token: it must be one line of plain ASCII", path)
	}
	return token, nil
}
