package action_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export/action"
	"agentapprovals/export/mask"
	"agentapprovals/export/upstream/command"
	"agentapprovals/export/upstream/wire"
	"agentapprovals/gate"
)

const typed = `read = ["look"]
[upstream.ops.action.look]
run = ["printf", "[%s]", "{env}", "{ref}", "{count}", "--title={title}", "{body}"]
params.env   = { enum = ["staging", "prod"] }
params.ref   = { pattern = "[a-z]+|v[0-9]+", default = "main", description = "A branch or a tag" }
params.count = { type = "integer", default = 1 }
params.title = { default = "" }
params.body  = { type = "text", default = "" }
[upstream.ops.action.send]
run = ["true", "{word}"]
params.word = {}
params.file = { type = "file" }
`

func TestActionIsAToolWithASchema(t *testing.T) {
	r := newRig(t, typed)
	tools, err := r.a.Tools(ctx, "ops")
	dt.Must(t, err)
	want(t, "the tools", fmt.Sprint(tools[0].Name, tools[0].Read, tools[0].Files, tools[1].Name, tools[1].Read, tools[1].Files), "looktrue []propose_sendfalse [file]")
	wantIn(t, string(tools[0].Definition), `"env":{"type":"string","enum":["staging","prod"]}`, `"count":{"type":"integer","default":1}`,
		`"description":"A branch or a tag","pattern":"^(?:[a-z]+|v[0-9]+)$","default":"main"`, `"required":["env"],"additionalProperties":false`)
	want(t, "the definition naming the program", strings.Contains(string(tools[0].Definition), "printf"), false)
	want(t, "a call with defaults", r.read("look", `{"env":"prod","title":null}`).Stdout, "[prod][main][1][--title=][./body]")
}

func TestBadValueIsInvalidAndSaysWhatWouldDo(t *testing.T) {
	r := newRig(t, typed)
	long := func(n int) string { return toJSON(strings.Repeat("x", n)) }
	for arguments, message := range map[string]string{
		`{}`:                                          `env is missing, and must be one of "staging", "prod"`,
		`{"env":"Prod"}`:                              `env must be one of "staging", "prod"`,
		`{"env":["prod"]}`:                            "env must be a string",
		`{"env":"prod","Env":"x"}`:                    `there is no parameter "Env"; the action takes body, count, env, ref, title`,
		`{"env":"prod","ref":"main; reboot"}`:         "ref must match the pattern [a-z]+|v[0-9]+ as a whole",
		`{"env":"prod","ref":"main\n"}`:               "ref must match",
		`{"env":"prod","count":"2"}`:                  "count must be a whole number",
		`{"env":"prod","count":2.5}`:                  "count must be a whole number",
		`{"env":"prod","count":1e30}`:                 "count must be a whole number",
		`{"env":"prod","count":-1}`:                   `count cannot begin with "-"`,
		`{"env":"prod","title":"a\u0000b"}`:           "title cannot hold a NUL",
		`{"env":"x","count":true}`:                    "written like 42; env must be",
		`{"env":"prod","title":` + long(4097) + `}`:   "title has 4097 bytes, and the limit for a string is 4096",
		`{"env":"prod","body":` + long(300<<10) + `}`: "the limit for a text is 262144",
		`{"env":"prod","body":` + long(1<<20) + `}`:   "and a text 262144",
	} {
		wantRefusal(t, r.try("look", arguments), gate.CodeInvalid, message)
	}
	file := r.file("f", "")
	wantRefusal(t, r.try("propose_send", `{"word":"--force","file":`+file+`}`), gate.CodeInvalid, "would read it as an option")
	wantRefusal(t, r.try("propose_send", `{"word":"@/etc/passwd","file":`+file+`}`), gate.CodeInvalid, "as the name of a file")
	huge := strings.Replace(file, `"size":0`, fmt.Sprint(`"size":`, api.MaxFileBytes+1), 1)
	wantRefusal(t, r.try("propose_send", `{"word":"a","file":`+huge+`}`), gate.CodeInvalid, "the limit for a file")
	want(t, "an empty file", outcome(r.run("send", `{"word":"a","file":`+file+`}`)), "applied exit 0")
}

