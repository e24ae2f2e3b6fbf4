package prompt

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/gate/escape"
	"agentapprovals/gate/lazy"
)

const space = " \t\r\n"

// slip is a mistake in an edit, on a line of the owner's file.
type slip struct {
	line  int
	cause string
}

func slipAt(text string, at int, cause string) *slip {
	return &slip{1 + strings.Count(text[:at], "\n"), cause}
}

// parseJSON returns the compact JSON that an edited file stands for. It repairs nothing, since a guess would be approved.
func parseJSON(file string) ([]byte, *slip) {
	if strings.HasPrefix(file, "\xFF\xFE") || strings.HasPrefix(file, "\xFE\xFF") || strings.Contains(file[:min(len(file), 2)], "\x00") {
		return nil, &slip{1, "the file is UTF-16; save it as UTF-8"}
	}
	for i, line := range strings.Split(file, "\n") {
		if !utf8.ValidString(line) {
			return nil, &slip{i + 1, "this is not UTF-8; save the file as UTF-8"}
		}
	}
	// No block is written with a CR in it, so each is the editor's.
	text, bad := fromBlocks(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(file, bom)))
	if bad != nil {
		return nil, bad
	}
	if strings.Trim(text, space) == "" {
		return nil, &slip{1, "the file is empty"}
	}
	d := jsontext.NewDecoder(strings.NewReader(text))
	value, err := d.ReadValue()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, explain(text, syntax)
	}
	if rest := strings.TrimLeft(text[d.InputOffset():], space); rest != "" {
		cause := "there is more text after the end of the JSON; look for a } too many or a missing {"
		if comment().MatchString(rest) {
			cause = noComments
		}
		return nil, slipAt(text, len(text)-len(rest), cause)
	}
	if value = value.Clone(); err == nil {
		err = value.Compact()
	}
	if err != nil {
		return nil, &slip{1, err.Error()}
	}
	return value, nil
}

const (
	noComments  = "JSON has no comments; remove this one"
	curlyQuotes = "“”„‟‘’‚«»"
)

var (
	comment = lazy.Regexp(`^(//|/\*|#)`)
	// wholeStrings is the start of a line that is not inside a string.
	wholeStrings = lazy.Regexp(`^(?:[^"]|"(?:[^"\\]|\\.)*")*$`)
	// bareValue is what stands after a name, up to the comma that is meant to end it.
	bareValue   = lazy.Regexp(`^(?:[^,"{}\[\]\n/#]|[,/]\d)*`)
	commaNumber = lazy.Regexp(`^-?[\d.]*\d,\d`)
	looksNumber = lazy.Regexp(`^[-+−.\p{Sc}]*\d`)
)

// explain finds the cause of a syntax error from the text around it.
func explain(text string, err *jsontext.SyntacticError) *slip {
	at := min(int(err.ByteOffset), len(text))
	before, rest := strings.TrimRight(text[:at], space), text[at:]
	line := text[strings.LastIndexByte(text[:at], '\n')+1 : at]
	next, _ := utf8.DecodeRuneInString(rest)
	here := func(format string, args ...any) *slip { return slipAt(text, at, fmt.Sprintf(format, args...)) }
	earlier := func(cause string) *slip { return slipAt(text, len(before), cause) }

	// A value that is not in quotes starts after the last quote, bracket or colon.
	start := strings.LastIndexAny(line, `":[{`) + 1
	value := strings.Trim(bareValue().FindString(text[at-len(line)+start:]), space)
	inString := !wholeStrings().MatchString(line)
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return here("%.60q is given twice; keep one", err.JSONPointer.LastToken())
	case inString && next == '\\':
		return here(`a backslash in a string is written \\`)
	case inString && next != '\n' && rest != "":
		return here(`a string cannot hold the character %U as it is; write it as \u%04X`, next, next)
	case inString && strings.ContainsAny(line[strings.LastIndexByte(line, '"'):], curlyQuotes):
		return here(`a string ends with a curly quote; use a straight one (")`)
	case strings.HasPrefix(rest, `"`) && strings.HasSuffix(line, `""`):
		return here(`a text of several lines starts on the line after its """`)
	case inString:
		return here(`a string has no closing quote; for a text of several lines, put """ and a line end before it, and """ after it`)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return earlier("the file ends too early; a closing } or ] is missing")
	case comment().MatchString(rest) && !strings.Contains(value, "/"):
		return here(noComments)
	case strings.HasPrefix(rest, "```"):
		return here("a Markdown fence is no part of JSON; remove it")
	case strings.ContainsRune(curlyQuotes, next):
		return here(`%c is a curly quote; use straight ones (")`, next)
	case next == '\'' && !looksNumber().MatchString(value), next == '`':
		return here(`a string stands between double quotes ("), not %c`, next)
	case escape.Hidden(next) && next != '\n' && next != '\t':
		return here("there is an invisible character, %U; remove it", next)
	case commaNumber().MatchString(value) && strings.HasSuffix(line[:start], ":"):
		return here("%.40s has a comma; write decimals with a point, and thousands with no separator", value)
	case next == ',' && strings.IndexAny(strings.TrimLeft(rest[1:], space), "}]") == 0:
		return here("a comma after the last item is not allowed; remove it")
	case strings.HasSuffix(before, ",") && (next == '}' || next == ']'):
		return earlier("a comma after the last item is not allowed; remove it")
	case strings.HasSuffix(before, ":") && strings.ContainsRune(",}]", next):
		return earlier("a value is missing after the colon")
	case next == ',' && (before == "" || strings.ContainsAny(before[len(before)-1:], ",[{")):
		return here("there is a comma too many")
	case strings.Contains(err.Err.Error(), "after object name"):
		return earlier("a colon is missing after the name, or one of its quotes is")
	case strings.HasSuffix(line, `"`) && !strings.ContainsRune(`;}]`, next):
		return here(`a quote inside a string is written \"; or a quote or a comma is missing before this`)
	case next == '}' || next == ']':
		if value == "" || jsontext.Value(value).IsValid() {
			return here("this %c does not match the bracket that is open", next)
		}
	case next == ';':
		return here("items are separated by a comma, not a semicolon")
	case strings.Contains(err.Err.Error(), "expecting ','") && (strings.ContainsRune(`"{[`, next) || strings.Trim(line, space) == ""):
		return earlier("a comma is missing after this item")
	}
	switch {
	case looksNumber().MatchString(value):
		return here("%.40s is not a JSON number; write one like 1250 or 0.5, or put text between double quotes", value)
	case value != "":
		word, _, _ := strings.Cut(strings.TrimLeft(value, ", "), ":")
		return here("%.40s needs double quotes around it; only numbers, true, false and null go without", word)
	}
	return here("%c is out of place; look for a missing bracket, comma or quote", next)
}
