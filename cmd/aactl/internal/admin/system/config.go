package system

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const bom = "\uFEFF"

// The installed config.
const (
	ConfigFolder = "/etc/agentapprovals"
	ConfigPath   = ConfigFolder + "/config.toml"
)

// Config is the text of config.toml. aactl reads only the keys that it needs, and leaves validation to the daemon's program.
type Config []byte

// ReadConfig reads the installed config.toml, which is empty if there is none.
func ReadConfig() (Config, error) {
	text, err := os.ReadFile(ConfigPath)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("cannot read the config: %w; `sudo aactl setup` gives the owner access", err)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	return text, nil
}

// Owner returns the owner as written, or "".
func (c Config) Owner() string {
	value, _, _ := c.find("owner")
	return value
}

// Lent returns the folders that are lent to the agent, or nil if there is no such list.
// A config that cannot be read lends nothing; the daemon's check says what is wrong with it.
func (c Config) Lent() []string {
	var file struct {
		Lend []string `toml:"lend"`
	}
	if toml.Unmarshal(c[c.start():], &file) != nil {
		return nil
	}
	return file.Lend
}

// start returns the offset of the TOML, after any byte order mark.
func (c Config) start() int { return len(c) - len(bytes.TrimPrefix(c, []byte(bom))) }

// find returns the value of a top-level key and the range of bytes that spell it.
func (c Config) find(key string) (value string, start, end int) {
	var p unstable.Parser
	for p.Reset(c[c.start():]); p.NextExpression() && p.Expression().Kind == unstable.KeyValue; {
		e := p.Expression()
		if name := e.Key(); name.Next() && string(name.Node().Data) == key && name.IsLast() {
			start = c.start() + int(e.Value().Raw.Offset)
			return string(e.Value().Data), start, start + int(e.Value().Raw.Length)
		}
	}
	return "", 0, 0
}

// IsBlank reports whether the text holds only comments.
func (c Config) IsBlank() bool {
	return !slices.ContainsFunc(c.statements(), func(s statement) bool { return s.key != nil && !slices.Equal(s.key, []string{"upstream"}) })
}

// Install makes c the installed config.toml, and reports whether that changed anything.
// The file is readable by whoever can enter its folder; see ProtectConfig.
func (c Config) Install() (changed bool, err error) { return WriteFile(Resolved(ConfigPath), c, 0o644) }

const (
	ownerACLFile = "/etc/tmpfiles.d/agentapprovals-owner.conf"
	ownerACL     = `# Written by "aactl setup". It lets the owner read the config, whose folder is closed to agents.
a %s - - - - user::rwx,user:%d:r-x,group::r-x,mask::r-x,other::---
`
)

// ProtectConfig leaves the config's folder readable only by the service and the owner, since an upstream's
// command or URL may contain a key. It closes the folder, not the files, so that an editor cannot undo it.
func ProtectConfig(ctx context.Context, owner Account) error {
	if _, err := WriteFile(ownerACLFile, fmt.Appendf(nil, ownerACL, ConfigFolder, owner.UID), 0o644); err != nil {
		return err
	}
	_, err := Run(ctx, "systemd-tmpfiles", "--create", "agentapprovals.conf", ownerACLFile)
	return err
}
