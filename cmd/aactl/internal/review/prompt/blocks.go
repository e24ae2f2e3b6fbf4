package prompt

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate/escape"
	"agentapprovals/gate/lazy"
)

// In an edit of JSON, a string of several lines is a block: a fence, a line end, the text as it is, and the fence
// again. The fence has more quotes if the text holds three. JSON never has three in a row, so it is read as it is.
const shortestFence = `"""`

var (
	jsonString = lazy.Regexp(`"(?:[^"\\]|\\.)*"`)
	blockStart = lazy.Regexp(`[\s:\[,]("{3,})[ \t]*\n`)
)

// toBlocks leaves a string as it is if an editor would hide or change part of it.
func toBlocks(json string) string {
	return jsonString().ReplaceAllStringFunc(json, func(quoted string) string {
		unquoted, err := jsontext.AppendUnquote(nil, quoted)
		text := string(unquoted)
		if err != nil || !strings.Contains(text, "\n") || strings.Contains(text, "\r") || escape.Count(text) > 0 {
			return quoted
		}
		longest, run := 0, 0
		for _, r := range text {
			if run++; r != '"' {
				run = 0
			}
			longest = max(longest, run)
		}
		fence := strings.Repeat(`"`, max(longest+1, len(shortestFence)))
		return fence + "\n" + text + fence
	})
}

// fromBlocks turns each block of a UTF-8 text into a string, and keeps what follows it on its line.
func fromBlocks(draft string) (string, *slip) {
	var json strings.Builder
	for rest := draft; ; {
		at := blockStart().FindStringSubmatchIndex(rest)
		if at == nil {
			return json.String() + rest, nil
		}
		fence, inside := rest[at[2]:at[3]], rest[at[1]:]
		end := strings.Index(inside, fence)
		if end < 0 {
			return "", slipAt(draft, len(draft)-len(rest)+at[2], "this text of several lines has no "+fence+" at its end")
		}
		after := strings.TrimLeft(inside[end:], `"`) // The text itself may end with a quote.
		text := inside[:len(inside)-len(after)-len(fence)]
		quoted, _ := jsontext.AppendQuote(nil, text)
		json.WriteString(rest[:at[2]] + strings.Repeat("\n", 1+strings.Count(text, "\n")) + string(quoted))
		rest = after
	}
}
