package render

import (
	"fmt"
	"slices"
	"strings"

	"agentapprovals/daemon/api"
	"agentapprovals/export/git/remote"
	"agentapprovals/gate/escape"
)

// Upstream returns a server's address and state, and what becomes of each of its tools.
func (s Style) Upstream(u api.Upstream) []string {
	rows := slices.Concat(s.field("Upstream", u.Name, bold), s.Field("Command", shellWords(u.Command)), s.Field("URL", u.URL), s.Field("Git", u.Git),
		s.field("Error", u.Error, red), s.Quoted("Stderr", u.Stderr))
	for _, t := range u.Tools {
		switch head := escape.Line(fmt.Sprintf("  %-8s", t.Mode)); {
		case t.Withheld != "":
			rows = append(rows, s.hang(head, plain, key(t.Name)+" is withheld: "+t.Withheld, yellow)...)
		case t.OfferedAs != "" && t.OfferedAs != t.Name:
			rows = append(rows, s.Hang(head, key(t.Name)+", as "+key(t.OfferedAs))...)
		default:
			rows = append(rows, s.Hang(head, key(t.Name))...)
		}
		if line := u.Actions[t.Name]; line != nil {
			rows = append(rows, s.Hang("            ", shellWords(line))...)
		}
	}
	if len(u.Missing) > 0 {
		rows = append(rows, s.field("Warning", "the config names tools that it does not have: "+strings.Join(u.Missing, ", "), yellow)...)
	}
	if u.Digest != "" {
		rows = append(rows, s.field("Warning", "tools have changed; see `aactl upstream accept "+u.Name+"`", yellow)...)
	}
	return rows
}

func shellWords(line []string) string {
	words := make([]string, len(line))
	for i, word := range line {
		words[i] = escape.Word(word)
	}
	return strings.Join(words, " ")
}

// Access returns the result of an upstream's access test. missing is what the test found, or "".
func (s Style) Access(u api.Upstream, missing string) []string {
	switch {
	case missing != "":
		return s.field("Access", missing, red)
	case u.Git == "" || u.Error != "":
		return nil
	case strings.HasSuffix(u.Git, "/"):
		return s.Field("Access", "it can reach the remote; no repository below it was tested")
	case Denies(u, remote.ToolPush):
		return s.Field("Access", "it can fetch")
	}
	return s.Field("Access", "it can fetch and push")
}

// Denies reports whether the config denies one of an upstream's tools.
func Denies(u api.Upstream, tool string) bool {
	return slices.ContainsFunc(u.Tools, func(t api.UpstreamTool) bool { return t.Name == tool && t.Mode == "deny" })
}

// Definitions returns how each changed tool differs from its pin, and the digest that accepts that.
func (s Style) Definitions(u api.Upstream) (rows []string) {
	for _, t := range u.Tools {
		if t.Changed {
			rows = slices.Concat(rows, s.Field("Tool", key(t.Name)), s.Diff(indented(t.Pinned), indented(t.Definition)), []string{""})
		}
	}
	return slices.Concat(rows, s.Field("Upstream", u.Name), s.Field("Digest", u.Digest))
}

// Quoted returns another program's output behind a gutter, or nothing if there is none.
func (s Style) Quoted(label, text string) []string {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	rows := []string{s.paint(bold, label+":")}
	for line := range strings.SplitSeq(text, "\n") {
		rows = append(rows, s.Hang("  "+bar, line)...)
	}
	return rows
}
