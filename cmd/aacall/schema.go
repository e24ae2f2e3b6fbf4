package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
)

// maxSchemaDepth ends a loop of references.
const maxSchemaDepth = 4

// definition is what aacall needs of a tool's definition.
type definition struct {
	Description string `json:"description"`
	Input       struct {
		Properties  map[string]jsontext.Value `json:"properties"`
		Required    []string                  `json:"required"`
		Defs        map[string]jsontext.Value `json:"$defs"`
		Definitions map[string]jsontext.Value `json:"definitions"`
	} `json:"inputSchema"`
}

func define(tool api.Tool) (d definition, err error) {
	if err := json.Unmarshal(tool.Definition, &d); err != nil {
		return d, fmt.Errorf("cannot read the definition of %s: %w", tool.Original, err)
	}
	return d, nil
}

// parameter is what a schema says about one argument.
type parameter struct {
	Description string           `json:"description"`
	Enum        []jsontext.Value `json:"enum"`
	Pattern     string           `json:"pattern"`
	Default     jsontext.Value   `json:"default"`
	// types are the JSON types that it can have. With none, it takes any.
	types []string
}

func (d definition) parameter(name string) parameter {
	return d.resolve(d.Input.Properties[name], maxSchemaDepth)
}

// resolve gathers the types and values of a schema's alternatives. A schema that it cannot read takes any value.
func (d definition) resolve(text jsontext.Value, depth int) parameter {
	var s struct {
		parameter
		Type  jsontext.Value   `json:"type"`
		Const jsontext.Value   `json:"const"`
		Ref   string           `json:"$ref"`
		AnyOf []jsontext.Value `json:"anyOf"`
		OneOf []jsontext.Value `json:"oneOf"`
		AllOf []jsontext.Value `json:"allOf"`
	}
	if depth == 0 || text == nil || json.Unmarshal(text, &s) != nil {
		return parameter{}
	}
	if s.Const != nil {
		s.Enum = []jsontext.Value{s.Const}
	}
	if s.Type.Kind() == '"' {
		s.Type = slices.Concat([]byte("["), s.Type, []byte("]"))
	}
	if s.Type != nil && json.Unmarshal(s.Type, &s.types) == nil {
		return s.parameter
	}
	for _, value := range s.Enum {
		s.types = append(s.types, typeOf(value))
	}
	name := s.Ref[strings.LastIndex(s.Ref, "/")+1:]
	for _, other := range slices.Concat(s.AnyOf, s.OneOf, s.AllOf, []jsontext.Value{d.Input.Defs[name], d.Input.Definitions[name]}) {
		p := d.resolve(other, depth-1)
		s.types, s.Enum = append(s.types, p.types...), append(s.Enum, p.Enum...)
	}
	slices.Sort(s.types)
	s.types = slices.Compact(s.types)
	return s.parameter
}

// takes reports whether a JSON value has one of the parameter's types.
func (p parameter) takes(value jsontext.Value) bool {
	kind := typeOf(value)
	return len(p.types) == 0 || slices.Contains(p.types, kind) || kind == "number" && slices.Contains(p.types, "integer")
}

func typeOf(value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		return "string"
	case '0':
		return "number"
	case '{':
		return "object"
	case '[':
		return "array"
	case 'n':
		return "null"
	}
	return "boolean"
}
