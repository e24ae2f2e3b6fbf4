package system

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2/unstable"
)

// The owner writes config.toml by hand, so these edits change only the bytes that they must.

// WithOwner returns the text with another owner: a UID, or a name that needs no escapes.
func (c Config) WithOwner(owner string) Config {
	quoted := Quote(owner)
	if value, start, end := c.find("owner"); end > start {
		if value == owner && strings.ContainsAny(string(c[start]), `"'`) {
			return c
		}
		return slices.Concat(c[:start], Config(quoted), c[end:])
	}
	return slices.Concat(c[:c.start()], Config("owner = "+quoted+c.newline()), c[c.start():])
}

// WithLent returns the text with more folders at the head of the lend list. A new list follows the owner's line, which must exist.
func (c Config) WithLent(more []string) Config {
	var items string
	for _, entry := range more {
		items += c.newline() + "  " + Quote(entry) + ","
	}
	for _, s := range c.statements() {
		if slices.Equal(s.key, []string{"lend"}) {
			at := s.start + bytes.IndexByte(c[s.start:], '[') + 1
			return slices.Concat(c[:at], Config(items), c[at:])
		}
	}
	if !bytes.HasSuffix(c, []byte("\n")) {
		c = slices.Concat(c, Config(c.newline()))
	}
	_, _, end := c.find("owner")
	at := end + bytes.IndexByte(c[end:], '\n') + 1
	list := "# The program folders that agents may read. After a change, run `sudo aactl setup`." + c.newline() +
		"lend = [" + items + c.newline() + "]" + c.newline()
	return slices.Concat(c[:at], Config(list), c[at:])
}

// Without returns the text without an upstream's tables and the comments inside them.
func (c Config) Without(upstream string) (rest Config) {
	copied, inside := 0, false
	for _, s := range c.statements() {
		if s.key == nil {
			continue
		}
		matches := len(s.key) > 1 && s.key[0] == "upstream" && s.key[1] == upstream
		if matches && !inside {
			rest = append(rest, c[copied:s.start]...)
		}
		if inside = matches; matches {
			copied = s.end
		}
	}
	return append(rest, c[copied:]...)
}

// statement is the byte range of a table header, a key with its value, or a comment, up to the next statement.
type statement struct {
	start, end int
	// key includes the table's name. It is nil for a comment.
	key []string
}

func (c Config) statements() (all []statement) {
	p := unstable.Parser{KeepComments: true}
	var table []string
	for p.Reset(c[c.start():]); p.NextExpression(); {
		e, s := p.Expression(), statement{end: len(c)}
		at := e.Raw
		if e.Kind != unstable.Comment {
			for parts := e.Key(); parts.Next(); {
				at, s.key = parts.Node().Raw, append(s.key, string(parts.Node().Data))
			}
			if e.Kind == unstable.KeyValue {
				s.key = slices.Concat(table, s.key)
			} else {
				table = s.key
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

func (c Config) newline() string {
	if bytes.Contains(c, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// Quote returns text as a TOML string, which is a JSON string with DEL escaped too.
func Quote(text string) string {
	quoted, _ := json.Marshal(strings.ToValidUTF8(text, "\uFFFD")) // Valid text always encodes.
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}
