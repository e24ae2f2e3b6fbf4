package document

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/text"

	"agentapprovals/gate"
)

// An outline is all that the checks need from a parse. Offsets count from the start of src.
type outline struct {
	src      []byte
	body     int       // where the front matter ends
	titles   []heading // level 1, outside quotes and lists
	sections []heading // level 2, the same
	html     findings
	code     []text.Index // if it was asked for
}

type heading struct {
	at   int
	text string
}

// readOutline parses src, and returns the complexity check, which says whether it could.
func readOutline(src []byte, findCode bool) (outline, gate.Check) {
	m := newMeter(len(src))
	m.findCode = findCode
	body, doubtful := frontMatter(src)
	doc, stop := m.outline(src, body)
	untitled := doubtful && len(doc.titles) == 0
	if stop == nil && body > 0 && (untitled || bytes.IndexByte(src, '<') >= 0) {
		// A renderer that knows no front matter reads it as Markdown, where it can hold HTML or
		// open a fence that turns the body's code into HTML. So both readings must be clean.
		var whole outline
		if whole, stop = m.outline(src, 0); untitled {
			doc.body, doc.titles, doc.sections, doc.code = 0, whole.titles, whole.sections, whole.code
		}
		doc.html = append(doc.html, whole.html...)
	}
	if stop != nil {
		return outline{}, fail(checkComplexity, lineAt(src, stop.at), stop.what)
	}
	slices.SortStableFunc(doc.html, func(a, b finding) int { return cmp.Compare(a.at, b.at) })
	doc.html = slices.Compact(doc.html)
	return doc, pass(checkComplexity, "within the limits on nesting and markup")
}

// outline reads src from the offset body on, or says where and why it stopped.
func (m *meter) outline(src []byte, body int) (doc outline, stop *finding) {
	root, cause := m.parse(src[body:])
	if root == nil {
		return outline{}, &finding{min(body+m.at, len(src)), cause}
	}
	doc = outline{src: src, body: body}
	for _, f := range m.html {
		doc.html = append(doc.html, finding{body + f.at, f.what})
	}
	for n := root.FirstChild(); n != nil; n = n.NextSibling() {
		switch h, ok := n.(*ast.Heading); {
		case ok && h.Level == 1 && len(doc.titles) <= maxListed:
			doc.titles = append(doc.titles, heading{body + h.Pos(), plainText(h, src[body:])})
		case ok && h.Level == 2:
			doc.sections = append(doc.sections, heading{body + h.Pos(), plainText(h, src[body:])})
		}
	}
	if m.findCode {
		doc.code = findCode(root, body)
	}
	return doc, nil
}

// findCode returns the lines of every code block and code span. The text of root starts at the offset body.
func findCode(root ast.Node, body int) (code []text.Index) {
	add := func(start, stop int) { code = append(code, text.Index{Start: body + start, Stop: body + stop}) }
	for n := root.FirstChild(); n != nil; n = following(n, root) {
		switch n := n.(type) {
		case *ast.CodeBlock:
			for _, line := range n.Value.Segments() {
				add(line.Start, line.Stop)
			}
		case *ast.CodeSpan:
			for _, line := range n.Value.Indices() {
				add(line.Start, line.Stop)
			}
		}
	}
	return code
}

// prose returns the text with spaces in place of its code, and every line where it was.
func (o outline) prose() []byte {
	prose := bytes.Clone(o.src)
	for _, code := range o.code {
		for i := code.Start; i < code.Stop; i++ {
			if prose[i] != '\n' {
				prose[i] = ' '
			}
		}
	}
	return prose
}

// plainText returns a heading without its markup. It does not recurse: a draft sets the depth.
func plainText(h ast.Node, src []byte) string {
	var b strings.Builder
	for n := h.FirstChild(); n != nil; n = following(n, h) {
		switch n := n.(type) {
		case *ast.Text:
			b.WriteString(n.Value.Value(src))
			if n.SoftLineBreak() || n.HardLineBreak() {
				b.WriteByte(' ')
			}
		case *ast.CodeSpan:
			b.WriteString(n.Value.Value(src))
		case *ast.AutoLink:
			b.WriteString(n.Label.Value(src))
		}
	}
	return squeeze(b.String())
}

// following returns the node after n in the order of the text, or nil at the end of root.
func following(n, root ast.Node) ast.Node {
	if child := n.FirstChild(); child != nil {
		return child
	}
	for ; n != root; n = n.Parent() {
		if next := n.NextSibling(); next != nil {
			return next
		}
	}
	return nil
}

// squeeze trims s and turns each run of white space, no-break spaces too, into one space.
func squeeze(s string) string {
	if !strings.ContainsFunc(s, unicode.IsSpace) {
		return s
	}
	return strings.Join(strings.Fields(s), " ")
}
