package config

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"agentapprovals/gate/escape"
)

// At returns err with the file and line of a key, or of the nearest table around it.
func (c *Config) At(err error, key ...string) error {
	return c.errorAt(c.line(key...), key, err.Error())
}

func (c *Config) line(key ...string) int {
	line, matched := 1, 0
	for path, at := range c.keys() {
		n := 0
		for n < min(len(path), len(key)) && path[n] == key[n] {
			n++
		}
		if n > matched {
			line, matched = at, n
		}
	}
	return line
}

func (c *Config) errorAt(line int, key []string, cause string) error {
	if len(key) > 0 {
		cause = strings.Join(key, ".") + ": " + cause
	}
	return fmt.Errorf("%s:%d: %s", c.path, line, escape.Line(cause))
}

// keys yields the whole path of each table and key, with its line.
func (c *Config) keys() iter.Seq2[[]string, int] {
	return func(yield func([]string, int) bool) {
		var p unstable.Parser
		var table []string
		for p.Reset(c.text); p.NextExpression(); {
			e := p.Expression()
			var path []string
			if e.Kind == unstable.KeyValue {
				path = slices.Clone(table)
			}
			line := 0
			for part := e.Key(); part.Next(); {
				path, line = append(path, string(part.Node().Data)), p.Shape(part.Node().Raw).Start.Line
			}
			if e.Kind != unstable.KeyValue {
				table = path
			}
			if !yield(path, line) {
				return
			}
		}
	}
}

// checkCase refuses a key in capitals. The decoder would take it, and let it override the real one.
func (c *Config) checkCase() error {
	for path, line := range c.keys() {
		for i, part := range path {
			chosen := i == 1 && path[0] == "upstream" || i == 3 && slices.Contains([]string{"write", "header_env", "action", "env"}, path[2]) ||
				i == 5 && path[4] == "params"
			if !chosen && part != strings.ToLower(part) {
				return c.errorAt(line, path, "unknown key; keys are in lower case")
			}
		}
	}
	return nil
}

var wrongType = regexp.MustCompile(`cannot decode TOML (.+?) into .*?(?:of type )?(\S+)$`)

func (c *Config) decodeError(err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return c.errorAt(line, unknown.Errors[0].Key(), "unknown key")
	}
	e, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %s", c.path, escape.Line(err.Error()))
	}
	line, column := e.Position()
	cause := strings.TrimPrefix(e.Error(), "toml: ")
	// The parser names only the first byte of a character, such as a pasted no-break space or curly quote.
	if rows := strings.Split(string(c.text), "\n"); line <= len(rows) && column >= 1 && column <= len(rows[line-1]) {
		if r, size := utf8.DecodeRuneInString(rows[line-1][column-1:]); size > 1 {
			cause = fmt.Sprintf("%#U cannot stand here; TOML takes plain spaces and straight quotes", r)
		}
	}
	if m := wrongType.FindStringSubmatch(cause); m != nil {
		cause = fmt.Sprintf("expected %s, not this %s", expected(m[2]), m[1])
	}
	return c.errorAt(line, e.Key(), cause)
}

// expected describes a Go type for someone who writes TOML.
func expected(goType string) string {
	switch {
	case goType == "string" || goType == "command.Type":
		return "a string in quotes"
	case goType == "command.Literal":
		return "a string in quotes, or a whole number"
	case goType == "int":
		return "a whole number"
	case goType == "config.Size":
		return `a number of bytes, or a size in quotes like "2GiB"`
	case goType == "config.Duration":
		return `a length of time in quotes, like "30m"`
	case strings.HasPrefix(goType, "[]"):
		return "a list in square brackets"
	}
	return "a table"
}
