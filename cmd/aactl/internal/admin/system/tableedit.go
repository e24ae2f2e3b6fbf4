package system

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// These edits of an upstream's table keep the owner's comments and layout. TOML has many ways to write
// one table, so the caller checks the result.

// List returns texts as a TOML array.
func List[T ~string](texts []T) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(string(text))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

// Key returns the parts as a dotted TOML key.
func Key(parts ...string) string {
	parts = slices.Clone(parts)
	for i, part := range parts {
		if !bareKey.MatchString(part) {
			parts[i] = Quote(part)
		}
	}
	return strings.Join(parts, ".")
}

// WithValue returns the text with a key of an upstream's table set to value, which is TOML.
func (c Config) WithValue(upstream string, key []string, value string) Config {
	path := append([]string{"upstream", upstream}, key...)
	nearest := place{}
	for _, p := range c.places() {
		if len(p.key) > len(nearest.key) && hasPrefix(path, p.key) {
			nearest = p
		}
	}
	switch rest := path[len(nearest.key):]; {
	case len(rest) == 0:
		return c.splice(nearest.start, nearest.end, value)
	case nearest.kind == unstable.InlineTable && nearest.lastItem == 0:
		return c.splice(nearest.start+1, nearest.start+1, " "+Key(rest...)+" = "+value+" ")
	case nearest.kind == unstable.InlineTable:
		return c.splice(nearest.lastItem, nearest.lastItem, ", "+Key(rest...)+" = "+value)
	case len(nearest.key) < 2:
		return c.withHeader(upstream, Key(key...)+" = "+value)
	default:
		header, after, _ := bytes.Cut(c[nearest.start:], []byte("\n"))
		lines := strings.TrimSuffix(string(header), "\r") + c.newline() + Key(rest...) + " = " + value + c.newline()
		return c.splice(nearest.start, len(c)-len(after), lines)
	}
}

// withHeader gives an upstream a table header with one line under it, ahead of its other tables.
func (c Config) withHeader(upstream, line string) Config {
	table, all := "["+Key("upstream", upstream)+"]\n"+line+"\n", c.statements()
	i := slices.IndexFunc(all, func(s statement) bool { return hasPrefix(s.key, []string{"upstream", upstream}) })
	if i < 0 {
		return c.WithTable(table)
	}
	// The comment lines right above a table stay with it.
	for i > 0 && all[i-1].key == nil && bytes.Count(c[all[i-1].start:all[i-1].end], []byte("\n")) == 1 {
		i--
	}
	return c.splice(all[i].start, all[i].start, strings.ReplaceAll(table+"\n", "\n", c.newline()))
}

// WithItem returns the text with one more string at the end of a list in an upstream's table.
func (c Config) WithItem(upstream, key, item string) Config {
	for _, p := range c.places() {
		if slices.Equal(p.key, []string{"upstream", upstream, key}) && p.lastItem > 0 {
			return c.splice(p.lastItem, p.lastItem, ", "+Quote(item))
		}
	}
	return c.WithValue(upstream, []string{key}, List([]string{item}))
}

// WithTable returns the text with a table at its end. The table's lines end with LF.
func (c Config) WithTable(table string) Config {
	if len(c) > 0 && !bytes.HasSuffix(c, []byte("\n")) {
		table = "\n" + table
	}
	return c.splice(len(c), len(c), strings.ReplaceAll("\n"+table, "\n", c.newline()))
}

// Renamed returns the text with another name in an upstream's table headers, also in those that are commented out.
func (c Config) Renamed(from, to string) Config {
	header := regexp.MustCompile(`(?m)^([ \t#\x{FEFF}]*\[+ *upstream *\. *)["']?` + regexp.QuoteMeta(from) + `["']?( *[.\]])`)
	return header.ReplaceAll(c, []byte("${1}"+Key(to)+"${2}"))
}

func (c Config) splice(start, end int, text string) Config {
	return slices.Concat(c[:start], Config(text), c[end:])
}

func hasPrefix(key, prefix []string) bool {
	return len(key) >= len(prefix) && slices.Equal(key[:len(prefix)], prefix)
}

// place is where a value or a table header is written.
type place struct {
	key  []string
	kind unstable.Kind
	// start and end bound a value. For a header, start is where its key begins.
	start, end int
	// lastItem is where the last item of an array or an inline table ends, or 0.
	lastItem int
}

func (c Config) places() (all []place) {
	end := func(n *unstable.Node) int { return c.start() + int(n.Raw.Offset+n.Raw.Length) }
	var visit func(table []string, e *unstable.Node) place
	visit = func(table []string, e *unstable.Node) place {
		p := place{key: slices.Clone(table), kind: e.Kind}
		for parts := e.Key(); parts.Next(); {
			p.key, p.start = append(p.key, string(parts.Node().Data)), end(parts.Node())
		}
		if e.Kind == unstable.KeyValue {
			p.kind, p.start, p.end = e.Value().Kind, len(c)-len(bytes.TrimLeft(c[p.start:], " \t=")), end(e)
			for items := e.Value().Children(); items.Next(); {
				if p.lastItem = end(items.Node()); p.kind == unstable.InlineTable {
					visit(p.key, items.Node())
				}
			}
		}
		all = append(all, p)
		return p
	}
	var parser unstable.Parser
	var table []string
	for parser.Reset(c[c.start():]); parser.NextExpression(); {
		if e := parser.Expression(); e.Kind == unstable.KeyValue {
			visit(table, e)
		} else {
			table = visit(nil, e).key
		}
	}
	return all
}
