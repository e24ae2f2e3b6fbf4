package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"agentapprovals/export/git/remote"
)

// gravity orders the warnings of a push, the gravest first.
var gravity = []Kind{
	Rewind, Deletion, MovedTag, Name, CI, Removed, EmbeddedRepository, Hook, Settings,
	MergeChange, Hidden, Header, SubmoduleChange, Link, Binary, ModeChange,
}

// gatherWarnings warns of the refs, and moves the ranges' warnings into the one list.
func (p *pushBuilder) gatherWarnings() {
	seen := map[Warning]bool{}
	add := func(kind Kind, subject, format string, args ...any) {
		if w := (Warning{kind, subject, fmt.Sprintf(format, args...)}); !seen[w] {
			seen[w], p.Warnings = true, append(p.Warnings, w)
		}
	}
	after := map[string]string{}
	maps.Copy(after, p.target.Refs)
	for _, r := range p.Refs {
		after[r.Ref] = r.New
	}
	isDefault := func(r *Ref) bool { return r.Default }
	for _, r := range slices.Concat(p.refsWith(isDefault), p.Refs) {
		warnOfRef(r, add)
		if name := remote.Short(r.Ref); r.New != "" && after[remote.Heads+name] != "" && after[remote.Tags+name] != "" {
			add(Name, name, "would name both a branch and a tag, and git takes the tag where either could be meant")
		}
	}
	for _, r := range p.Ranges {
		for _, w := range r.Warnings {
			add(w.Kind, w.Subject, "%s", w.Message)
		}
		r.Warnings = nil
	}
	slices.SortStableFunc(p.Warnings, func(x, y Warning) int { return slices.Index(gravity, x.Kind) - slices.Index(gravity, y.Kind) })
}

func warnOfRef(r *Ref, add addFunc) {
	subject := "The " + r.Name()
	if r.Default {
		subject = "The default " + r.Name()
	}
	switch {
	case r.New == "" && r.LostCount == 0:
		add(Deletion, subject, "is deleted")
	case r.New == "" && r.Base == "":
		add(Deletion, subject, "is deleted, with its %s", r.lost(""))
	case r.New == "":
		add(Deletion, subject, "is deleted, with %s", r.lost(" that "+remote.Short(r.Base)+" lacks"))
	case r.Forced && !r.IsTag():
		add(Rewind, subject, "is rewound by force, and loses %s", r.lost(""))
	case r.Forced && r.oldCommit == r.newCommit:
		add(MovedTag, subject, "is replaced by another tag of the same commit; whoever has fetched it keeps the old one")
	case r.Forced:
		add(MovedTag, subject, "is moved from %.12s to %.12s; whoever has fetched it keeps the old one", cmp.Or(r.oldCommit, r.Old), r.newCommit)
	}
	if r.Tag != nil {
		if r.Tag.Name != remote.Short(r.Ref) {
			add(Name, subject, "calls itself %.100q inside, and `git describe` shows that name", r.Tag.Name)
		}
		warnOfHeaders(subject, r.Tag.Headers, add)
	}
}

// lost counts the lost commits, and names the newest.
func (r *Ref) lost(which string) string {
	const few = 3
	names := mapped(r.Lost[:min(len(r.Lost), few)], func(c *Summary) string { return fmt.Sprintf("%.12s %s", c.ID, shorten(c.Subject, 60)) })
	if r.LostCount > few {
		names = append(names, fmt.Sprintf("and %d more", r.LostCount-few))
	}
	noun := "commits"
	if r.LostCount == 1 {
		noun = "commit"
	}
	return fmt.Sprintf("%d %s%s: %s", r.LostCount, noun, which, strings.Join(names, "; "))
}

// SplitWarnings returns the first few warnings of each kind as short sentences in UTF-8, so that
// many of one kind cannot bury another. The rest are those that the sentences leave out or shorten.
func (p *Push) SplitWarnings() (sentences []string, rest []Warning) {
	const few, maxSubject, maxMessage = 3, 300, 600
	total, shown := map[Kind]int{}, map[Kind]int{}
	for _, w := range p.Warnings {
		total[w.Kind]++
	}
	for _, w := range p.Warnings {
		if shown[w.Kind]++; shown[w.Kind] > few {
			rest = append(rest, w)
			continue
		}
		text := shorten(w.Subject, maxSubject) + " " + shorten(w.Message, maxMessage)
		if text != w.Subject+" "+w.Message {
			rest = append(rest, w)
		}
		if more := total[w.Kind] - few; shown[w.Kind] == few && more > 0 {
			text += fmt.Sprintf(" (and %d more of this kind, below)", more)
		}
		sentences = append(sentences, spellBytes(text)+".")
	}
	return sentences, rest
}

// shorten keeps both ends of a text that has more than most bytes.
func shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	head, tail := most/2, len(text)-most/2
	for i := 1; i < utf8.UTFMax && !utf8.RuneStart(text[head]); i++ {
		head--
	}
	for i := 1; i < utf8.UTFMax && !utf8.RuneStart(text[tail]); i++ {
		tail++
	}
	return text[:head] + "..." + text[tail:]
}

// spellBytes writes each byte that is not UTF-8 as \xFF. A client's escaper would mark a mark like <0xFF> again.
func spellBytes(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&b, `\x%02X`, text[0])
		} else {
			b.WriteRune(r)
		}
		text = text[size:]
	}
	return b.String()
}
