package system

import (
	"strings"
	"testing"

	"agentapprovals/daemon/config/configfile"
)

func TestTableEditsKeepTheLayout(t *testing.T) {
	setEnv := func(c Config) Config { return c.WithValue("x", []string{"env", "A"}, `"new"`) }
	addSecret := func(c Config) Config { return c.WithItem("x", "secrets", "B") }
	for _, c := range []struct {
		edit       func(Config) Config
		text, want string
	}{
		{setEnv, "[upstream.a]\n[upstream.'x'] # mine\nttl = '1d'", "[upstream.a]\n[upstream.'x'] # mine\nenv.A = \"new\"\nttl = '1d'"},
		{setEnv, "[upstream.x]\nenv.A   = '' # why\n", "[upstream.x]\nenv.A   = \"new\" # why\n"},
		{setEnv, "[upstream.x]\nenv = { B = 'b', 'A'='''\n''' } # why\n", "[upstream.x]\nenv = { B = 'b', 'A'=\"new\" } # why\n"},
		{setEnv, "[upstream.x]\nenv = { B = 'b' }\n", "[upstream.x]\nenv = { B = 'b', A = \"new\" }\n"},
		{setEnv, "[upstream.x]\nenv = {}\n", "[upstream.x]\nenv = { A = \"new\" }\n"},
		{setEnv, "[upstream.x]\n[upstream.x.env]\n# A = ''\n", "[upstream.x]\n[upstream.x.env]\nA = \"new\"\n# A = ''\n"},
		{addSecret, "[upstream.x]\nsecrets = [\n  'A', # ]\n]\n", "[upstream.x]\nsecrets = [\n  'A', \"B\", # ]\n]\n"},
		{addSecret, "[upstream.x]\nsecrets = [] # none\n", "[upstream.x]\nsecrets = [\"B\"] # none\n"},
		{addSecret, "# Top.\n\n# Why.\n[upstream.x.action.a]\n", "# Top.\n\n[upstream.x]\nsecrets = [\"B\"]\n\n# Why.\n[upstream.x.action.a]\n"},
		{addSecret, "# Top.\n", "# Top.\n\n[upstream.x]\nsecrets = [\"B\"]\n"},
		{func(c Config) Config { return c.WithTable("[upstream.x.action.b]\n") }, "[upstream.x]\n# End.", "[upstream.x]\n# End.\n\n[upstream.x.action.b]\n"},
		{
			func(c Config) Config { return c.Renamed("x", "a.b") },
			"[upstream.x] # x\n# [upstream.x.action.x]\n[[upstream.'x'.write.x.rules]]\n# [upstream.xy]\n",
			"[upstream.\"a.b\"] # x\n# [upstream.\"a.b\".action.x]\n[[upstream.\"a.b\".write.x.rules]]\n# [upstream.xy]\n",
		},
	} {
		for _, saved := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return bom + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			got := c.edit(Config(saved(c.text)))
			if _, err := ParseTables(configfile.File{Text: got}); err != nil || string(got) != saved(c.want) {
				t.Errorf("%q becomes %q (%v), want %q", saved(c.text), got, err, saved(c.want))
			}
		}
	}
}
