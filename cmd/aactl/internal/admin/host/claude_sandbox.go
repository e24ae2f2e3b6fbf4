package host

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// On Linux, Claude Code allows every Unix socket or none. So we allow them, and hide the folders that
// hold the machine's sockets and Claude Code's own. Its other way, excludedCommands, would run git and
// its hooks with no sandbox, and misses a command that has a pipe, a variable or `git -C`.
var socketFolders = []string{"/run", "/tmp/cc-socks"}

type claudeSandbox struct {
	Network struct {
		AllowAllUnixSockets *bool          `json:"allowAllUnixSockets,omitempty"`
		Rest                jsontext.Value `json:",embed"`
	} `json:"network,omitempty"`
	Filesystem struct {
		DenyRead  []string       `json:"denyRead,omitempty"`
		AllowRead []string       `json:"allowRead,omitempty"`
		Rest      jsontext.Value `json:",embed"`
	} `json:"filesystem,omitempty"`
	Rest jsontext.Value `json:",embed"`
}

func (s claudeSandbox) state(socket string) SandboxState {
	switch allowed := s.Network.AllowAllUnixSockets; {
	case allowed == nil:
		return Blocked
	case !*allowed:
		return Forbidden
	case slices.Contains(s.Filesystem.DenyRead, "/run") && !slices.Contains(s.Filesystem.AllowRead, socket):
		return Blocked
	}
	return Open
}

func claudeSandboxState(text []byte, socket string) (SandboxState, error) {
	s, err := parseClaudeSettings(text)
	return s.Sandbox.state(socket), err
}

// withSocket opens the sandbox for a socket, or closes it again. A user who has already allowed or
// forbidden Unix sockets keeps that choice, and has nothing hidden.
func withSocket(text []byte, socket string, open bool) ([]byte, error) {
	s, err := parseClaudeSettings(text)
	if err != nil {
		return nil, err
	}
	network, files, state := &s.Sandbox.Network, &s.Sandbox.Filesystem, s.Sandbox.state(socket)
	switch {
	case open && state == Blocked:
		if network.AllowAllUnixSockets == nil {
			network.AllowAllUnixSockets, files.DenyRead = new(true), append(without(files.DenyRead, socketFolders...), socketFolders...)
		}
		files.AllowRead = append(without(files.AllowRead, socket), socket)
	case !open && slices.Contains(files.AllowRead, socket):
		if state == Open {
			network.AllowAllUnixSockets = nil
		}
		files.DenyRead, files.AllowRead = without(files.DenyRead, socketFolders...), without(files.AllowRead, socket)
	default:
		return text, nil
	}
	return s.text()
}

func without(list []string, items ...string) []string {
	return slices.DeleteFunc(list, func(item string) bool { return slices.Contains(items, item) })
}
