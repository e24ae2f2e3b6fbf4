package document

import (
	"bytes"
	"cmp"
	"slices"
	"unicode"
	"unicode/utf8"

	"agentapprovals/gate"
)

func placeholders(src []byte, words []string) gate.Check {
	var found findings
	for _, word := range words {
		found = append(found, findWord(src, word)...)
	}
	if len(found) == 0 {
		return pass(checkPlaceholders, "no placeholders")
	}
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(a.at, b.at) })
	return found.failure(checkPlaceholders, src, "unfinished text", "replace each placeholder with the finished content, or put it in backticks if it is code")
}

// findWord returns where word first stands whole on each line.
func findWord(src []byte, word string) (found findings) {
	first, _ := utf8.DecodeRuneInString(word)
	last, _ := utf8.DecodeLastRuneInString(word)
	for at := 0; word != "" && !found.full(); at++ {
		i := bytes.Index(src[min(at, len(src)):], []byte(word))
		if i < 0 {
			break
		}
		at += i
		// Underscores join two words, as in TODO_LIST, but around one they are emphasis.
		before, _ := utf8.DecodeLastRune(bytes.TrimRight(src[:at], "_"))
		after, _ := utf8.DecodeRune(bytes.TrimLeft(src[at+len(word):], "_"))
		if !joins(before, first) && !joins(last, after) {
			found = append(found, finding{at, quote(word)})
			at += len(restOfLine(src, at))
		}
	}
	return found
}

func joins(a, b rune) bool { return inWord(a) && inWord(b) }

// inWord leaves out scripts written without spaces, where a neighbour says nothing about words.
func inWord(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	return unicode.In(r, unicode.L, unicode.N, unicode.M) &&
		!unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Variation_Selector)
}
