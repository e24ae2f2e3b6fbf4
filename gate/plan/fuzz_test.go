package plan

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"agentapprovals/gate"
)

// FuzzArguments holds that arguments which pass read the same to a lax server as to a rule.
func FuzzArguments(f *testing.F) {
	for _, seed := range []string{
		`{"value":1}`, `{"value":1,"Value":2}`, `{"value":1,"value":2}`, `{"VALUE":1}`, `{"value":1e1000}`, `{"value":1}{}`,
		`{"value":-0.5,"tags":["a","b"],"more":{"k":1,"K":[null]}}`, `{"value":"\ud800"}`, `[]`,
	} {
		f.Add([]byte(seed))
	}
	schema, err := NewSchema([]byte(`{"type":"object","required":["value"],"properties":{
		"value":{"type":"number","multipleOf":0.5},"tags":{"uniqueItems":true,"items":{"pattern":"^[a-z]+$"}}}}`))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := schema.check(text, nil); err != nil {
			if code := gate.Refusal(err).Code; code != gate.CodeInvalid && code != gate.CodeLimit {
				t.Fatalf("refused as %s: %v", code, err)
			}
			return
		}
		// The standard library ignores case and takes the last of two keys.
		var lax struct{ Value json.RawMessage }
		var exact map[string]json.RawMessage
		if json.Unmarshal(text, &lax) != nil || json.Unmarshal(text, &exact) != nil || !utf8.Valid(text) {
			t.Fatal("it passed, and is no JSON object")
		}
		if string(lax.Value) != string(exact["value"]) || strings.IndexAny(string(lax.Value), "-0123456789") != 0 {
			t.Fatalf("the value reads as %s and as %s", lax.Value, exact["value"])
		}
		if !same(text, text) {
			t.Fatal("the arguments differ from themselves")
		}
	})
}
