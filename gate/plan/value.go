package plan

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate/diff"

	"agentapprovals/gate"
)

// decode reads valid JSON into maps and slices, and keeps each number as it was written.
func decode(text []byte) (any, error) {
	return decodeNext(jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)))
}

func decodeNext(d *jsontext.Decoder) (any, error) {
	token, err := d.ReadToken()
	switch token.Kind() {
	case '"':
		return token.String(), nil
	case '0':
		return stdjson.Number(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	case '[', '{':
	default:
		return nil, err
	}
	isObject, items := token.Kind() == '{', []any{}
	for d.PeekKind() != ']' && d.PeekKind() != '}' {
		item, err := decodeNext(d)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := d.ReadToken(); err != nil || !isObject {
		return items, err
	}
	object := map[string]any{}
	for pair := range slices.Chunk(items, 2) {
		object[pair[0].(string)] = pair[1]
	}
	return object, nil
}

// same reports whether two JSON texts hold one value, whatever their key order or the spelling of a number.
func same(a, b jsontext.Value) bool {
	if a != nil && bytes.Equal(a, b) {
		return true
	}
	x, errX := decode(a)
	y, errY := decode(b)
	return errX == nil && errY == nil && equal(x, y)
}

func equal(a, b any) bool {
	switch a := a.(type) {
	case stdjson.Number:
		b, ok := b.(stdjson.Number)
		return ok && exact(string(a)) == exact(string(b))
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	}
	return a == b
}

// exact spells a JSON number one way only, without rounding it.
func exact(number string) string {
	mantissa, power, _ := strings.Cut(strings.ToLower(number), "e")
	exponent, err := strconv.ParseInt(power, 10, 32)
	if power != "" && err != nil {
		return number
	}
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	exponent += int64(len(whole) - len(digits))
	if digits = strings.TrimLeft(digits, "0"); digits == "" {
		return "0"
	}
	if negative {
		digits = "-" + digits
	}
	return digits + "e" + strconv.FormatInt(exponent, 10)
}

// canonical spells valid JSON one way only, whatever its key order, white space, escapes or way of writing a number.
func canonical(text jsontext.Value) (jsontext.Value, error) {
	v, err := decode(text)
	if err != nil {
		return nil, err
	}
	number := json.MarshalFunc(func(n stdjson.Number) ([]byte, error) { return []byte(exact(string(n))), nil })
	return json.Marshal(v, json.Deterministic(true), json.WithMarshalers(number))
}

// member is one of a JSON object's, exactly as it is written.
type member struct {
	name           string
	rawName, value jsontext.Value
}

// members returns those of a valid JSON object, in their order. They share its bytes.
func members(object jsontext.Value) (all []member) {
	d := jsontext.NewDecoder(bytes.NewBuffer(object))
	next := func() (jsontext.Value, error) {
		v, err := d.ReadValue()
		end := int(d.InputOffset())
		return object[end-len(v) : end : end], err
	}
	for _, err := d.ReadToken(); err == nil && d.PeekKind() == '"'; {
		var m member
		m.rawName, _ = next()
		m.value, err = next()
		err = cmp.Or(err, json.Unmarshal(m.rawName, &m.name))
		all = append(all, m)
	}
	return all
}

// without returns a valid JSON object less one member, and that member's value if it was there.
func without(object jsontext.Value, name string) (rest, value jsontext.Value) {
	var kept [][]byte
	for _, m := range members(object) {
		if m.name == name {
			value = m.value
		} else {
			kept = append(kept, slices.Concat(m.rawName, []byte(":"), m.value))
		}
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(kept, []byte(","))), value
}

// argument returns one member of the arguments, or nil.
func argument(arguments jsontext.Value, name string) jsontext.Value {
	for _, m := range members(arguments) {
		if m.name == name {
			return m.value
		}
	}
	return nil
}

// longestInline is the most that a value may take up and still be shown on one line with another.
const longestInline = 80

// inline returns "before → after", if that hides nothing and reads well.
func inline(before, after jsontext.Value) (string, bool) {
	ok := len(before) <= longestInline && len(after) <= longestInline && !bytes.Contains(before, []byte(`\n`)) && !bytes.Contains(after, []byte(`\n`))
	return fmt.Sprintf("%s → %s", before, after), ok
}

// isScalar reports whether v is a number or a truth value.
func isScalar(v jsontext.Value) bool { return v.Kind() == '0' || v.Kind() == 't' || v.Kind() == 'f' }

// describeChange shows a change exactly: on one line if it is short, and else line by line.
func describeChange(label string, before, after jsontext.Value) string {
	if line, ok := inline(before, after); ok {
		return label + ": " + line
	}
	return label + "\n" + diff.Unified(lines(before), lines(after))
}

// lines returns a text as it is, nothing for no value, and anything else as indented JSON.
func lines(v jsontext.Value) string {
	var text string
	if json.Unmarshal(v, &text) == nil {
		return text
	}
	v = v.Clone()
	_ = v.Indent(jsontext.WithIndent("  ")) // It is valid, and would serve unindented too.
	return string(v) + "\n"
}

// brief returns a value for a message, or its size if it is too long for one.
func brief(v jsontext.Value) string {
	if len(v) > 400 {
		return fmt.Sprintf("a value of %d bytes (SHA-256 %.12s)", len(v), gate.Digest(v))
	}
	return string(v)
}
