package host

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"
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
	Nested *bool          `json:"enableWeakerNestedSandbox,omitempty"`
	Rest   jsontext.Value `json:",embed"`
}

// claudeSockets edits the sandbox's settings for one machine.
type claudeSockets struct {
	// needsNested is set where /proc/sys is read-only, as in many containers. With sockets allowed,
	// bubblewrap writes there, and no command would start but in Claude Code's mode for containers.
	needsNested bool
}

func newClaudeSockets() claudeSockets {
	var fs unix.Statfs_t
	return claudeSockets{needsNested: unix.Statfs("/proc/sys/user", &fs) == nil && fs.Flags&unix.ST_RDONLY != 0}
}

func (c claudeSockets) state(text []byte, socket string) (SandboxState, error) {
	s, err := parseClaudeSettings(text)
	return c.stateOf(s.Sandbox, socket), err
}

func (c claudeSockets) stateOf(s claudeSandbox, socket string) SandboxState {
	switch allowed := s.Network.AllowAllUnixSockets; {
	case allowed != nil && !*allowed, c.needsNested && s.Nested != nil && !*s.Nested:
		return Forbidden
	case allowed == nil, c.needsNested && s.Nested == nil:
		return Blocked
	case slices.Contains(s.Filesystem.DenyRead, "/run") && !slices.Contains(s.Filesystem.AllowRead, socket):
		return Blocked
	case c.needsNested:
		return OpenNested
	}
	return Open
}

// change opens the sandbox for a socket, or closes it again. A user who has already allowed or
// forbidden Unix sockets keeps that choice, and has nothing hidden.
func (c claudeSockets) change(text []byte, socket string, open bool) ([]byte, error) {
	s, err := parseClaudeSettings(text)
	if err != nil {
		return nil, err
	}
	network, files, state := &s.Sandbox.Network, &s.Sandbox.Filesystem, c.stateOf(s.Sandbox, socket)
	switch {
	case open && state == Blocked:
		if network.AllowAllUnixSockets == nil {
			network.AllowAllUnixSockets, files.DenyRead = new(true), append(without(files.DenyRead, socketFolders...), socketFolders...)
		}
		if c.needsNested {
			s.Sandbox.Nested = new(true)
		}
		files.AllowRead = append(without(files.AllowRead, socket), socket)
	case !open && slices.Contains(files.AllowRead, socket):
		if allowed := network.AllowAllUnixSockets; allowed != nil && *allowed {
			network.AllowAllUnixSockets = nil
		}
		if state == OpenNested {
			s.Sandbox.Nested = nil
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
