package document

import (
	"bytes"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

const unparsable = "the Markdown parser failed near this line: write this part more plainly"

var meterKey = parser.NewContextKey()

// commonMark is goldmark's own set of parsers, in its order, each behind the meter.
var commonMark = parser.New(
	parser.WithDefaultParsers(false),
	parser.WithBlockParsers(inOrder[parser.BlockParser](
		block{parser.NewSetextHeadingParser()},
		block{parser.NewThematicBreakParser()},
		block{parser.NewListParser()},
		block{parser.NewListItemParser()},
		block{parser.NewCodeBlockParser()},
		block{parser.NewATXHeadingParser()},
		block{parser.NewFencedCodeBlockParser()},
		block{parser.NewBlockquoteParser()},
		block{parser.NewHTMLBlockParser()},
		block{parser.NewParagraphParser()},
	)...),
	parser.WithInlineParsers(inOrder[parser.InlineParser](
		inline{backslash{}},
		inline{parser.NewCodeSpanParser()},
		links{inline{parser.NewLinkParser()}},
		inline{parser.NewAutoLinkParser()},
		inline{parser.NewRawHTMLParser()},
		emphasis{inline{parser.NewEmphasisParser()}},
	)...),
	parser.WithParagraphTransformers(inOrder[parser.ParagraphTransformer](paragraphs{})...),
)

func inOrder[T any](values ...T) (ranked []util.PrioritizedValue[T]) {
	for i, v := range values {
		ranked = append(ranked, util.Prioritized(v, i))
	}
	return ranked
}

// parse returns the tree of src, or nil and the cause. A crash of the parser refuses too.
func (m *meter) parse(src []byte) (root ast.Node, cause string) {
	defer func() {
		if r, ok := recover().(refusal); ok {
			cause = string(r)
		} else if root == nil {
			cause = unparsable
		}
	}()
	m.at, m.html = 0, nil
	pc := parser.NewContext()
	pc.Set(meterKey, m)
	return commonMark.Parse(src, parser.WithContext(pc)), ""
}

func meterOf(pc parser.Context) *meter {
	m, _ := pc.Get(meterKey).(*meter)
	return m
}

type block struct{ parser.BlockParser }

func (b block) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	m := meterOf(pc)
	_, line := r.Position()
	m.at = line.Start
	m.spend(callSteps/2 + line.Len()/4)
	n, state := b.BlockParser.Open(parent, r, pc)
	if n != nil {
		m.made(n, parent, r.Source())
		m.underlined = state&parser.RequireParagraph != 0
	}
	return n, state
}

// Continue is asked of every open block for every line, and each measures the indent anew.
func (b block) Continue(n ast.Node, r text.Reader, pc parser.Context) parser.State {
	m := meterOf(pc)
	_, line := r.Position()
	m.at = line.Start
	indent := util.TrimLeftSpaceLength(r.Source()[line.Start:line.Stop])
	m.spend(callSteps + 8*indent + line.Len()/4)
	return b.BlockParser.Continue(n, r, pc)
}

// paragraphs takes out link definitions, and empties what cannot hold HTML, or code that is
// wanted, so that its spans are never parsed.
type paragraphs struct{}

func (paragraphs) Transform(p *ast.Paragraph, r text.Reader, pc parser.Context) {
	m := meterOf(pc)
	src := source(p, r)
	if bytes.HasPrefix(src, []byte("[")) {
		// goldmark moves all the remaining lines for each definition.
		m.at = p.Source()[0].Start
		m.spend(bytes.Count(src, []byte("]:")) * (4*nodeSteps + len(p.Source())))
		parser.LinkReferenceParagraphTransformer.Transform(p, r, pc)
	}
	if !m.underlined && bytes.IndexByte(src, '<') < 0 && (!m.findCode || bytes.IndexByte(src, '`') < 0) {
		p.SetSource(nil)
	}
	m.underlined = false
}

// source returns the text from a block's first line to its last.
func source(b ast.BlockNode, r text.Reader) []byte {
	lines := b.Source()
	if len(lines) == 0 {
		return nil
	}
	return r.Source()[lines[0].Start:lines[len(lines)-1].Stop]
}
