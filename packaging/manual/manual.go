// Package manual writes man pages from a program's cobra commands.
//
// Each program has a file with the build tag "manual", whose init function calls Main. So the pages
// cannot drift from --help, and the programs that are shipped link no page generator.
//
//	go run -tags manual ./cmd/PROGRAM DIR VERSION
package manual

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

const footer = `
.SH DOCUMENTATION
The manual is in /usr/share/doc/agentapprovals or /usr/local/share/doc/agentapprovals.
`

// Main writes the pages of root into the folder that the command line names, and exits.
func Main(root *cobra.Command, section string) {
	err := errors.New("usage: go run -tags manual ./cmd/PROGRAM DIR VERSION")
	if len(os.Args) == 3 {
		err = Write(root, filepath.Join(os.Args[1], "man"+section), section, os.Args[2])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Write writes a compressed page for cmd and for each command below it. It changes the commands' texts.
func Write(cmd *cobra.Command, dir, section, version string) error {
	var commands string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			commands += definition(sub.Name(), sub.Short)
			if err := Write(sub, dir, section, version); err != nil {
				return err
			}
		}
	}
	cmd.Long = markdown(cmp.Or(cmd.Long, cmd.Short))
	if commands != "" {
		cmd.Long += "\n# COMMANDS\n" + commands
	}
	// cobra/doc would list a flag as "--json[=false]" or "--http=", so they are listed here and hidden from it.
	cmd.Long += "\n# OPTIONS\n"
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	var listed []*pflag.Flag
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			cmd.Long += describe(flag)
			flag.Hidden, listed = true, append(listed, flag)
		}
	})
	defer func() {
		for _, flag := range listed {
			flag.Hidden = false // Other commands inherit some of them.
		}
	}()
	cmd.DisableAutoGenTag = true

	var page, packed bytes.Buffer
	if err := doc.GenMan(cmd, &doc.GenManHeader{Section: section, Source: "AgentApprovals " + version, Date: new(time.Time)}, &page); err != nil {
		return err
	}
	zip := gzip.NewWriter(&packed)
	fmt.Fprint(zip, header.Replace(page.String()), footer)
	if err := errors.Join(zip.Close(), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	name := strings.ReplaceAll(cmd.CommandPath(), " ", "-")
	return os.WriteFile(filepath.Join(dir, name+"."+section+".gz"), packed.Bytes(), 0o644)
}

func describe(flag *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(flag)
	term := strings.TrimSpace("--" + flag.Name + " " + value)
	if flag.Shorthand != "" {
		term = "-" + flag.Shorthand + ", " + term
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	return definition(term, usage)
}

func definition(term, text string) string {
	return "**" + markup.Replace(term) + "**\n: " + markup.Replace(text) + "\n\n"
}

var (
	// header drops the date, so that the same source always gives the same package, and keeps names from being hyphenated.
	header   = strings.NewReplacer(`"Jan 0001"`, `""`, ".SH NAME", ".nh\n.ad l\n.SH NAME")
	markup   = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`, "#", `\#`, "~", `\~`)
	indented = regexp.MustCompile(`(?m)(^ .*\n)+`)
)

// markdown converts a help text, which cobra/doc would otherwise misread. Prose is escaped, and
// indented lines, such as a table, keep their layout.
func markdown(long string) string {
	long += "\n"
	var out strings.Builder
	blocks := indented.FindAllString(long, -1)
	for i, prose := range indented.Split(long, -1) {
		out.WriteString(markup.Replace(prose))
		if i < len(blocks) {
			out.WriteString("\n```\n" + blocks[i] + "```\n")
		}
	}
	return out.String()
}
