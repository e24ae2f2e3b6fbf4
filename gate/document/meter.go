package document

import (
	"bytes"
	"fmt"
	"sort"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/text"
)

// A size limit does not bound goldmark's time, so a parse pays for its work out of a budget.
// Steps are counted, never timed: the same bytes get the same answer at request and at claim.
const (
	maxDepth = 32      // lists and quotes inside one another
	maxNodes = 250_000 // blocks and spans, which bounds memory

	baseSteps    = 200_000
	stepsPerByte = 110 // a list of one-word items fits

	// A step is about the work of looking at one byte.
	callSteps = 30
	nodeSteps = 200
)

const tooDense = "too much markup to check near this line: put literal text in a fenced code block, " +
	"close brackets and backticks, nest less, and split long runs of lines with blank ones"

// refusal unwinds a parse, which goldmark has no other way to stop.
type refusal string

// A meter holds the state of one inspection, so that the parser itself can be shared.
type meter struct {
	steps, nodes int      // what is left
	at           int      // how far the parse has come
	html         findings // noted as it is met, which saves a walk of the tree
	findCode     bool     // spans of code are wanted too
	underlined   bool     // the paragraph being closed is a setext heading
	brackets     int      // open in the current block
	reader       meteredReader
}

func newMeter(size int) *meter {
	m := &meter{steps: baseSteps + stepsPerByte*size, nodes: maxNodes}
	m.reader.meter = m
	return m
}

func (m *meter) spend(steps int) {
	if m.steps -= steps; m.steps < 0 {
		panic(refusal(tooDense))
	}
}

// made pays for a new node, which starts at m.at.
func (m *meter) made(n, parent ast.Node, src []byte) {
	m.spend(nodeSteps)
	if m.nodes--; m.nodes < 0 {
		panic(refusal(fmt.Sprintf("more than %d blocks and spans: split the document", maxNodes)))
	}
	switch n.(type) {
	case *ast.HTMLBlock, *ast.RawHTML:
		// Blocks are parsed before spans; a cap on the two together still fails the check.
		if !m.html.full() {
			tag := bytes.TrimSpace(restOfLine(src, m.at))
			if end := bytes.IndexByte(tag, '>'); end >= 0 {
				tag = tag[:end+1]
			}
			m.html = append(m.html, finding{m.at, quote(string(tag))})
		}
	case *ast.Blockquote, *ast.List:
		checkDepth(parent)
	}
}

// checkDepth refuses a list or quote that would open too deep under parent.
func checkDepth(parent ast.Node) {
	depth := 1
	for ; parent != nil; parent = parent.Parent() {
		switch parent.(type) {
		case *ast.Blockquote, *ast.List:
			depth++
		}
	}
	if depth > maxDepth {
		panic(refusal(fmt.Sprintf("lists and quotes are nested more than %d deep: flatten them", maxDepth)))
	}
}

// meteredReader charges an inline parser for looking ahead, which it may do again and again
// for a closer that never comes.
type meteredReader struct {
	text.Reader
	meter *meter
	block ast.BlockNode
}

func (r *meteredReader) Advance(n int) {
	r.meter.spend(callSteps/2 + 2*n)
	r.Reader.Advance(n)
}

func (r *meteredReader) AdvanceLine() {
	_, rest := r.Position()
	r.meter.spend(2*callSteps + 2*rest.Len())
	r.Reader.AdvanceLine()
}

// ValueBetween finds the first line by bisection. goldmark walks there from the top for each
// "]", which would make a long table of check boxes quadratic.
func (r *meteredReader) ValueBetween(start, stop int) text.MultiLineValue {
	r.meter.spend(2*nodeSteps + 16*(stop-start))
	lines := r.block.Source()
	first := sort.Search(len(lines), func(i int) bool { return lines[i].Stop > start })
	return text.NewBlockReader(r.Source(), lines[first:], r.Decoder()).ValueBetween(start, stop)
}
