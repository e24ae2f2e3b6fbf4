package gate

import (
	"fmt"
	"unicode/utf8"
)

// Limits on an Origin, in bytes.
const (
	MaxProjectBytes = 1024
	MaxLabelBytes   = 255
)

// Origin is where a proposal comes from. It is the agent's word, and proves nothing.
type Origin struct {
	// Project is the folder that the agent works in. Request keys hold within one project.
	Project string `json:"project,omitempty"`
	Branch  string `json:"branch,omitempty"`
	// Host is the name of the program that runs the agent, such as "claude-code".
	Host string `json:"host,omitempty"`
}

// Detail is how the event that proposes something records its origin, which puts it under the log's hash.
func (o Origin) Detail() string {
	if o == (Origin{}) {
		return ""
	}
	return fmt.Sprintf("project %q, branch %q, host %q", o.Project, o.Branch, o.Host)
}

func (o Origin) check() error {
	switch {
	case len(o.Project) > MaxProjectBytes || len(o.Branch) > MaxLabelBytes || len(o.Host) > MaxLabelBytes:
		return Errorf(CodeLimit, "a project has at most %d bytes, and a branch or a host %d", MaxProjectBytes, MaxLabelBytes)
	case !utf8.ValidString(o.Project) || !utf8.ValidString(o.Branch) || !utf8.ValidString(o.Host):
		return Errorf(CodeInvalid, "the project, the branch and the host must be UTF-8")
	}
	return nil
}
