package system

import (
	"slices"
	"strings"
	"testing"
)

func TestTablesComeAndGo(t *testing.T) {
	const rest = "owner = \"alice\"\n\n# Mine.\n[upstream.other]\ncommand = ['''\n[upstream.\"a.b\"]\n''']\n"
	const recipe = bom + "# How to use it.\r\n[upstream.x] # Note.\r\ncommand = [\r\n'old',\r\n]\r\n# Why.\r\n[[ upstream . 'x' .write.t.rules]]\r\nrequire = 'true'"
	command := []string{"a\"\\\n[limits]\x7f\x1b é"}
	for _, before := range []string{rest, bom + strings.ReplaceAll(rest, "\n", "\r\n")} {
		c, err := Config(before).WithRecipe("a.b", Config(recipe))
		if err == nil {
			c, err = c.With("a.b", "command", QuoteAll(command))
		}
		if err != nil {
			t.Fatal(err)
		}
		tables, err := c.Tables()
		if got := tables["a.b"]; err != nil || len(tables) != 2 || !slices.Equal(got.Command, command) || got.Write["t"] == nil {
			t.Fatalf("got %+v, %v from\n%s", tables, err, c)
		}
		if after := string(c.Without("a.b")); after != before {
			t.Errorf("got %q, want %q", after, before)
		}
	}
}

func TestRecipeHoldsOneUpstream(t *testing.T) {
	for _, recipe := range []string{"", "owner = 'x'\n[upstream.a]", "[upstream.a]\n[limits]", "[upstream.a]\n[upstream.b]", "[upstream"} {
		if _, err := Config(nil).WithRecipe("a", Config(recipe)); err == nil {
			t.Errorf("%q passed", recipe)
		}
	}
}
