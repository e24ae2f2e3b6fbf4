package wire

import (
	"fmt"

	"agentapprovals/gate"
)

// Address is where a server is: a command or a URL.
type Address struct {
	Command []string `toml:"command" json:"command,omitempty"`
	URL     string   `toml:"url" json:"url,omitempty"`
	// HeaderEnv names, for each secret HTTP header, the variable that holds its value.
	HeaderEnv map[string]string `toml:"header_env" json:"headerEnv,omitempty"`
}

// Digest changes whenever the address does. Stored plans hold it, so its format must not change.
func (a Address) Digest() string {
	return gate.Digest(fmt.Appendf(nil, "%q %q %q", a.Command, a.URL, a.HeaderEnv))
}
