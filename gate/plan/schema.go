package plan

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"agentapprovals/gate"
)

// Limits on the work of one validation.
const (
	maxValidations  = 200_000
	maxPatternBytes = 500
	validateTimeout = time.Second
)

// Schema is a tool's input schema. It comes from the upstream, so it is trusted with nothing:
// it loads no file or URL, and its work is metered.
type Schema struct {
	compiled *jsonschema.Schema

	mu       sync.Mutex
	spent    int
	deadline time.Time
}

// NewSchema compiles an input schema.
func NewSchema(text []byte) (*Schema, error) {
	if err := CheckJSON(text); err != nil {
		return nil, err
	}
	doc, err := decode(text)
	if object, _ := doc.(map[string]any); err != nil || object["type"] != "object" {
		return nil, errors.New(`its input schema does not have "type": "object"`)
	}
	s := new(Schema)
	const location = "mcp:///input"
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	c.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) { return pattern(source), nil })
	c.AssertVocabs()
	c.RegisterVocabulary(&jsonschema.Vocabulary{
		URL:     "mcp:///meter",
		Compile: func(*jsonschema.CompilerContext, map[string]any) (jsonschema.SchemaExt, error) { return meter{s}, nil },
	})
	if err := c.AddResource(location, doc); err != nil {
		return nil, err
	}
	s.compiled, err = c.Compile(location)
	return s, err
}

// pattern is compiled at each use, since a few bytes such as a{1000} take kilobytes to keep.
type pattern string

func (p pattern) String() string { return string(p) }

// MatchString leaves to the upstream a pattern that is too long, or that Go cannot run, such as one that looks ahead.
func (p pattern) MatchString(s string) bool {
	if len(p) > maxPatternBytes {
		return true
	}
	matched, err := regexp.MatchString(string(p), s)
	return matched || err != nil
}

// meter runs at every subschema. The validator has no other way to stop it than a panic.
type meter struct{ *Schema }

func (m meter) Validate(*jsonschema.ValidatorContext, any) { m.spend() }

func (m meter) spend() {
	if m.spent++; m.spent > maxValidations || m.spent%64 == 0 && time.Now().After(m.deadline) {
		panic(m)
	}
}

// check holds arguments against the schema. ruleKeys are the keys that the owner's rules read.
func (s *Schema) check(arguments jsontext.Value, ruleKeys []string) (err error) {
	if err := CheckJSON(arguments); err != nil {
		return err
	}
	v, err := decode(arguments)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		if recover() != nil {
			err = gate.Errorf(gate.CodeLimit, "the tool's schema takes too much work to hold these arguments against")
		}
	}()
	s.spent, s.deadline = 0, time.Now().Add(validateTimeout)
	keys := spelling{byFold(slices.Values(ruleKeys)), map[*jsonschema.Schema]map[string][]string{}, meter{s}.spend}
	if err := keys.check(v, []*jsonschema.Schema{s.compiled}); err != nil {
		return err
	}
	s.spent = 0
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(v)); ok {
		return quoting(gate.CodeInvalid, "the arguments do not fit the tool's schema", "%.800s", strings.Join(causes(invalid, nil), "; "))
	}
	return nil
}

// causes returns the first few innermost errors.
func causes(e *jsonschema.ValidationError, found []string) []string {
	if len(e.Causes) == 0 {
		return append(found, strings.TrimPrefix(e.Error(), "at '': "))
	}
	for i := 0; i < len(e.Causes) && len(found) < 5; i++ {
		found = causes(e.Causes[i], found)
	}
	return found
}
