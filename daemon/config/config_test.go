package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

const sample = "owner = \"1234\"\nttl = \"90m\"\n\n[document]\nsections = [\"Why\"]\nplaceholders = []\n"

func TestFileAsPeopleSaveIt(t *testing.T) {
	for name, text := range map[string]string{
		"clean": sample, "BOM": "\uFEFF" + sample, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "no last newline": strings.TrimSpace(sample),
	} {
		c, err := Parse("c.toml", []byte(text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if *c.OwnerUID != 1234 || c.TTL.Get() != 90*time.Minute || c.Limits.Pending != 100 || c.Document.MaxBytes != 65536 ||
			!reflect.DeepEqual(c.Document.Sections, []string{"Why"}) || len(c.Document.Placeholders) != 0 {
			t.Errorf("%s: got %+v", name, c)
		}
	}
}

func TestSectionsAsPeopleWriteThem(t *testing.T) {
	c, err := Parse("c.toml", []byte(`document.sections = ["## Summary", "##Why", " ## How ## ", "## C#", "#1 risk"]`))
	if err != nil || !reflect.DeepEqual(c.Document.Sections, []string{"Summary", "Why", "How", "C#", "#1 risk"}) || !c.Document.Title || c.Document.HTML {
		t.Errorf("got %+v, %v", c, err)
	}
	for name, want := range map[string]string{"### Steps": `write "Steps"`, "##": "blank"} {
		if _, err := Parse("c.toml", []byte("document.sections = ['"+name+"']")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestTimesAndSizesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{"1d": 24 * time.Hour, "1w2d": 216 * time.Hour, "1.5h": 90 * time.Minute} {
		if c, err := Parse("c.toml", []byte("ttl = '"+text+"'")); err != nil || c.TTL.Get() != want {
			t.Errorf("ttl = %s: got %+v, %v", text, c, err)
		}
	}
	for text, want := range map[string]Size{"4096": 4096, "1_000_000": 1e6, "'1GiB'": 1 << 30, "'1.5 MiB'": 3 << 19, "'500MB'": 500e6} {
		if c, err := Parse("c.toml", []byte("limits.stored_bytes = "+text)); err != nil || c.Limits.StoredBytes != want {
			t.Errorf("stored_bytes = %s: got %+v, %v", text, c, err)
		}
	}
}

func TestErrorsNameFileLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"\nonwer = \"a\"":                   "c.toml:2: onwer: unknown key",
		"\nTTL = \"1h\"":                    "c.toml:2: TTL: unknown key",
		"[limits]\nttl = \"1h\"":            "c.toml:2: limits.ttl: unknown key",
		"\n\n[limit]\npending = 1":          "c.toml:3: limit: unknown key",
		"\nlimits.stored_bytes = 0":         "c.toml:2: limits.stored_bytes: expected a size",
		"\nlimits.stored_bytes = -5":        "c.toml:2: limits.stored_bytes: expected a size",
		"\nlimits.stored_bytes = 'lots'":    "c.toml:2: limits.stored_bytes: expected a size",
		"\nlimits.stored_bytes = '1,5GiB'":  "c.toml:2: limits.stored_bytes: expected a size",
		"\nlimits.stored_bytes = true":      "c.toml:2: limits.stored_bytes: expected a",
		"\nlimits.stored_bytes = [1]":       "c.toml:2: limits.stored_bytes: expected a",
		"\nttl = \"1y\"":                    `c.toml:2: ttl: "1y" is not a length of time`,
		"\nttl = \"-1h\"":                   "c.toml:2: ttl: -1h is not between",
		"\nttl = 3600":                      "c.toml:2: ttl: expected a length of time in quotes",
		"\nowner = 1000":                    "c.toml:2: owner: expected a string in quotes",
		"\nowner = \"no such user\"":        "c.toml:2: owner: cannot find user",
		"\nowner = \"65534\"":               "c.toml:2: owner: UID 65534",
		"[limits]\n\npending = \"5\"":       "c.toml:3: limits.pending: expected a whole number",
		"\nlimits.pending = 0":              "c.toml:2: limits.pending: 0 is not between",
		"\nlimits = { pending = 0 }":        "c.toml:2: limits.pending: 0 is not between",
		"[document]\nsections = \"Why\"":    "c.toml:2: document.sections: expected a list",
		"[document]\nplaceholders = [\"\"]": "c.toml:2: document.placeholders",
		"ttl = \"1h\"\nttl = \"2h\"":        "c.toml:2: ",
		"\nttl = “1h”":                      "c.toml:2: U+201C",
		"\nttl\u00A0= \"1h\"":               "c.toml:2: U+00A0",
		"\xff\xfet\x00":                     "c.toml:1: the file is UTF-16",
	} {
		if _, err := Parse("c.toml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("[limits]\npending = 0\n[[a.b]]\nc = {d = [1]}")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse("c.toml", []byte(text))
		switch {
		case err != nil && (!strings.HasPrefix(err.Error(), "c.toml:") || strings.ContainsAny(err.Error(), "\x1b\r\u202E")):
			t.Errorf("the error is %q", err)
		case err == nil && (c.TTL.Get() <= 0 || c.Limits.Pending <= 0 || c.Document.MaxBytes <= 0):
			t.Errorf("accepted %+v", c)
		}
	})
}
