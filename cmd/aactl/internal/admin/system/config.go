package system

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"agentapprovals/daemon/api"
)

const bom = "\uFEFF"

// Config is the text of a config file. An edit changes the bytes that it must and no others.
// What the text means is the daemon's to judge.
type Config []byte

// ReadConfig reads the installed config, which is empty if there is none.
func ReadConfig() (Config, error) {
	text, err := os.ReadFile(api.NewLayout("").Config)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	return text, nil
}

// Owner returns the owner as written, or "".
func (c Config) Owner() string {
	value, _, _ := c.find("owner")
	return value
}

// WithOwner returns the text with another owner: a UID, or a name that needs no escapes.
func (c Config) WithOwner(owner string) Config {
	quoted := `"` + owner + `"`
	if value, start, end := c.find("owner"); end > start {
		if value == owner && strings.ContainsAny(string(c[start]), `"'`) {
			return c
		}
		return slices.Concat(c[:start], Config(quoted), c[end:])
	}
	return slices.Concat(c[:c.start()], Config("owner = "+quoted+c.newline()), c[c.start():])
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

// WithLent returns the text with more folders at the head of that list. A new list follows the owner's line.
func (c Config) WithLent(more []string) Config {
	var items string
	for _, entry := range more {
		items += c.newline() + "  " + Quote(entry) + ","
	}
	c = c.ended()
	at := c.start()
	for _, s := range c.statements() {
		if s.under("lend") {
			at = s.start + bytes.IndexByte(c[s.start:], '[') + 1
			return slices.Concat(c[:at], Config(items), c[at:])
		} else if s.under("owner") {
			_, _, end := c.find("owner")
			at = end + bytes.IndexByte(c[end:], '\n') + 1
		}
	}
	list := "# The program folders that agents may read. After a change, run `sudo aactl setup`." + c.newline() +
		"lend = [" + items + c.newline() + "]" + c.newline()
	return slices.Concat(c[:at], Config(list), c[at:])
}

// start is where the TOML begins.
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

// InstallConfig puts next in the place of old, and puts old back if the daemon would not start with next.
func InstallConfig(ctx context.Context, old, next Config) (changed bool, err error) {
	path := Resolved(api.NewLayout("").Config)
	if changed, err = WriteFile(path, next, 0o644); err != nil {
		return false, err
	}
	refusal := CheckConfig(ctx)
	if refusal == nil {
		return changed, nil
	}
	if _, err := WriteFile(path, old, 0o644); err != nil {
		return true, errors.Join(refusal, err)
	}
	// A fault that was there before is reported at its line in the file as it now stands.
	if err := CheckConfig(ctx); err != nil {
		return false, err
	}
	return false, refusal
}

// CheckConfig has the daemon's program judge the installed config.
func CheckConfig(ctx context.Context) error {
	_, err := Run(ctx, "agentapprovalsd", "--check")
	if exit, ok := errors.AsType[*ExitError](err); ok {
		cause := strings.TrimPrefix(strings.TrimSpace(exit.Output), "agentapprovalsd: ")
		return errors.New(strings.ReplaceAll(cause, "\n", "; "))
	}
	return err
}
