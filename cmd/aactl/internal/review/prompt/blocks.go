package prompt

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate/escape"
)

// In a draft of JSON, a string of several lines is a block: fence, a line end, the text as it is, and fence
// again. JSON never has three quotes in a row, so a draft with no block is read as it is.
const fence = `"""`

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	block      = regexp.MustCompile(`(?s)"""\r?\n(.*?)"""`)
)

// toBlocks leaves a string as it is if an editor would hide part of it, or if it would not come back the same.
func toBlocks(json string) string {
	return jsonString.ReplaceAllStringFunc(json, func(quoted string) string {
		text, _ := jsontext.AppendUnquote(nil, quoted)
		asBlock := fence + "\n" + string(text) + fence
		if !bytes.Contains(text, []byte("\n")) || escape.Count(string(text)) > 0 || string(fromBlocks([]byte(asBlock))) != quoted {
			return quoted
		}
		return asBlock
	})
}

func fromBlocks(draft []byte) []byte {
	return block.ReplaceAllFunc(draft, func(found []byte) []byte {
		// No block starts with CRLF in it, so those are the editor's.
		quoted, err := jsontext.AppendQuote(nil, strings.ReplaceAll(string(block.FindSubmatch(found)[1]), "\r\n", "\n"))
		if err != nil {
			return found // It is not UTF-8, and the daemon says so.
		}
		return quoted
	})
}
