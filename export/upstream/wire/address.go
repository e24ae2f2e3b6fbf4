package wire

import (
	"fmt"

	"agentapprovals/gate"
)

// Address is where an upstream is: a command, a URL or a git remote.
type Address struct {
	Command []string `toml:"command" json:"command,omitempty"`
	URL     string   `toml:"url" json:"url,omitempty"`
	// HeaderEnv names, for each secret HTTP header, the variable that holds its value.
	HeaderEnv map[string]string `toml:"header_env" json:"headerEnv,omitempty"`

	Git string `toml:"git" json:"git,omitempty"`
	// HostKey is the SSH server's public key, and SecretEnv the variable that holds the SSH key or the HTTPS token.
	HostKey   string `toml:"host_key" json:"hostKey,omitempty"`
	SecretEnv string `toml:"secret_env" json:"secretEnv,omitempty"`
}

// Digest changes whenever the address does. Stored plans hold it, so its format must not change.
func (a Address) Digest() string {
	if a.Git != "" {
		return gate.Digest(fmt.Appendf(nil, "git %q %q %q", a.Git, a.HostKey, a.SecretEnv))
	}
	return gate.Digest(fmt.Appendf(nil, "%q %q %q", a.Command, a.URL, a.HeaderEnv))
}

// Remote reports whether a call takes effect elsewhere, where the gate cannot stop it.
func (a Address) Remote() bool { return len(a.Command) == 0 }
