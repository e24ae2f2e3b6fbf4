package command

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// interpreter is a program that runs some of its arguments as code.
type interpreter struct {
	names string
	// options are the letters of its short options that take code.
	options string
	script  scriptRule
	// safeWay shows how to give it a value, for which {} stands.
	safeWay string
}

// scriptRule says where an interpreter finds its code if no option gives it.
type scriptRule int

const (
	nowhere scriptRule = iota
	// inFile is the first argument that is a whole path, since the working folder holds only inputs.
	inFile
	inFirstOperand
)

var interpreters = []interpreter{
	{"sh bash dash ash zsh ksh mksh csh tcsh", "c", inFile, `["sh", "-c", 'deploy "$1"', "sh", "{}"]`},
	{"fish pwsh", "cC", inFile, `["fish", "-c", 'deploy $argv[1]', "{}"]`},
	{"python pypy", "cm", inFile, `["python3", "-c", "import sys; deploy(sys.argv[1])", "{}"]`},
	{"node nodejs bun deno", "ep", inFile, `["node", "-e", "deploy(process.argv[1])", "{}"]`},
	{"perl ruby lua Rscript tclsh", "eE", inFile, `["ruby", "-e", "deploy(ARGV[0])", "{}"]`},
	{"php", "r", inFile, `["php", "-r", 'deploy($argv[1]);', "{}"]`},
	{"awk gawk mawk", "ef", inFirstOperand, `["awk", "-v", "value={}", "$1 == value", "/srv/data"]`},
	{"sed", "ef", inFirstOperand, `["awk", "-v", "value={}", "$1 == value", "/srv/data"]`},
	{"jq", "f", inFirstOperand, `["jq", "--arg", "value", "{}", ".[$value]", "/srv/data.json"]`},
	{"su runuser flock script", "c", nowhere, `["flock", "/run/lock/deploy", "deploy", "{}"]`},
	{"env", "S", nowhere, `["env", "NAME={}", "deploy"]`},
	// psql and its like run shell commands from the SQL that they are given.
	{"psql", "cf", nowhere, "the postgres recipe does"},
	{"mysql mariadb", "e", nowhere, "a script of your own would, which checks the value"},
}

var longCodeOptions = []string{"--command", "--eval", "--execute", "--expression", "--file", "--from-file", "--print", "--split-string"}

// operands is how many arguments follow these options of awk and jq.
var operands = map[string]int{"-v": 1, "-F": 1, "--indent": 1, "--arg": 2, "--argjson": 2, "--rawfile": 2, "--slurpfile": 2}

func (in interpreter) isShell() bool { return strings.HasPrefix(in.names, "sh ") }

func isOperand(argument string) bool { return !strings.HasPrefix(argument, "-") }

// findInterpreter ignores a folder and a version, as in /usr/bin/python3.12.
func findInterpreter(program string) (interpreter, bool) {
	name := strings.TrimRight(path.Base(program), "0123456789.")
	for _, in := range interpreters {
		if slices.Contains(strings.Fields(in.names), name) {
			return in, true
		}
	}
	return interpreter{}, false
}

// takesCode reports whether an argument is an option that takes code, and whether the next argument may be that code.
func (in interpreter) takesCode(argument string) (takes, next bool) {
	if name, _, attached := strings.Cut(argument, "="); strings.HasPrefix(argument, "--") {
		return slices.Contains(longCodeOptions, name), !attached
	}
	flags, isOption := strings.CutPrefix(argument, "-")
	rest := strings.TrimLeft(flags, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
	return isOption && strings.ContainsAny(strings.TrimSuffix(flags, rest), in.options), rest == ""
}

// code returns those of an interpreter's arguments that are code, or that decide which code it runs. inline is whether an option gives the code.
func (in interpreter) code(arguments []string) (code []string, inline bool) {
	expected := false
	for i := 0; i < len(arguments); i++ {
		argument := arguments[i]
		isOption := !isOperand(argument)
		switch takes, next := in.takesCode(argument); {
		case takes:
			code, inline, expected = append(code, argument), true, next
		case expected:
			code, expected = append(code, argument), isOption
		case in.script == nowhere || inline && isOption:
		case inline:
			return code, true
		case in.script == inFirstOperand && isOption:
			i += operands[argument]
		case in.script == inFirstOperand || path.IsAbs(argument):
			return append(code, argument), false
		default:
			code = append(code, argument)
		}
	}
	return code, inline
}

// validateCode refuses a slot through which an agent would choose a program, or write code.
func (a Action) validateCode(line []string) error {
	named := programs(line)
	if slots := Slots(chosenPrograms(line, named)...); slots != nil {
		return fmt.Errorf("the slot {%s} would let the agent choose the program; declare an action for each program instead", slots[0])
	}
	if last := named[len(named)-1]; path.Base(line[last]) == "ssh" {
		if err := a.validateRemote(line[last+1:]); err != nil {
			return err
		}
	}
	for i := 0; i < len(line); i++ {
		in, ok := findInterpreter(line[i])
		isProgram := slices.Contains(named, i)
		// Further on, as in "docker exec app sh -c", a name such as "node" may be an ordinary word.
		if !ok || !isProgram && (in.script != inFile || i+1 == len(line) || isOperand(line[i+1])) {
			continue
		}
		code, inline := in.code(line[i+1:])
		if slots := Slots(code...); slots != nil && (isProgram || inline) {
			return fmt.Errorf("%s would run the value of {%s} as code; keep the script fixed, and pass the value to it as an argument, as %s",
				path.Base(line[i]), slots[0], in.example(slots[0]))
		} else if inline && in.isShell() {
			i += len(code) + 1 // What follows a shell's script is the name that it runs under.
		}
	}
	return nil
}

func (in interpreter) example(slot string) string {
	if !strings.HasPrefix(in.safeWay, "[") {
		return in.safeWay
	}
	return "in " + strings.ReplaceAll(in.safeWay, "{}", "{"+slot+"}")
}

// validateRemote checks the arguments of ssh, which joins them into one line for a shell on the server.
func (a Action) validateRemote(arguments []string) error {
	for _, name := range Slots(arguments...) {
		if p := a.Params[name]; p.Kind() != Integer && p.Enum == nil {
			return fmt.Errorf(`ssh would give the value of {%s} to a shell on the server; give the parameter an enum, or quote it, `+
				`as in ["bash", "-c", 'ssh HOST deploy "${1@Q}"', "bash", "{%[1]s}"]`, name)
		}
	}
	return nil
}
