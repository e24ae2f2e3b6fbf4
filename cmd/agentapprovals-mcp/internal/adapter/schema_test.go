package adapter

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

func TestEncodeAgreesWithTheLibrary(t *testing.T) {
	client := ClientFromEnv()
	for _, tool := range slices.Concat(Documents(client).tools, Checkpoints(client).tools, Plans(client, "ads").tools) {
		for _, schema := range []*jsonschema.Schema{tool.input, tool.output} {
			var got, want any
			if json.Unmarshal(encode(schema), &got) != nil || json.Unmarshal(must(schema.MarshalJSON()), &want) != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %v, want %v", tool.name, got, want)
			}
		}
	}
}
