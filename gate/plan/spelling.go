package plan

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"agentapprovals/gate"
)

// spelling finds a key that differs only in case from another in its object, from one that the schema
// declares there, or from one that a rule reads. The rule would see one of them, and a server that
// ignores case the other.
type spelling struct {
	// ruleKeys holds the keys that the rules read, by their folded form.
	ruleKeys map[string][]string
	// declared holds the same for each subschema's properties.
	declared map[*jsonschema.Schema]map[string][]string
	// spend is called for each step, and does not return once there have been too many.
	spend func()
}

func fold(key string) string { return strings.ToLower(strings.ToUpper(key)) }

func byFold(keys iter.Seq[string]) map[string][]string {
	folded := map[string][]string{}
	for key := range keys {
		folded[fold(key)] = append(folded[fold(key)], key)
	}
	return folded
}

// check walks a value, to which any of schemas may apply.
func (s spelling) check(value any, schemas []*jsonschema.Schema) error {
	switch value := value.(type) {
	case []any:
		schemas = s.expand(schemas)
		for i, item := range value {
			if err := s.check(item, s.children(schemas, func(schema *jsonschema.Schema) []any { return itemSchemas(schema, i) })); err != nil {
				return err
			}
		}
	case map[string]any:
		schemas = s.expand(schemas)
		siblings := byFold(maps.Keys(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if other := s.clash(key, siblings[fold(key)], schemas); other != "" {
				return quoting(gate.CodeInvalid, "two keys differ only in case", "%.100q and %.100q", key, other)
			}
			if err := s.check(value[key], s.children(schemas, func(schema *jsonschema.Schema) []any { return memberSchemas(schema, key) })); err != nil {
				return err
			}
		}
	}
	return nil
}

// clash returns another spelling of key that could be taken for it, or nothing.
func (s spelling) clash(key string, siblings []string, schemas []*jsonschema.Schema) string {
	var declared []string
	for _, schema := range schemas {
		if s.declared[schema] == nil {
			s.declared[schema] = byFold(maps.Keys(schema.Properties))
		}
		declared = append(declared, s.declared[schema][fold(key)]...)
	}
	// A key that the schema itself spells this way is meant as it is.
	if !slices.Contains(declared, key) {
		siblings = slices.Concat(siblings, declared, s.ruleKeys[fold(key)])
	}
	if i := slices.IndexFunc(siblings, func(other string) bool { return other != key }); i >= 0 {
		return siblings[i]
	}
	return ""
}

// expand adds the subschemas that apply to the same value as schemas do.
func (s spelling) expand(schemas []*jsonschema.Schema) (all []*jsonschema.Schema) {
	seen := map[*jsonschema.Schema]bool{nil: true}
	for queue := slices.Clone(schemas); len(queue) > 0; queue = queue[1:] {
		if schema := queue[0]; !seen[schema] {
			s.spend()
			seen[schema], all = true, append(all, schema)
			queue = append(queue, schema.Ref, schema.RecursiveRef, schema.If, schema.Then, schema.Else)
			queue = append(queue, slices.Concat(schema.AllOf, schema.AnyOf, schema.OneOf, slices.Collect(maps.Values(schema.DependentSchemas)))...)
			queue = append(queue, subschemas(slices.Collect(maps.Values(schema.Dependencies)))...)
			if schema.DynamicRef != nil {
				queue = append(queue, schema.DynamicRef.Ref)
			}
		}
	}
	return all
}

func (s spelling) children(schemas []*jsonschema.Schema, of func(*jsonschema.Schema) []any) (all []*jsonschema.Schema) {
	for _, schema := range schemas {
		s.spend()
		all = append(all, subschemas(of(schema))...)
	}
	return all
}

// subschemas picks the schemas among keywords' values, some of which may be booleans or lists of names instead.
func subschemas(values []any) (all []*jsonschema.Schema) {
	for _, value := range values {
		if schema, _ := value.(*jsonschema.Schema); schema != nil {
			all = append(all, schema)
		}
	}
	return all
}

func itemSchemas(schema *jsonschema.Schema, i int) []any {
	tuple, _ := schema.Items.([]*jsonschema.Schema)
	if schema.PrefixItems != nil {
		tuple = schema.PrefixItems
	}
	if i < len(tuple) {
		return []any{tuple[i], schema.Contains}
	}
	return []any{schema.Items, schema.Items2020, schema.AdditionalItems, schema.UnevaluatedItems, schema.Contains}
}

func memberSchemas(schema *jsonschema.Schema, key string) []any {
	found := []any{schema.Properties[key]}
	if schema.Properties[key] == nil {
		found = []any{schema.AdditionalProperties, schema.UnevaluatedProperties}
	}
	for pattern, sub := range schema.PatternProperties {
		if pattern.MatchString(key) {
			found = append(found, sub)
		}
	}
	return found
}
