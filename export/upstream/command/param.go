package command

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"agentapprovals/daemon/api"
)

// Type is the type of a parameter.
type Type string

// The types. The program gets a Text or a File as a file in its working folder.
const (
	String  Type = "string"
	Integer Type = "integer"
	Text    Type = "text"
	File    Type = "file"
)

// Param is a value that the agent gives. It is optional if it has a default.
type Param struct {
	Type        Type      `toml:"type" json:"type,omitempty"`
	Enum        []Literal `toml:"enum" json:"enum,omitzero"`
	Pattern     string    `toml:"pattern" json:"pattern,omitempty"`
	Default     *Literal  `toml:"default" json:"default,omitzero"`
	Description string    `toml:"description" json:"description,omitempty"`
}

// Literal is a string or a number in the config, as text.
type Literal string

// UnmarshalText makes the decoder take a number too.
func (l *Literal) UnmarshalText(text []byte) error {
	*l = Literal(text)
	return nil
}

// Kind returns the parameter's type, which is String unless the table says otherwise.
func (p Param) Kind() Type { return cmp.Or(p.Type, String) }

// Anchored returns the pattern in the form that matches a whole value.
func (p Param) Anchored() string { return "^(?:" + p.Pattern + ")$" }

// fixedValues returns the values that the table itself gives.
func (p Param) fixedValues() []Literal {
	if p.Default == nil {
		return p.Enum
	}
	return append(slices.Clip(p.Enum), *p.Default)
}

func (p Param) validate() *Fault {
	// The pattern is compiled alone, since one like "a)|(b" would escape its anchors.
	switch _, err := regexp.Compile(p.Pattern); {
	case !slices.Contains([]Type{String, Integer, Text, File}, p.Kind()):
		return fault([]string{"type"}, "%q is not one of string, integer, text and file", p.Type)
	case p.Kind() == File && (p.Enum != nil || p.Pattern != "" || p.Default != nil):
		return fault(nil, "a file takes no enum, pattern or default")
	case p.Enum != nil && len(p.Enum) == 0:
		return fault([]string{"enum"}, "the list is empty, so no value would do")
	case err != nil:
		return fault([]string{"pattern"}, "%v", err)
	}
	for i, value := range p.fixedValues() {
		if err := p.Admit(string(value)); err != nil && i < len(p.Enum) {
			return fault([]string{"enum"}, "%q %v", value, err)
		} else if err != nil {
			return fault([]string{"default"}, "%q %v", value, err)
		}
	}
	return nil
}

// Admit checks a value that is not a file. The error is the end of a sentence about that value.
func (p Param) Admit(value string) error {
	n, _ := strconv.ParseInt(value, 10, 64)
	switch kind := p.Kind(); {
	case kind == Integer && strconv.FormatInt(n, 10) != value:
		return errors.New("must be a whole number of at most 18 digits, written like 42")
	case kind == String && len(value) > api.MaxStringBytes:
		return fmt.Errorf("has %d bytes, and the limit for a string is %d", len(value), api.MaxStringBytes)
	case kind == Text && len(value) > api.MaxTextBytes:
		return fmt.Errorf("has %d bytes, and the limit for a text is %d", len(value), api.MaxTextBytes)
	case kind == String && strings.Contains(value, "\x00"):
		return errors.New("cannot hold a NUL character")
	case p.Enum != nil && !slices.Contains(p.Enum, Literal(value)):
		return p.NotInEnum()
	case p.Pattern == "":
		return nil
	}
	if matches, _ := regexp.MatchString(p.Anchored(), value); !matches {
		return fmt.Errorf("must match the pattern %s as a whole", p.Pattern)
	}
	return nil
}

// NotInEnum is Admit's error for a value that the enum does not have.
func (p Param) NotInEnum() error {
	var quoted []string
	for _, value := range p.Enum {
		quoted = append(quoted, strconv.Quote(string(value)))
	}
	return errors.New("must be one of " + strings.Join(quoted, ", "))
}
