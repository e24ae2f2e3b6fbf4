package command

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// wrappers run their first operand as a program. Each has the options that take the next argument as their value.
var wrappers = map[string]string{
	"env": "-u -C -S", "sudo": "-u -g", "doas": "-u", "nice": "-n", "ionice": "-c -n", "timeout": "-s -k", "time": "-f -o",
	"stdbuf": "-i -o -e", "xargs": "-a -d -I", "nohup": "", "setsid": "", "busybox": "",
}

// fetchers run the package that their first operand names.
var fetchers = []string{"npx", "uvx", "bunx"}

// programs returns the indexes of the program and of those that it wraps, as "timeout 60 deploy" does.
func programs(line []string) []int {
	found := []int{0}
	for i := 1; i < len(line); i++ {
		options, wraps := wrappers[path.Base(line[found[len(found)-1]])]
		switch fixed := Parse(line[i])[0]; {
		case !wraps:
			return found
		case slices.Contains(strings.Fields(options), line[i]):
			i++
		case strings.IndexAny(fixed, "-0123456789") != 0 && !strings.Contains(fixed, "="):
			found = append(found, i)
		}
	}
	return found
}

// leadingPath finds the program in a script like '/srv/deploy "$1"'.
var leadingPath = regexp.MustCompile(`^\s*(?:exec +)?(/[\w.+-][\w./+-]*)(?:[\s;]|$)`)

// Code returns the programs that a command line names, and the files that it has them run: a script, or the program that a script starts with.
func Code(line []string) (named, scripts []string) {
	for _, i := range programs(line) {
		named = append(named, line[i])
		in, ok := findInterpreter(line[i])
		if !ok || in.script != inFile {
			continue
		}
		code, inline := in.code(line[i+1:])
		for _, argument := range code {
			if found := leadingPath.FindStringSubmatch(argument); inline && in.isShell() && found != nil {
				scripts = append(scripts, found[1])
			} else if !inline && path.IsAbs(argument) {
				scripts = append(scripts, argument)
			}
		}
	}
	return named, scripts
}

// chosenPrograms returns the programs at these indexes, and the package that the last of them fetches.
func chosenPrograms(line []string, named []int) (chosen []string) {
	for _, i := range named {
		chosen = append(chosen, line[i])
	}
	rest := line[named[len(named)-1]+1:]
	if i := slices.IndexFunc(rest, isOperand); i >= 0 && slices.Contains(fetchers, path.Base(chosen[len(chosen)-1])) {
		chosen = append(chosen, rest[i])
	}
	return chosen
}
