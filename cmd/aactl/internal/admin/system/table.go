package system

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// Table is as much of an upstream's table as its unit depends on.
type Table struct {
	Command   []string          `toml:"command"`
	URL       string            `toml:"url"`
	HeaderEnv map[string]string `toml:"header_env"`
	Read      *[]string         `toml:"read"`
	Deny      []string          `toml:"deny"`
	Write     map[string]any    `toml:"write"`
}

// Tables returns the upstreams by name.
func (c Config) Tables() (map[string]Table, error) {
	var file struct {
		Upstream map[string]Table `toml:"upstream"`
	}
	err := toml.Unmarshal(c[c.start():], &file)
	return file.Upstream, err
}

// statement is a header, a key with its value, or a comment, up to the start of the next one.
type statement struct {
	start, end int
	header     bool
	// path is the whole key, and nil for a comment.
	path []string
	// name is where a header's second key is spelt.
	name unstable.Range
}

func (s statement) under(path ...string) bool {
	return len(s.path) >= len(path) && slices.Equal(s.path[:len(path)], path)
}

func (c Config) statements() (all []statement) {
	p := unstable.Parser{KeepComments: true}
	var table []string
	for p.Reset(c[c.start():]); p.NextExpression(); {
		e, s := p.Expression(), statement{end: len(c)}
		at := e.Raw
		if e.Kind != unstable.Comment {
			for keys := e.Key(); keys.Next(); {
				at = keys.Node().Raw
				if s.path = append(s.path, string(keys.Node().Data)); len(s.path) == 2 {
					s.name = at
				}
			}
			if s.header = e.Kind != unstable.KeyValue; s.header {
				table = s.path
			} else {
				s.path = slices.Concat(table, s.path)
			}
		}
		s.start = max(bytes.LastIndexByte(c[:c.start()+int(at.Offset)], '\n')+1, c.start())
		if len(all) > 0 {
			all[len(all)-1].end = s.start
		}
		all = append(all, s)
	}
	return all
}

// Without returns the text less an upstream's tables, or one key of them, and the comments inside.
func (c Config) Without(name string, key ...string) Config {
	path := append([]string{"upstream", name}, key...)
	var out Config
	done, inside := 0, false
	for _, s := range c.statements() {
		if s.path == nil {
			continue
		}
		if s.under(path...) {
			if !inside {
				out = append(out, c[done:s.start]...)
			}
			done = s.end
		}
		inside = s.under(path...)
	}
	if done == len(c) && bytes.HasSuffix(out, []byte("\n"+c.newline())) {
		return out[:len(out)-len(c.newline())]
	}
	return append(out, c[done:]...)
}

func (c Config) newline() string {
	if bytes.Contains(c, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// ended returns the text with a last line end.
func (c Config) ended() Config {
	if len(c) == c.start() || c[len(c)-1] == '\n' {
		return c
	}
	return slices.Concat(c, Config(c.newline()))
}

// With returns the text with one key of an upstream's table set to a TOML value.
func (c Config) With(name, key, value string) (Config, error) {
	c = c.Without(name, key).ended()
	for _, s := range c.statements() {
		if s.header && len(s.path) == 2 && s.under("upstream", name) {
			at := s.start + bytes.IndexByte(c[s.start:], '\n') + 1
			return slices.Concat(c[:at], Config(key+" = "+value+c.newline()), c[at:]), nil
		}
	}
	return nil, fmt.Errorf("cannot set %s: upstream %s has no [upstream.%s] line of its own; write it that way", key, name, tableKey(name))
}

// WithRecipe appends the tables of the one upstream in recipe, under name.
func (c Config) WithRecipe(name string, recipe Config) (Config, error) {
	recipe = recipe[recipe.start():].ended()
	tables, err := recipe.Tables()
	if err != nil {
		return nil, err
	}
	var text Config
	for _, s := range recipe.statements() {
		switch {
		case s.path == nil && text == nil:
		case len(tables) != 1 || s.path != nil && (s.path[0] != "upstream" || len(s.path) < 2 || text == nil && !s.header):
			return nil, errors.New("a recipe holds the [upstream.NAME] tables of one upstream, and nothing else")
		case s.header:
			text = slices.Concat(text, recipe[s.start:s.name.Offset], Config(tableKey(name)), recipe[s.name.Offset+s.name.Length:s.end])
		default:
			text = append(text, recipe[s.start:s.end]...)
		}
	}
	if text == nil {
		return nil, errors.New("it has no [upstream.NAME] table")
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\n"), []byte(c.newline()))
	return slices.Concat(c.ended(), Config(c.newline()), text), nil
}

func tableKey(name string) string {
	if strings.Contains(name, ".") {
		return Quote(name)
	}
	return name
}

// Quote returns UTF-8 text as a TOML string, which is JSON's but for DEL.
func Quote(text string) string {
	quoted, _ := json.Marshal(strings.ToValidUTF8(text, "\uFFFD")) // Valid text always encodes.
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

// QuoteAll returns a TOML array of strings.
func QuoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
