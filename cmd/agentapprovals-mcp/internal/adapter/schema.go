package adapter

import (
	stdjson "encoding/json"
	"maps"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

type properties = map[string]*jsonschema.Schema

func text(description string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Description: description}
}

// object returns the schema of an object that has no members but these.
func object(members properties, required ...string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "object", Properties: members, Required: required, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
}

// validate refuses arguments that are missing, null or out of range, which decoding alone would accept.
func validate(schema *jsonschema.Resolved, arguments []byte) error {
	var value any
	_ = stdjson.Unmarshal(arguments, &value) // They are valid JSON, so this fails only on a number too large for a float64.
	if err := schema.Validate(value); err != nil {
		return gate.Errorf(gate.CodeInvalid, "the arguments do not match the tool's schema: %.300s", validationNoise.Replace(err.Error()))
	}
	return nil
}

var validationNoise = strings.NewReplacer("validating root: ", "", "validating /properties/", "", "<invalid reflect.Value> has", "it has")

// infer returns the schema of one of the wire types, without the members of the embedded types in omit.
func infer[T any](omit ...reflect.Type) *jsonschema.Schema {
	overrides := map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[jsontext.Value](): {Description: "Any JSON value."}}
	for _, embedded := range omit {
		overrides[embedded] = &jsonschema.Schema{Type: "object"}
	}
	return must(jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: overrides}))
}

// orRefusal makes schema an output schema. That has to admit a refusal too, since some clients validate errors.
func orRefusal(schema *jsonschema.Schema) *jsonschema.Schema {
	refusal := infer[gate.Error]()
	maps.Copy(refusal.Properties, schema.Properties)
	return &jsonschema.Schema{Type: "object", Properties: refusal.Properties, AnyOf: []*jsonschema.Schema{{Required: schema.Required}, {Required: refusal.Required}}}
}

// proposalSchema returns the output schema of a proposal whose kind adds the members of Details.
func proposalSchema[Details any]() *jsonschema.Schema {
	schema := infer[api.Proposal](reflect.TypeFor[api.DocumentDetails](), reflect.TypeFor[api.PlanDetails](), reflect.TypeFor[api.CheckpointDetails]())
	maps.Copy(schema.Properties, infer[Details]().Properties)
	for name, description := range descriptions {
		if member := schema.Properties[name]; member != nil {
			member.Description = description
		}
	}
	return orRefusal(schema)
}

// descriptions explain the members of a proposal whose names do not.
var descriptions = map[string]string{
	"digest":             "SHA-256 of the payload.",
	"next":               "What to do now.",
	"reason":             "Why the owner rejected it.",
	"edited":             "The owner changed it before approving.",
	"cooperative":        "An agent shares the owner's account, so nothing is isolated.",
	"verified":           "The effect was read back and matches.",
	"code":               "The cause of a refusal or failure.",
	"message":            "What went wrong and what to do.",
	"project":            "The folder that it was proposed from.",
	"host":               "The program that ran the agent.",
	"expirable":          "It still ends when expiresAt passes.",
	"queued":             "It is approved and waits for its turn. Nothing has been done yet.",
	"redacted":           "The owner has removed its content.",
	"file":               "Where the export is. The owner can read it.",
	"markdown":           "The owner's version, after an edit.",
	"fields":             "The values to use, with the owner's edits.",
	"selected_option_id": "The option that the owner chose.",
	"plan_id":            "The same as proposalId.",
	"diff":               "The value before and after.",
	"arguments":          "The owner's arguments, after an edit.",
	"result":             "The upstream's reply.",
	"expected":           "The value that the plan was based on.",
	"found":              "The value that was there instead.",
	"calls":              "What became of each call of a batch: applied, failed, unknown or not_made. With `omitted`, get_plan with `call` may give its result.",
	"notUndone":          "The calls of a batch that this undo leaves out, and why.",
	"waitingFor":         "What a queued plan waits for.",
	"output":             "The last lines of the call's progress and output, or the page that offset asked for.",
	"nextOffset":         "The offset of the next page of output. It is absent after the last.",
	"preview":            "The end of what the action's preview printed. The owner approves it with the plan.",
	"exitStatus":         "The exit status of the action's program.",
}

// encode writes the few keywords that our schemas use. The library's own encoder is slow enough to
// add a fifth to the time that a host waits for the list of tools.
func encode(schema *jsonschema.Schema) stdjson.RawMessage {
	return must(json.Marshal(schema, json.Deterministic(true), json.WithMarshalers(keywords)))
}

var keywords = json.MarshalToFunc(func(out *jsontext.Encoder, s *jsonschema.Schema) error {
	if s.Not != nil {
		return out.WriteToken(jsontext.False)
	}
	var types any = s.Type
	if s.Types != nil {
		types = s.Types
	}
	return json.MarshalEncode(out, struct {
		Type        any                  `json:"type,omitempty"`
		Description string               `json:"description,omitzero"`
		Properties  properties           `json:"properties,omitzero"`
		Required    []string             `json:"required,omitzero"`
		Additional  *jsonschema.Schema   `json:"additionalProperties,omitzero"`
		Items       *jsonschema.Schema   `json:"items,omitzero"`
		AnyOf       []*jsonschema.Schema `json:"anyOf,omitzero"`
		Minimum     *float64             `json:"minimum,omitzero"`
	}{types, s.Description, s.Properties, s.Required, s.AdditionalProperties, s.Items, s.AnyOf, s.Minimum})
})

// must is for schemas that are fixed in the source, where an error is a bug that any test finds.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
