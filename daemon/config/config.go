// Package config reads the daemon's settings.
//
// Nothing is guessed: an unknown key or a bad value is an error with its file, line and cause.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/pelletier/go-toml/v2"

	"agentapprovals/daemon/api"
	"agentapprovals/daemon/config/configfile"
	"agentapprovals/gate"
)

// MaxDocumentBytes keeps the largest document inside a request body, escapes and base64 included.
const MaxDocumentBytes = 1 << 20

const bom = "\uFEFF"

const (
	defaultTTL Duration = "1h"
	maxTTL              = 365 * 24 * time.Hour
)

// Config is a config file, with defaults for what it leaves out.
type Config struct {
	Owner    string   `toml:"owner"`
	TTL      Duration `toml:"ttl"`
	Limits   Limits   `toml:"limits"`
	Document Document `toml:"document"`

	// Lend is for aactl, which mounts these folders for the agent.
	Lend []string `toml:"lend"`

	Upstreams map[string]*Upstream `toml:"upstream"`

	// OwnerUID is Owner resolved, or nil if there is none.
	OwnerUID *uint32 `toml:"-"`

	// path and text are those of the file that errors refer to.
	path string
	text []byte
	// files are all that Load read.
	files []configfile.File
}

// Limits apply to each agent.
type Limits struct {
	Pending           int  `toml:"pending"`
	RequestsPerSecond int  `toml:"requests_per_second"`
	Waiters           int  `toml:"waiters"`
	StoredBytes       Size `toml:"stored_bytes"`
}

// Document is the rules that a proposed document must pass.
type Document struct {
	MaxBytes     int      `toml:"max_bytes"`
	Sections     []string `toml:"sections"`
	Placeholders []string `toml:"placeholders"`
	Title        bool     `toml:"title"`
	HTML         bool     `toml:"html"`
}

// Duration is a length of time, written like "90m", "8h" or "2d".
type Duration string

// Get returns the length, which Parse has checked. It is zero if the key was left out.
func (d Duration) Get() time.Duration {
	v, _ := api.ParseDuration(string(d))
	return v
}

// Size is a number of bytes, written as a whole number or like "1GiB".
type Size int64

// UnmarshalText leaves a text that is not a size as zero, so that validate reports it with its line.
func (s *Size) UnmarshalText(text []byte) error {
	*s = 0
	// ParseBytes would read the decimal comma of "1,5GiB" as 15 GiB.
	if n, err := humanize.ParseBytes(strings.ReplaceAll(string(text), "_", "")); err == nil && !bytes.ContainsRune(text, ',') {
		*s = Size(min(n, math.MaxInt64))
	}
	return nil
}

func defaults() *Config {
	return &Config{
		Limits: Limits{Pending: 100, RequestsPerSecond: 200, Waiters: 1024, StoredBytes: 1 << 30},
		Document: Document{
			MaxBytes:     65536,
			Sections:     []string{"Summary", "Details", "Verification"},
			Placeholders: []string{"TODO", "FIXME", "TBD"},
			Title:        true,
		},
		Upstreams: map[string]*Upstream{},
	}
}

// Parse reads text, and names path in its errors.
func Parse(path string, text []byte) (*Config, error) {
	c := defaults()
	if err := c.decode(path, text); err != nil {
		return nil, err
	}
	if err := c.validate(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) decode(path string, text []byte) error {
	c.path, c.text = path, bytes.TrimPrefix(text, []byte(bom))
	if bytes.HasPrefix(text, []byte{0xFF, 0xFE}) || bytes.HasPrefix(text, []byte{0xFE, 0xFF}) {
		return fmt.Errorf("%s:1: the file is UTF-16; save it as UTF-8", path)
	}
	if err := toml.NewDecoder(bytes.NewReader(c.text)).DisallowUnknownFields().Decode(c); err != nil {
		return c.decodeError(err)
	}
	return nil
}

func (c *Config) validate() error {
	upstreams := c.checkUpstreams() // Their defaults depend on whether ttl is set.
	c.TTL = cmp.Or(c.TTL, defaultTTL)
	return errors.Join(
		c.checkCase(),
		c.resolveOwner(),
		c.checkDuration(c.TTL, time.Millisecond, maxTTL, "ttl"),
		c.checkRange(c.Limits.Pending, 1<<30, "limits", "pending"),
		c.checkRange(c.Limits.RequestsPerSecond, 1<<30, "limits", "requests_per_second"),
		c.checkRange(c.Limits.Waiters, 1024, "limits", "waiters"),
		c.checkSize(c.Limits.StoredBytes, "limits", "stored_bytes"),
		c.checkRange(c.Document.MaxBytes, MaxDocumentBytes, "document", "max_bytes"),
		c.resolveSections(),
		c.checkWords(c.Document.Placeholders, "document", "placeholders"),
		upstreams,
	)
}

func (c *Config) resolveOwner() error {
	if c.Owner == "" {
		return nil
	}
	uid, err := api.LookupUID(c.Owner)
	if err == nil {
		err = gate.CheckUID(uid)
	}
	if err != nil {
		return c.At(err, "owner")
	}
	c.OwnerUID = &uid
	return nil
}

// resolveSections takes the hashes off a name that is written as its heading.
func (c *Config) resolveSections() error {
	for i, name := range c.Document.Sections {
		name = strings.TrimSpace(name)
		text := strings.TrimLeft(name, "#")
		if level := len(name) - len(text); level == 2 {
			name = strings.TrimSpace(strings.TrimSuffix(text, " ##"))
		} else if level > 0 && strings.HasPrefix(text, " ") {
			return c.At(fmt.Errorf("%q is a level-%d heading, and a section is one of level 2; write %q", name, level, text[1:]), "document", "sections")
		}
		c.Document.Sections[i] = name
	}
	return c.checkWords(c.Document.Sections, "document", "sections")
}

func (c *Config) checkDuration(d Duration, least, most time.Duration, key ...string) error {
	v, err := api.ParseDuration(string(d))
	if err != nil {
		return c.At(err, key...)
	}
	if v < least || v > most {
		return c.At(fmt.Errorf("%s is not between %s and %s", d, least, most), key...)
	}
	return nil
}

func (c *Config) checkRange(n, most int, key ...string) error {
	if n < 1 || n > most {
		return c.At(fmt.Errorf("%d is not between 1 and %d", n, most), key...)
	}
	return nil
}

func (c *Config) checkSize(s Size, key ...string) error {
	if s < 1 {
		return c.At(errors.New(`expected a size above zero: a number of bytes, or a string like "500MiB" or "2GiB"`), key...)
	}
	return nil
}

func (c *Config) checkWords(words []string, key ...string) error {
	for _, word := range words {
		if strings.TrimSpace(word) == "" || strings.ContainsAny(word, "\r\n") {
			return c.At(fmt.Errorf("%q is blank or has a line break", word), key...)
		}
	}
	return nil
}
