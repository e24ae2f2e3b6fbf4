package host

import (
	"fmt"
	"path/filepath"
)

// SandboxState says whether git and aacall can reach the gate while a host's own sandbox is on.
type SandboxState string

// The states of a sandbox.
const (
	Open SandboxState = "open"
	// OpenNested is open, with Claude Code's weaker sandbox for containers.
	OpenNested SandboxState = "open-nested"
	Blocked    SandboxState = "blocked"
	// Forbidden is blocked by a setting of the user's own, which is never overridden.
	Forbidden SandboxState = "forbidden"
)

// SandboxReport is what `aactl host sandbox` prints as JSON.
type SandboxReport struct {
	Host    string       `json:"host"`
	Sandbox SandboxState `json:"sandbox"`
}

// sandbox is the file that opens a host's sandbox for the agent socket, and how to change and read its text.
type sandbox struct {
	file   settings
	change func(text []byte, socket string, open bool) ([]byte, error)
	state  func(text []byte, socket string) (SandboxState, error)
}

// SetSandbox adds the settings that let git and aacall reach the agent socket, or takes them out. The host need not be installed.
func (h Host) SetSandbox(socket string, open bool) error {
	socket, err := filepath.Abs(socket)
	if err != nil {
		return err
	}
	return h.sandbox.file.edit(func(text []byte) ([]byte, error) { return h.sandbox.change(text, socket, open) })
}

// Sandbox reads the account's own settings. A project's or an administrator's can still override them.
func (h Host) Sandbox(socket string) (SandboxState, error) {
	socket, err := filepath.Abs(socket)
	if err != nil {
		return "", err
	}
	path, text, err := h.sandbox.file.read()
	if err != nil {
		return "", err
	}
	state, err := h.sandbox.state(text, socket)
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", path, err)
	}
	return state, nil
}

// Describe puts a state into words.
func (h Host) Describe(state SandboxState) string {
	switch state {
	case Open:
		return h.Name + "'s sandbox lets git and aacall reach the gate"
	case OpenNested:
		return h.Name + "'s sandbox lets git and aacall reach the gate, in its weaker mode for containers, since /proc/sys is read-only here"
	case Forbidden:
		return h.Name + "'s sandbox keeps git and aacall from the gate, because its settings.json sets allowAllUnixSockets, or in a container enableWeakerNestedSandbox, to false"
	default:
		return h.Name + "'s sandbox keeps git and aacall from the gate"
	}
}
