package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"agentapprovals/gate/escape"
)

// stream takes text from an upstream. Only a pipe or a file on standard output gets it unescaped.
type stream struct {
	file    *os.File
	escaped bool
	// midLine is whether the last text left its line open.
	midLine bool
	err     error
}

var (
	stdout = &stream{file: os.Stdout, escaped: term.IsTerminal(int(os.Stdout.Fd()))}
	stderr = &stream{file: os.Stderr, escaped: true}
)

func (s *stream) write(text string) {
	if text == "" {
		return
	}
	if s.midLine = !strings.HasSuffix(text, "\n"); s.escaped {
		text = escapeText(text)
	}
	_, err := s.file.WriteString(text)
	s.err = cmp.Or(s.err, err)
}

// endLine ends the upstream's last line, unless that would change what a pipe or a file gets.
func (s *stream) endLine() {
	if s.midLine && s.escaped {
		s.write("\n")
	}
}

// escapeText marks every hidden character but tabs and line ends.
func escapeText(text string) string {
	return escape.Mark(strings.ReplaceAll(text, "\r\n", "\n"), func(mark string) string {
		switch mark {
		case "<U+0009>":
			return "\t"
		case "<U+000A>":
			return "\n"
		}
		return mark
	})
}

// say writes one line of our own.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "aacall:", escape.Line(fmt.Sprintf(format, args...)))
}

// sayLines says each line of a text, after a label.
func sayLines(label, text string) {
	for line := range strings.Lines(text) {
		say("%s%s", label, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
	}
}

// showResult writes an MCP tool result: text as it is, and anything else as JSON. An error goes to standard error.
func showResult(result jsontext.Value) (isError bool, err error) {
	var reply struct {
		Content    []jsontext.Value `json:"content"`
		Structured jsontext.Value   `json:"structuredContent"`
		IsError    bool             `json:"isError"`
	}
	if err := json.Unmarshal(result, &reply); err != nil {
		return false, fmt.Errorf("cannot read the upstream's reply: %w", err)
	}
	out := stdout
	if reply.IsError {
		out = stderr
	}
	if len(reply.Content) == 0 && reply.Structured != nil {
		out.write(string(reply.Structured) + "\n")
	}
	for _, raw := range reply.Content {
		var block struct {
			Type string `json:"type"`
			Text string `json:"text"`
		}
		if json.Unmarshal(raw, &block) != nil || block.Type != "text" {
			block.Text = string(raw)
		}
		out.write(strings.TrimSuffix(block.Text, "\n") + "\n")
	}
	return reply.IsError, nil
}
