package plan

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate"
	"agentapprovals/gate/strict"
)

// Limits on a call's arguments.
const (
	maxArgumentBytes = 512 << 10
	maxTokens        = 50_000
	maxNumberBytes   = 400
	maxExponent      = 1000
)

// CheckSize is the part of CheckJSON that costs nothing.
func CheckSize(text []byte) error {
	if len(text) > maxArgumentBytes {
		return gate.Errorf(gate.CodeLimit, "the arguments have %d bytes and the limit is %d", len(text), maxArgumentBytes)
	}
	return nil
}

// CheckJSON refuses all but a JSON object within the limits.
func CheckJSON(text []byte) error {
	if err := CheckSize(text); err != nil {
		return err
	}
	if jsontext.Value(text).Kind() != '{' {
		return gate.Errorf(gate.CodeInvalid, "the arguments must be a JSON object")
	}
	d := jsontext.NewDecoder(bytes.NewReader(text))
	for tokens := 0; tokens == 0 || d.StackDepth() > 0; tokens++ {
		token, err := d.ReadToken()
		switch {
		case err != nil:
			return quoting(gate.CodeInvalid, "the arguments are not valid JSON", "%.300v", err)
		case tokens > maxTokens || d.StackDepth() > strict.MaxDepth:
			return gate.Errorf(gate.CodeLimit, "the arguments have more than %d parts, or nest deeper than %d", maxTokens, strict.MaxDepth)
		case token.Kind() == '0' && !withinLimits(token.String()):
			return gate.Errorf(gate.CodeInvalid, "a number has more than %d digits, or an exponent beyond %d", maxNumberBytes, maxExponent)
		}
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return gate.Errorf(gate.CodeInvalid, "there is more after the arguments' closing brace")
	}
	return nil
}

// withinLimits is false for a number that exact arithmetic would choke on, such as 1e999999999.
func withinLimits(number string) bool {
	_, power, found := strings.Cut(strings.ToLower(number), "e")
	exponent, err := strconv.Atoi(power)
	return len(number) <= maxNumberBytes && (!found || err == nil && -maxExponent <= exponent && exponent <= maxExponent)
}
