package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// argument is one NAME=VALUE.
type argument struct{ name, value string }

func splitArguments(words []string) (given []argument, err error) {
	for _, word := range words {
		name, value, ok := strings.Cut(word, "=")
		if !ok || name == "" {
			return nil, usageError{fmt.Errorf("%.100q is not of the form NAME=VALUE; a value with spaces needs quotes", word)}
		}
		if slices.ContainsFunc(given, func(a argument) bool { return a.name == name }) {
			return nil, usageError{fmt.Errorf("%.100q is given twice", name)}
		}
		given = append(given, argument{name, value})
	}
	return given, nil
}

// encode returns a call's arguments as a JSON object, and uploads the files among them.
func (c caller) encode(ctx context.Context, tool api.Tool, given []argument, note string) ([]byte, error) {
	if len(given) == 0 && note == "" {
		return []byte("{}"), nil
	}
	d, err := define(tool)
	if err != nil {
		return nil, err
	}
	values := map[string]jsontext.Value{}
	for _, a := range given {
		if !slices.Contains(tool.Files, a.name) {
			if values[a.name], err = d.parameter(a.name).parse(a); err != nil {
				return nil, err
			}
		}
	}
	if note != "" && !tool.Read {
		if d.Input.Properties[api.NoteArgument] != nil || values[api.NoteArgument] != nil {
			return nil, usageError{fmt.Errorf("--note cannot be used where %s is an argument", api.NoteArgument)}
		}
		if values[api.NoteArgument], err = quote(argument{"--note", note}); err != nil {
			return nil, err
		}
	}
	// Files come last, so that a mistake in another value does not use up a pipe.
	for _, a := range given {
		if slices.Contains(tool.Files, a.name) {
			file, err := c.agent.UploadFile(ctx, a.name, a.value, openFile)
			if err != nil {
				return nil, err
			}
			if values[a.name], err = json.Marshal(file); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(values, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// parse turns a value into JSON. A number is copied, not converted, so it keeps every digit.
func (p parameter) parse(a argument) (jsontext.Value, error) {
	value := jsontext.Value(a.value)
	isJSON, takesString := value.IsValid(), slices.Contains(p.types, "string")
	switch {
	case takesString && (value.Kind() == '"' || value.Kind() == 'n'):
		return quote(a)
	case isJSON && p.takes(value):
		return value, nil
	case takesString || len(p.types) == 0:
		return quote(a)
	}
	return nil, gate.Errorf(gate.CodeInvalid, "%q must be of the type %s, written as in JSON, and %.100q is not", a.name, strings.Join(p.types, " or "), a.value)
}

func quote(a argument) (jsontext.Value, error) {
	if !utf8.ValidString(a.value) {
		return nil, gate.Errorf(gate.CodeInvalid, "the value of %q is not UTF-8 text", a.name)
	}
	return jsontext.AppendQuote(nil, a.value)
}

// openFile takes standard input as it is. Opening it anew fails if it is a socket, or another account's pipe.
func openFile(path string) (*os.File, error) {
	if path != "/dev/stdin" {
		return os.Open(path)
	} else if _, err := os.Stdin.Stat(); errors.Is(err, os.ErrClosed) {
		return nil, errors.New("another argument has already read it")
	}
	return os.Stdin, nil
}
