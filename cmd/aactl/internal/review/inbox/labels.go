package inbox

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"agentapprovals/gate/escape"
)

// priority says which labels a narrow bar leaves out: the lowest first, and never an essential one.
type priority int

const (
	extra priority = iota
	minor
	useful
	important
	essential
)

type label struct {
	text string
	priority
}

// labels are the parts of the heading, or of the row of keys.
type labels []label

func (l *labels) add(wanted bool, text string, p priority) {
	if wanted {
		*l = append(*l, label{text, p})
	}
}

// fit joins as many as fit in width, in their order. Among those of one priority, the earlier are kept.
func (l labels) fit(gap string, width int) string {
	texts := make([]string, len(l))
	width += len(gap)
	for p := essential; p >= extra; p-- {
		for i, label := range l {
			if need := len(gap) + ansi.StringWidth(escape.Line(label.text)); label.priority == p && (need <= width || p == essential) {
				texts[i], width = label.text, width-need
			}
		}
	}
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), gap)
}
