package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"github.com/pelletier/go-toml/v2"

	"agentapprovals/daemon/config/configfile"
)

// Load reads the file at path, and the upstream files beside it. If there are none, the defaults hold.
func Load(path string) (*Config, error) {
	files, err := configfile.Read(path)
	if err != nil {
		return nil, err
	}
	c := defaults()
	if err := c.decode(path, files[0].Text); err != nil {
		return nil, err
	}
	// An upstream that is split over two files is reported first, since each half would seem to lack keys.
	upstreams := maps.Clone(c.Upstreams)
	for _, f := range files[1:] {
		more, err := c.parseUpstreamFile(f)
		if err != nil {
			return nil, cmp.Or(c.checkDuration(cmp.Or(c.TTL, defaultTTL), time.Millisecond, maxTTL, "ttl"), err)
		}
		maps.Copy(upstreams, more)
	}
	if err := c.validate(); err != nil {
		return nil, err
	}
	c.Upstreams, c.files = upstreams, files
	return c, nil
}

// parseUpstreamFile returns the upstream in f, which inherits c's ttl.
func (c *Config) parseUpstreamFile(f configfile.File) (map[string]*Upstream, error) {
	part := &Config{TTL: c.TTL}
	if err := part.decode(f.Path, f.Text); err != nil {
		return nil, err
	}
	for key, line := range part.keys() {
		if key[0] != "upstream" || len(key) > 1 && key[1] != f.Upstream {
			return nil, part.errorAt(line, key, fmt.Sprintf("this file may hold only the tables of [upstream.%s]", f.Upstream))
		}
	}
	for name := range part.Upstreams {
		if c.Upstreams[name] != nil {
			return nil, part.At(fmt.Errorf("it is also at %s:%d; keep all of an upstream's tables in one file", c.path, c.line("upstream", name)), "upstream", name)
		}
	}
	return part.Upstreams, errors.Join(part.checkCase(), part.checkUpstreams())
}

// Changed reports whether the files on disk now differ from those that c was loaded from, so that a reload is due.
// Comments, layout and the lend list, which only aactl uses, do not count.
func (c *Config) Changed() bool {
	files, err := configfile.Read(c.path)
	return err != nil || !slices.EqualFunc(files, c.files, func(a, b configfile.File) bool {
		return bytes.Equal(a.Text, b.Text) || reflect.DeepEqual(daemonValues(a), daemonValues(b))
	})
}

// daemonValues returns the values in a file that the daemon uses, or nil if it is not TOML.
func daemonValues(f configfile.File) map[string]any {
	values := map[string]any{}
	if toml.Unmarshal(bytes.TrimPrefix(f.Text, []byte(bom)), &values) != nil {
		return nil
	}
	delete(values, "lend")
	return values
}

// MakePrivate closes each file that holds an upstream to other accounts, since a command or URL may contain a key.
// It is for a --dir daemon, whose folder agents must be able to enter.
func (c *Config) MakePrivate() error {
	for _, f := range c.files {
		info, err := os.Stat(f.Path)
		if err != nil || info.Mode().Perm()&0o077 == 0 || daemonValues(f)["upstream"] == nil {
			continue
		}
		if err := makePrivate(f); err != nil {
			return fmt.Errorf("cannot keep agents from reading %s; give it to UID %d: %w", f.Path, os.Geteuid(), err)
		}
	}
	return nil
}

func makePrivate(f configfile.File) error {
	if os.Chmod(f.Path, 0o600) == nil {
		return nil
	}
	// The daemon cannot change the mode of root's file, but in its own folder it can replace it with a private copy.
	private, err := renameio.TempFile(filepath.Dir(f.Path), f.Path)
	if err != nil {
		return err
	}
	if _, err := private.Write(f.Text); err != nil {
		return errors.Join(err, private.Cleanup())
	}
	return private.CloseAtomicallyReplace()
}
