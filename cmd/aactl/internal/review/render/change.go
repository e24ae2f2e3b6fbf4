package render

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// planChange is the part of a plan's payload that a reviewer reads first.
type planChange struct {
	Label  string         `json:"label"`
	Before jsontext.Value `json:"before"`
	After  jsontext.Value `json:"after"`
}

// changeOf reads the payload that the digest covers, not the daemon's account of it.
func changeOf(payload string) (c planChange, ok bool) {
	err := json.Unmarshal([]byte(payload), &c)
	return c, err == nil && c.Before != nil && c.After != nil
}

// plan leads with the change, which then stands for both values in the payload.
func (s Style) plan(payload string) []string {
	c, ok := changeOf(payload)
	if !ok {
		return s.Value("Payload", jsontext.Value(payload))
	}
	return slices.Concat(s.change(c, s.wholeDiff), []string{""},
		outline{style: s, above: map[string]bool{"before": true, "after": true}}.of("Payload:", jsontext.Value(payload)))
}

// differ compares two texts: Style.Diff or Style.wholeDiff.
type differ func(before, after string) []string

func (s Style) change(c planChange, diff differ) []string {
	return append(s.hang("Change:   ", bold, c.Label, bold), s.compare(c.Before, c.After, diff)...)
}

// compare goes line by line where both values have lines, and else shows one above the other.
func (s Style) compare(before, after jsontext.Value, diff differ) []string {
	var old, next string
	switch kind := before.Kind(); {
	case kind != after.Kind():
	case kind == '{' || kind == '[':
		return diff(indented(before), indented(after))
	case kind == '"' && json.Unmarshal(before, &old) == nil && json.Unmarshal(after, &next) == nil && strings.Contains(old+next, "\n"):
		return diff(old, next)
	}
	return append(outline{style: s, sign: "- ", color: red}.of("before:", before),
		outline{style: s, sign: "+ ", color: green}.of("after: ", after)...)
}

// indented changes only the white space between tokens.
func indented(v jsontext.Value) string {
	v = v.Clone()
	_ = v.Indent(jsontext.WithIndent("  ")) // What is not JSON stays as it is.
	return string(v) + "\n"
}

// wholeDiff is Diff with every line of both texts.
func (s Style) wholeDiff(before, after string) []string {
	old, next := newSource(before), newSource(after)
	rows := s.formats(old, next)
	if rows == nil && old.habits() != nil {
		rows = s.Hang("  Format: ", old.format())
	}
	digits := len(strconv.Itoa(max(old.lines(), next.lines())))
	from, to, done := 0, 0, 0
	show := func(sign, text string, n *int, color ink) {
		for line := range strings.Lines(text) {
			*n++
			rows = append(rows, s.line(sign, *n, digits, line, color)...)
		}
	}
	for _, e := range udiff.Lines(old.body, next.body) {
		show(" ", old.body[done:e.Start], &to, plain)
		from += strings.Count(old.body[done:e.Start], "\n")
		show("-", old.body[e.Start:e.End], &from, red)
		show("+", e.New, &to, green)
		done = e.End
	}
	show(" ", old.body[done:], &to, plain)
	return rows
}

// revision names the members that an edit changed, down to those of a plan's arguments.
func (s Style) revision(path string, before, after jsontext.Value) (rows []string) {
	var old, next map[string]jsontext.Value
	if strings.Count(path, ".") > 1 || before.Kind() != '{' || after.Kind() != '{' ||
		json.Unmarshal(before, &old) != nil || json.Unmarshal(after, &next) != nil {
		return append(s.Field("In", strings.TrimPrefix(path, ".")), s.compare(before, after, s.Diff)...)
	}
	all := maps.Clone(old)
	maps.Copy(all, next)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		// The value after follows from the arguments.
		if !slices.Equal(old[name], next[name]) && path+name != "after" {
			rows = append(rows, s.revision(path+"."+key(name), old[name], next[name])...)
		}
	}
	return rows
}
