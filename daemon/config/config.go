// Package config reads the daemon's settings.
//
// Nothing is guessed: an unknown key or a bad value is an error with its file, line and cause.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// maxDocumentBytes keeps the largest document inside a request body, escapes and base64 included.
const maxDocumentBytes = 1 << 20

const maxTTL = 365 * 24 * time.Hour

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

	path string
	text []byte
}

// Limits hold for each agent.
type Limits struct {
	Pending           int   `toml:"pending"`
	RequestsPerSecond int   `toml:"requests_per_second"`
	Waiters           int   `toml:"waiters"`
	StoredBytes       int64 `toml:"stored_bytes"`
}

// Document is the checks of a document.
type Document struct {
	MaxBytes     int      `toml:"max_bytes"`
	Sections     []string `toml:"sections"`
	Placeholders []string `toml:"placeholders"`
}

// Duration is a length of time, written like "90m" or "8h".
type Duration string

// Get returns the length, which Parse has checked. It is zero if the key was left out.
func (d Duration) Get() time.Duration {
	v, _ := time.ParseDuration(string(d))
	return v
}

// Load reads the file at path. If there is none, the defaults hold.
func Load(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	return Parse(path, text)
}

// Parse reads text, and names path in its errors.
func Parse(path string, text []byte) (*Config, error) {
	c := &Config{
		TTL:    "1h",
		Limits: Limits{Pending: 100, RequestsPerSecond: 200, Waiters: 1024, StoredBytes: 1 << 30},
		Document: Document{
			MaxBytes:     65536,
			Sections:     []string{"Summary", "Details", "Verification"},
			Placeholders: []string{"TODO", "FIXME", "TBD"},
		},
		path: path,
		text: bytes.TrimPrefix(text, []byte("\uFEFF")),
	}
	if bytes.HasPrefix(text, []byte{0xFF, 0xFE}) || bytes.HasPrefix(text, []byte{0xFE, 0xFF}) {
		return nil, fmt.Errorf("%s:1: the file is UTF-16; save it as UTF-8", path)
	}
	if err := toml.NewDecoder(bytes.NewReader(c.text)).DisallowUnknownFields().Decode(c); err != nil {
		return nil, c.decodeError(err)
	}
	if err := c.validate(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) validate() error {
	return errors.Join(
		c.checkCase(),
		c.resolveOwner(),
		c.checkDuration(c.TTL, time.Millisecond, maxTTL, "ttl"),
		c.checkRange(c.Limits.Pending, 1<<30, "limits", "pending"),
		c.checkRange(c.Limits.RequestsPerSecond, 1<<30, "limits", "requests_per_second"),
		c.checkRange(c.Limits.Waiters, 1024, "limits", "waiters"),
		c.checkRange(c.Document.MaxBytes, maxDocumentBytes, "document", "max_bytes"),
		c.checkWords(c.Document.Sections, "document", "sections"),
		c.checkWords(c.Document.Placeholders, "document", "placeholders"),
		c.checkUpstreams(),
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

func (c *Config) checkDuration(d Duration, least, most time.Duration, key ...string) error {
	v, err := time.ParseDuration(string(d))
	if err != nil {
		return c.At(fmt.Errorf(`%q is not a length of time; write it like "45s", "30m" or "48h"`, d), key...)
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

func (c *Config) checkWords(words []string, key ...string) error {
	for _, word := range words {
		if strings.TrimSpace(word) == "" || strings.ContainsAny(word, "\r\n") {
			return c.At(fmt.Errorf("%q is blank or has a line break", word), key...)
		}
	}
	return nil
}
