package apiclient

import (
	"fmt"
	"strings"
	"testing"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// reviewOf returns a review with a field for each pointer into a JSON payload.
func reviewOf(payload string, pointers ...string) api.Review {
	r := api.Review{Proposal: api.Proposal{Digest: gate.Digest([]byte(payload))}, Payload: payload, Sections: []gate.Section{{Type: gate.SectionFields}}}
	for _, p := range pointers {
		r.Sections[0].Fields = append(r.Sections[0].Fields, gate.Field{Label: "x", Value: &gate.Value{Digest: r.Digest, Format: gate.FormatJSON, Pointer: p}})
	}
	return r
}

func TestPointersSelectTheExactBytes(t *testing.T) {
	const payload = `{"a/b" : {"~1": [ 1.10 , "\u0041" ]}, "":{ }}`
	for pointer, want := range map[string]string{"": payload, "/": "{ }", "/a~1b/~01": `[ 1.10 , "\u0041" ]`, "/a~1b/~01/0": "1.10", "/a~1b/~01/1": `"\u0041"`} {
		if r, err := resolve(reviewOf(payload, pointer), nil); err != nil || r.Sections[0].Fields[0].Value.Content != want {
			t.Errorf("%q gives %+v, %v; want %s", pointer, r.Sections, err, want)
		}
	}
	for _, pointer := range []string{"a", "/b", "/a~1b/~01/2", "/a~1b/~01/01", "/a~1b/~01/0/x"} {
		if _, err := resolve(reviewOf(payload, pointer), nil); err == nil {
			t.Errorf("%q was resolved", pointer)
		}
	}
}

func TestUncheckedBytesAreRefused(t *testing.T) {
	other := gate.Digest([]byte("other"))
	for name, change := range map[string]func(*api.Review){
		"another payload":      func(r *api.Review) { r.Payload = `{"a":2}` },
		"another original":     func(r *api.Review) { r.Original, r.OriginalDigest = "x", other },
		"a missing original":   func(r *api.Review) { r.OriginalDigest = other },
		"another content":      func(r *api.Review) { r.Contents = map[string]string{other: "x"} },
		"a missing content":    func(r *api.Review) { r.Sections[0].Text = &gate.Value{Digest: other} },
		"redacted, with bytes": func(r *api.Review) { r.Redacted, r.Sections = true, nil },
		"redacted, with value": func(r *api.Review) { r.Redacted, r.Payload = true, "" },
		"redacted and pending": func(r *api.Review) { r.Redacted, r.Payload, r.Sections, r.State = true, "", nil, gate.Pending },
	} {
		r := reviewOf(`{"a":1}`, "/a")
		change(&r)
		if _, err := resolve(r, nil); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if _, err := resolve(api.Review{Proposal: api.Proposal{State: gate.Rejected, Redacted: true, Digest: other}, OriginalDigest: other}, nil); err != nil {
		t.Errorf("a redacted proposal gives %v", err)
	}
}

func TestWhatTheSectionsLeaveOutIsAdded(t *testing.T) {
	file, long := gate.Digest([]byte("file")), strings.Repeat("k", 2*maxPointer)
	for _, c := range []struct{ payload, pointers, want string }{
		{`{"a":1,"b":{"c":[2]}}`, "/a /b", ""},
		{`{"a":1,"b":{"c":[2]}}`, "/a", `/b={"c":[2]} `},
		{`{"a":1,"b":{"c":[2,3],"d":{},"e/":[]}}`, "/a /b/c/0", "/b/c/1=3 /b/d={} /b/e~1=[] "},
		{`{"after":{"x":"y"},"args":{"content":{"x":"y"},"force":true}}`, "/after", "/args/force=true "},
		{`{"a":1,"file":"` + file + `"}`, "/a", ""},
		{`{"a":1,"a":2}`, "/a", "/a=1 "},
		{`{"a":1}`, "", `/={"a":1} `},
		{`{"` + long + `":[1,2]}`, "/" + long + "/0", "/" + long + "=[1,2] "},
		{`{"a":1} and more`, "", `{"a":1} and more`},
	} {
		r := reviewOf(c.payload, strings.Fields(c.pointers)...)
		r.Attachments = []api.Attachment{{Digest: file}}
		r, err := resolve(r, nil)
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for _, s := range r.Sections[1:] {
			for _, f := range s.Fields {
				got += fmt.Sprintf("%s=%s ", f.Label, f.Value.Content)
			}
			if s.Text != nil {
				got += s.Text.Content
			}
		}
		if got != c.want {
			t.Errorf("%s with %q adds %q, want %q", c.payload, c.pointers, got, c.want)
		}
	}
}

func BenchmarkResolveManyFields(b *testing.B) {
	var members, pointers []string
	for i := range 25_000 {
		members, pointers = append(members, fmt.Sprintf(`"k%d":%[1]d`, i)), append(pointers, fmt.Sprint("/k", i/2))
	}
	r := reviewOf("{"+strings.Join(members, ",")+"}", pointers...)
	for b.Loop() {
		if _, err := resolve(r, nil); err != nil {
			b.Fatal(err)
		}
	}
}

func TestATextInThePayloadIsDecoded(t *testing.T) {
	r := reviewOf(`{"body":"true","text":"a\nb","force":true}`, "/text", "/body")
	for _, f := range r.Sections[0].Fields {
		f.Value.Format = gate.FormatText
	}
	got, err := resolve(r, nil)
	if err != nil || got.Sections[0].Fields[0].Value.Content != "a\nb" || got.Sections[1].Fields[0].Label != "/force" {
		t.Errorf("got %+v, %v", got.Sections, err)
	}
	r.Sections[0].Fields[0].Value.Pointer = "/force"
	if _, err := resolve(r, nil); err == nil {
		t.Error("a value that is not a string was taken for a text")
	}
}
