package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"agentapprovals/daemon/config"
	"agentapprovals/gate"
	"agentapprovals/gate/document"
	"agentapprovals/gate/escape"
)

// printAdvice shows the settings that let a refused document pass, and the commands that try them.
func printAdvice(configFile string, configText []byte, file string, markdown []byte) {
	fmt.Print("\nAn agent would now repair its draft. Edit the file, or run \"make try\" alone for a sample that passes.\n\n")
	c, err := config.Parse(configFile, configText)
	defaults, _ := config.Parse("", nil)
	if err != nil {
		return // The daemon has started with it.
	}
	rules := relax(document.Rules(c.Document), markdown)
	if _, checks := rules.Inspect(markdown); !checks.OK() {
		first := checks[slices.IndexFunc(checks, func(c gate.Check) bool { return !c.OK })]
		fmt.Printf("No setting lets this file pass the check %q.\n\n", first.Name)
	}
	changes := settings(rules, document.Rules(c.Document))
	if len(changes) == 0 {
		return
	}
	fmt.Print("These settings, under [document] in the config, relax the rules that it breaks:\n\n")
	for _, line := range changes {
		fmt.Println("    " + escape.Line(line))
	}
	fresh := unusedConfigName()
	fmt.Printf("\nTo try them:\n\n    printf '%%s\\n' '[document]'")
	for _, line := range settings(rules, document.Rules(defaults.Document)) {
		fmt.Print(" ", escape.Word(line))
	}
	if file != "" {
		file = " FILE=" + escape.Word(file)
	}
	fmt.Printf(" > %s\n    make try%s CONFIG=%[1]s\n\n", fresh, file)
}

// relax loosens each rule that the document breaks, and no other.
func relax(r document.Rules, markdown []byte) document.Rules {
	if len(markdown) > r.MaxBytes && len(markdown) <= config.MaxDocumentBytes {
		r.MaxBytes = (len(markdown) + 1023) / 1024 * 1024
	}
	fails := func(r document.Rules, name string) bool {
		_, checks := r.Inspect(markdown)
		return slices.ContainsFunc(checks, func(c gate.Check) bool { return c.Name == name && !c.OK })
	}
	if fails(r, "complexity") {
		return r // The document was not parsed, so the other checks say nothing.
	}
	relaxed := r
	relaxed.Title, relaxed.HTML = r.Title && !fails(r, "title"), r.HTML || fails(r, "html")
	relaxed.Sections = slices.DeleteFunc(slices.Clone(r.Sections), func(name string) bool { return fails(r, "section:"+name) })
	relaxed.Placeholders = slices.DeleteFunc(slices.Clone(r.Placeholders), func(word string) bool {
		return fails(document.Rules{MaxBytes: r.MaxBytes, Placeholders: []string{word}}, "placeholders")
	})
	return relaxed
}

// settings returns the lines of TOML in which r differs from base.
func settings(r, base document.Rules) []string {
	lines := func(r document.Rules) []string {
		return []string{
			fmt.Sprint("max_bytes = ", r.MaxBytes), "sections = " + list(r.Sections), "placeholders = " + list(r.Placeholders),
			fmt.Sprint("title = ", r.Title), fmt.Sprint("html = ", r.HTML),
		}
	}
	return slices.DeleteFunc(lines(r), func(line string) bool { return slices.Contains(lines(base), line) })
}

func list(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = strconv.Quote(word)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// unusedConfigName keeps the advice from overwriting a config of the user's.
func unusedConfigName() string {
	name := "try.toml"
	for n := 2; ; n++ {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
		name = fmt.Sprintf("try%d.toml", n)
	}
}
