package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/escape"
)

// body is a review's sections, drawn.
type body struct {
	// lead is what comes before the change, such as warnings, and rows is the rest.
	lead, rows []string
	// parts are what must be seen before an approval.
	parts []part
	// leftOut names what only the full view shows.
	leftOut []string
	// isPush means that the change is a push. Its warnings are few and are part of the review, so they are not cut short.
	isPush bool
	// runs means that the review has a command line.
	runs bool
	// compared says, by content, how much of a file its diff has shown.
	compared map[string]diffExtent
	// invisible counts the invisible characters of the files.
	invisible int
}

func (b *body) leaveOut(what string) {
	if !slices.Contains(b.leftOut, what) {
		b.leftOut = append(b.leftOut, what)
	}
}

func is(v *gate.Value, formats ...gate.Format) bool {
	return v != nil && slices.Contains(formats, v.Format)
}

func isDiff(section gate.Section) bool { return section.Before != nil || section.After != nil }

// sections draws every member that a section has, whatever its type, so that none can go unseen.
func (s Style) sections(r api.Review, full bool) (b body, err error) {
	shown := slices.DeleteFunc(slices.Clone(r.Sections), func(section gate.Section) bool { return section.Folded && !full })
	first := slices.IndexFunc(shown, func(section gate.Section) bool { return isDiff(section) || is(section.Text, gate.FormatCommand) })
	if first < 0 {
		first = slices.IndexFunc(shown, func(section gate.Section) bool { return section.Type != gate.SectionWarning })
	}
	b.compared = map[string]diffExtent{}
	// later holds long arguments, which wait until the diffs, the preview and the files are drawn.
	var later []string
	for i, section := range shown {
		if i == first {
			b.lead, b.rows = b.rows, nil
		}
		if section, err = s.runSection(&b, &later, section, r, full); err != nil {
			return b, err
		}
		if section, err = s.pushSection(&b, section); err != nil {
			return b, err
		} else if isDiff(section) {
			s.diffSection(&b, section, r, full)
			section.Title = ""
		}
		b.rows = append(b.rows, s.section(section)...)
		if later != nil && !slices.ContainsFunc(shown[i+1:], func(next gate.Section) bool { return isDiff(next) || is(next.Text, gate.FormatFile, gate.FormatOutput) }) {
			b.addPart(nil, later)
			later = nil
		}
	}
	for _, section := range r.Sections {
		if section.Folded && !full {
			b.leftOut = append(b.leftOut, strings.ToLower(cmp.Or(section.Title, "details")))
		}
	}
	return b, nil
}

// pushSection draws the members of a section that are reviews of a push, and returns the section without them.
func (s Style) pushSection(b *body, section gate.Section) (gate.Section, error) {
	before, errBefore := decodePush(section.Before)
	after, errAfter := decodePush(section.After)
	text, errText := decodePush(section.Text)
	if err := cmp.Or(errBefore, errAfter, errText); err != nil || text == nil && (before == nil || after == nil) {
		return section, err
	}
	if section.Title != "" {
		b.rows, section.Title = append(b.rows, s.title(section.Title)...), ""
	}
	if before != nil && after != nil {
		b.rows = slices.Concat(b.rows, s.since(after, before), []string{"", s.paint(bold, "The whole push:")})
		section.Before, section.After = nil, nil
	}
	if text != nil {
		b.addPart(nil, s.push(text))
		b.rows, b.parts[len(b.parts)-1].heading, b.isPush = append(b.rows, ""), s.pushInShort(text), true
		section.Text = nil
	}
	return section, nil
}

func (s Style) diffSection(b *body, section gate.Section, r api.Review, full bool) {
	c := comparison{style: s, full: full}
	edit := section.Before != nil && section.Before.Digest == r.OriginalDigest
	c.values(section.Before, section.After, edit)
	const label = "Change"
	h := header{style: s}
	if section.Title != "" && section.Title != label {
		h.add(s.title(section.Title), maxFieldRows)
	}
	heading := append(h.rows, s.Field(label, c.summary())...)
	if heading == nil {
		heading = s.title(label)
	}
	b.addDiff(heading, c)
	b.rows = append(b.rows, h.overflow...)
	if c.leftOut+c.leftOutMembers > 0 || c.shortened {
		b.leaveOut("the unchanged rest")
	}
}

func (s Style) title(text string) []string { return s.wrap("", s.paint(faint, bar), 2, text+":", bold) }

// section draws all of a section but its diff.
func (s Style) section(section gate.Section) (rows []string) {
	if section.Message != "" {
		rows = s.field("Warning", strings.TrimPrefix(section.Title+": ", ": ")+section.Message, yellow)
	} else if section.Title != "" {
		rows = s.title(section.Title)
	}
	o := outline{style: s}
	named := false
	for _, f := range section.Fields {
		switch {
		case f.Name != nil:
			named = true
			o.field(f, 1)
		case named: // It describes the field above, and must not pass for one that the agent named.
			o.field(f, 2)
		case section.Title == "" && f.Value == nil: // The gate's own remark belongs to no heading.
			o.rows = append(o.rows, s.Field(escape.Line(f.Label), f.Text)...)
		default:
			o.field(f, 1)
		}
	}
	return slices.Concat(rows, o.rows, s.text(section.Text))
}

// text draws the content of a text section, behind a gutter.
func (s Style) text(v *gate.Value) (rows []string) {
	if v == nil {
		return nil
	}
	switch v.Format {
	case gate.FormatJSON:
		return outline{style: s, sign: "  "}.of("value:", jsontext.Value(v.Content))
	case gate.FormatMarkdown:
		return s.numbered(newSource(v.Content))
	default:
		for line := range strings.Lines(v.Content) {
			rows = append(rows, s.quotedLine(line)...)
		}
		return rows
	}
}

func (s Style) quotedLine(line string) []string {
	gutter := s.paint(faint, "  "+bar)
	return s.wrap(gutter, gutter, 4, strings.TrimSuffix(line, "\n"), plain)
}

// field adds a labelled value. What an agent wrote is in quotes, and the gate's own words are not.
func (o *outline) field(f gate.Field, level int) {
	o.style.exact = true
	head := label(f.Label)
	if f.Name != nil {
		name := f.Name.Content
		if f.Name.Format == gate.FormatJSON {
			_ = json.Unmarshal([]byte(name), &name) // A name that is not a string stays as it is written.
		}
		head = strings.TrimSpace(key(name) + " " + head)
	}
	head += ":"
	if f.Text != "" || f.Value == nil {
		o.row(strings.TrimSuffix(head+" "+f.Text, " "), level)
	}
	switch {
	case f.Value == nil:
	case f.Value.Format == gate.FormatCommand:
		if line, blocks, err := o.style.command("  "+escape.Line(f.Label), f.Value); err == nil {
			o.rows = slices.Concat(o.rows, line, blocks)
			break
		}
		fallthrough
	case f.Value.Format == gate.FormatJSON:
		o.json(head, jsontext.Value(f.Value.Content), level)
	default:
		o.string(head, f.Value.Content, level)
	}
}

// label quotes a label that could be read as layout, since one may hold the name of an argument.
func label(text string) string {
	if strings.ContainsAny(text, `:"│`) || strings.TrimSpace(text) != text {
		return quote(text)
	}
	return text
}

// Option names one of a question's options by ID and label.
func (s Style) Option(label string, options []api.Option, id string) []string {
	i := slices.IndexFunc(options, func(o api.Option) bool { return o.ID == id })
	if i < 0 {
		return s.Field(label, id)
	}
	return s.Field(label, key(id)+": "+quote(options[i].Label))
}
