package command

import (
	"slices"
	"strings"
	"testing"
)

// validate checks a command line whose arguments are separated by "|". {v} is a string, {f} a file, {e} an enum and {n} an integer.
func validate(line string) *Fault {
	a := Action{Run: strings.Split(line, "|"), Params: map[string]Param{}}
	for _, name := range Slots(a.Run...) {
		a.Params[name] = map[string]Param{"f": {Type: File}, "e": {Enum: []Literal{"a"}}, "n": {Type: Integer}}[name]
	}
	return a.Validate("a")
}

func TestSlotThatWouldBeCodeIsRefused(t *testing.T) {
	for _, line := range []string{
		"{v}", "/usr/bin/{v}", "{f}", "env|{v}", "env|A=b|timeout|5m|{e}", "npx|-y|{v}", "nice|-n|5|xargs|{v}",
		"sh|-c|deploy {v}", "sh|-c|deploy '{e}'", "/bin/bash|-euc|deploy {n}", "bash|-o|pipefail|-c|{v}", "bash|-ce|{v}",
		"sh|-c|--|{v}", "bash|-c|-e|{v}", "sh|{f}", "bash|-e|{f}", "bash|/srv/{v}.sh", "busybox|sh|-c|{v}", "zsh|-lc|{v}",
		"env|A=b|sh|-c|x {v}", "timeout|-s|KILL|60|bash|-c|x {v}", "docker|exec|app|sh|-c|x {v}", "kubectl|exec|app|--|bash|-lc|x {v}",
		"fish|--command={v}", "pwsh|-Command|{v}", "su|app|-c|x {v}", "flock|/run/lock/x|-c|x {v}", "env|-S|x {v}",
		"python3.12|-c|print({v})", "python3|-m|{v}", "python3|-u|{f}", "node|--eval|{v}", "node|-p|{v}", "deno|eval|{v}",
		"perl|-e|1|-e|{v}", "perl|-ne|print {v}", "perl|-e{v}", "ruby|-e|{v}", "php|-r|{v}",
		"awk|/{v}/|/srv/data", "awk|-F|,|{v}", "awk|-f|{f}", "sed|s/a/{v}/|/srv/data", "sed|-n|-e|1p|-e|{v}", "jq|-r|.{v}|/srv/data",
		"psql|-c|select {v}", "psql|-X|-f|{f}", "psql|--command={v}", "mysql|-e|{v}",
		"ssh|host|deploy|{v}", "timeout|9|ssh|host|deploy {v}", "ssh|{v}|uptime", "ssh|host|sh|-c|{e}",
	} {
		if f := validate(line); f == nil || !strings.Contains(f.Message, "would") {
			t.Errorf("%s: got %v", line, f)
		}
	}
}

func TestSlotThatIsAnArgumentIsAccepted(t *testing.T) {
	for _, line := range []string{
		"deploy|-c|{v}|-e|{f}", `sh|-c|deploy "$1" ${HOME}|sh|{v}`, `bash|-euo|pipefail|-c|deploy "$@"|bash|--env={v}|{f}`,
		`sh|-c|deploy "$@"|sh|-c|{v}`, "bash|/srv/deploy.sh|-c|{v}", "bash|-e|/srv/deploy.sh|{v}", "python3|-u|/srv/deploy.py|-c|{v}",
		"python3|-m|alembic|upgrade|{v}", "python3|-c|import x|--env={v}", "node|-e|x()|{v}", "env|NAME={v}|deploy|{f}", "timeout|60|deploy|{v}",
		"awk|-v|x={v}|$1 == x|{f}", `awk|\{print}|{f}`, "jq|--arg|x|{v}|.[$x]|{f}", "sed|-n|1p|{f}", "psql|-d|{v}|-c|select 1",
		"kubectl|get|node|{v}", "kubectl|get|node|-o|{e}", "docker|run|python|{v}", "ssh|host|deploy|{e}|{n}", "head|-{n}|{f}",
		`bash|-c|ssh host deploy "${1@Q}"|bash|{v}`,
	} {
		if f := validate(line); f != nil {
			t.Errorf("%s: %v", line, f)
		}
	}
}

func TestOnlyAPlainNameInBracesIsASlot(t *testing.T) {
	for template, want := range map[string]string{
		"a{v}b{v}": "a1b1", `{"n":{v}}`: `{"n":1}`, `{.items[*]}\{end}`: "{.items[*]}{end}", "{{v}}{{end}}": "{{v}}{{end}}",
		"${v}": "${v}", "{}{ v }{1}": "{}{ v }{1}", "{w}": "{v}",
	} {
		if got, err := Parse(template).Fill(map[string]string{"v": "1", "w": "{v}"}); got != want || err != nil {
			t.Errorf("%s: got %s (%v), want %s", template, got, err, want)
		}
	}
}

func TestCodeNamesWrappedProgramsAndScripts(t *testing.T) {
	for line, want := range map[string]string{
		"deploy|/srv/data":                       "deploy",
		"timeout|-s|KILL|60|deploy":              "timeout deploy",
		"env|A=b|timeout|5|bash|-e|/srv/a.sh|/x": "env timeout bash /srv/a.sh",
		"env|-i|/srv/deploy":                     "env /srv/deploy",
		"env|-u|NAME|python3|/srv/a.py":          "env python3 /srv/a.py",
		"perl|-ne|/error/ and print":             "perl",
		"npx|-y|tool":                            "npx",
		`sh|-c|/srv/a.sh "$1"|sh|/srv/data`:      "sh /srv/a.sh",
	} {
		if programs, scripts := Code(strings.Split(line, "|")); strings.Join(slices.Concat(programs, scripts), " ") != want {
			t.Errorf("%s: got %q and %q, want %s", line, programs, scripts, want)
		}
	}
}
