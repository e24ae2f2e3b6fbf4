package system

import (
	"slices"
	"strings"
	"testing"

	"agentapprovals/daemon/config/configfile"
)

func TestWithoutKeepsEverythingElse(t *testing.T) {
	const (
		head  = "owner = \"alice\"\n\n"
		table = "[upstream.\"a.b\"] # Note.\ncommand = [\n'x',\n]\n# Why.\n[[ upstream . 'a.b' .write.t.rules]]\nrequire = 'true'\n\n"
		tail  = "# Mine.\n[upstream.other]\ncommand = ['''\n[upstream.\"a.b\"]\n''']\n"
		later = "[upstream.'a.b'.write.u]\nlabel = 'args.x'"
	)
	for _, saved := range []func(string) string{
		func(text string) string { return text },
		func(text string) string { return bom + strings.ReplaceAll(text, "\n", "\r\n") },
	} {
		if got, want := string(Config(saved(head+table+tail+later)).Without("a.b")), saved(head+tail); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTableIsWrittenOutWhole(t *testing.T) {
	const text = bom + "[upstream.other]\r\nurl = 'https://other'\r\n[upstream.x]\r\nttl = '1d'\r\n[upstream.x.write.empty]\r\n[[upstream.x.write.t.rules]]\r\nrequire = 'true'"
	tables, err := ParseTables(configfile.File{Text: []byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	command := []string{"a'\"\\\n[limits]\x7f\x1b é"}
	tables["x"].Values["command"] = command
	written, err := tables["x"].Values.Text("a.b")
	if err != nil {
		t.Fatal(err)
	}
	again, err := ParseTables(configfile.File{Text: written})
	if got := again["a.b"]; err != nil || len(again) != 1 || !slices.Equal(got.Command, command) || len(got.Write) != 2 || got.Values["ttl"] != "1d" {
		t.Errorf("got %+v, %v from\n%s", got, err, written)
	}
}