// A template of the property test is these fixed parts and slots, joined at random.
var (
	fixedParts = []string{"", "", "a", "-", "--", "-n", "--name=", "--field=key=", "key=", "@", "/", " ", "=", "'"}
	valueParts = []string{
		"", "", "a", "-", "--", "-rf", "--help", "@", "@/etc/passwd", "=", " ", "\t", "\n", "\r", "'", `"`, `\`, "$HOME", "$(id)", "`id`", ";", "|", "&", ">", "*", "~",
		"{a}", "{b}", "{", "}", "%s", "\x00", "\x1b[2J", "é", "\u202e", "\uFEFF", "\u2212",
	}
)

func pick(random *rand.Rand, parts []string, most int) (text string) {
	for range 1 + random.IntN(most) {
		text += parts[random.IntN(len(parts))]
	}
	return text
}

// meaning is how a program with the usual conventions reads an argument, but for the value in it.
func meaning(argument string) string {
	name, _, hasValue := strings.Cut(argument, "=")
	switch {
	case strings.HasPrefix(argument, "--"):
		return fmt.Sprint("the long option ", name, hasValue)
	case strings.HasPrefix(argument, "-"):
		return fmt.Sprintf("the short option %.2s, which takes the next argument: %t", argument, len(argument) <= 2)
	case strings.HasPrefix(argument, "@"):
		return "a file"
	}
	return "an operand"
}

// Whatever line the config admits, and whatever values the action admits, the arguments are the line's own, each
// with the values in it unchanged, and each is read as it would be with harmless values.
func TestNoValueChangesTheNumberOrTheMeaningOfTheArguments(t *testing.T) {
	t.Parallel()
	random, accepted, refused := rand.New(rand.NewPCG(1, 2)), 0, 0
	for range 1500 {
		a := command.Action{Run: []string{"/bin/true"}, Params: map[string]command.Param{"a": {}, "b": {}}}
		for range 1 + random.IntN(3) {
			a.Run = append(a.Run, pick(random, fixedParts, 1)+pick(random, []string{"{a}", "{b}", "{a}{b}", "{b}-{a}", ""}, 1)+pick(random, fixedParts, 1))
		}
		if a.Validate("x") != nil {
			continue
		}
		u, err := action.Start(wire.Address{Actions: map[string]command.Action{"x": a}}, nil, mask.New(), t.Logf)
		dt.Must(t, err)
		for range 10 {
			values := map[string]string{"a": pick(random, valueParts, 2), "b": pick(random, valueParts, 2)}
			got, err := u.Resolve(wire.Request{Tool: "x", Arguments: jsontext.Value(toJSON(values))})
			if err != nil {
				dt.WantCode(t, err, gate.CodeInvalid)
				refused++
				continue
			}
			accepted++
			if len(got.Run) != len(a.Run) {
				t.Fatalf("%q with %q gave %q", a.Run, values, got.Run)
			}
			for i, template := range a.Run {
				exact, harmless := strings.NewReplacer("{a}", values["a"], "{b}", values["b"]), strings.NewReplacer("{a}", "x", "{b}", "x")
				if got.Run[i] != exact.Replace(template) || meaning(got.Run[i]) != meaning(harmless.Replace(template)) {
					t.Fatalf("%q with %q gave %q", template, values, got.Run[i])
				}
			}
		}
		u.Close()
	}
	if accepted < 1000 || refused < 500 {
		t.Errorf("only %d calls were accepted and %d refused", accepted, refused)
	}
}

// The same holds for what a real program receives, also through the form of `sh -c` that the config advises.
func TestProgramReceivesEachValueAsOneArgument(t *testing.T) {
	r := newRig(t, `read = ["direct", "shell"]
[upstream.ops.action.direct]
run = ["printf", '%s\0', "{a}", "--name={b}", "last"]
params = { a = {}, b = {} }
[upstream.ops.action.shell]
run = ["sh", "-c", 'printf "%s\0" "$@"', "sh", "{a}", "--name={b}", "last"]
params = { a = {}, b = {} }`)
	random, accepted := rand.New(rand.NewPCG(3, 4)), 0
	for i := range 40 {
		a, b := pick(random, valueParts, 4), pick(random, valueParts, 4)
		called, err := r.a.Call(ctx, "ops", []string{"direct", "shell"}[i%2], []byte(toJSON(map[string]string{"a": a, "b": b})))
		if strings.IndexAny(a, "-@") == 0 || strings.Contains(a+b, "\x00") {
			dt.WantCode(t, err, gate.CodeInvalid)
			continue
		}
		dt.Must(t, err)
		if got := strings.Split(called.Exit.Stdout, "\x00"); !slices.Equal(got, []string{a, "--name=" + b, "last", ""}) {
			t.Errorf("%q and %q arrived as %q", a, b, got)
		}
		accepted++
	}
	want(t, "most calls being accepted", accepted > 20, true)
}
