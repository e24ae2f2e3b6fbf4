package command

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Template is one argument of a command line. Its items are fixed text and the names of slots in
// turn, and it starts and ends with fixed text, which may be empty.
type Template []string

// slotSyntax also matches what only looks like a slot: ${name} and {{name}}, which stay as they are, and \{name}, which loses its backslash.
var slotSyntax = regexp.MustCompile(`[$\\{]?\{[A-Za-z_][\w-]*\}`)

// Parse finds the slots in an argument.
func Parse(argument string) Template {
	t, done := Template{""}, 0
	for _, at := range slotSyntax.FindAllStringIndex(argument, -1) {
		found := argument[at[0]:at[1]]
		t[len(t)-1] += argument[done:at[0]]
		if done = at[1]; found[1] == '{' {
			t[len(t)-1] += strings.TrimPrefix(found, `\`)
		} else {
			t = append(t, strings.Trim(found, "{}"), "")
		}
	}
	t[len(t)-1] += argument[done:]
	return t
}

// Slots returns the names of the slots in arguments, each once.
func Slots(arguments ...string) (names []string) {
	for _, argument := range arguments {
		for _, slot := range Parse(argument).slots() {
			if !slices.Contains(names, slot.name) {
				names = append(names, slot.name)
			}
		}
	}
	return names
}

// position is a slot, and what its argument holds before it.
type position struct{ name, before string }

// slots returns the slots, with a letter standing for the value of each earlier one.
func (t Template) slots() (slots []position) {
	for i, before := 1, t[0]; i < len(t); i += 2 {
		slots, before = append(slots, position{t[i], before}), before+"x"+t[i+1]
	}
	return slots
}

// What an argument holds before a slot decides how a program reads the value.
var (
	namesOption = regexp.MustCompile(`^(-|--[^=]*)$`)
	shortOption = regexp.MustCompile(`^-\w+$`)
	// Programs such as gh and curl read the file that is named in "@file", "-d@file" and "key=@file".
	readsAtSign = regexp.MustCompile(`^(-\w+|(--[\w-]+=|-\w)?[^-=\s][^=\s]*=)?$`)
)

// admit refuses a value that a program would read as more than a value. The error is the end of a sentence about it.
func (p position) admit(value string) error {
	switch {
	case strings.HasPrefix(value, "-") && strings.Trim(p.before, "-") == "":
		return errors.New(`cannot begin with "-", since the program would read it as an option`)
	case strings.HasPrefix(value, "@") && readsAtSign.MatchString(p.before):
		return errors.New(`cannot begin with "@", since the program would read it as the name of a file`)
	case value == "" && shortOption.MatchString(p.before):
		return fmt.Errorf("cannot be empty, since %s would then take the next argument", p.before)
	}
	return nil
}

// Fill returns the argument with values in its slots. A value is never searched for slots itself.
func (t Template) Fill(values map[string]string) (string, error) {
	argument := t[0]
	for i := 1; i < len(t); i += 2 {
		name, value, after := t[i], values[t[i]], t[i+1]
		if err := (position{name, argument}).admit(value); err != nil {
			return "", fmt.Errorf("%s %w", name, err)
		}
		if argument += value; argument == "" && strings.IndexAny(after, "-@") == 0 {
			return "", fmt.Errorf("%s cannot be empty, since its argument would then begin with %q", name, after[:1])
		}
		argument += after
	}
	return argument, nil
}
