package render

// Page is rows of text, and where the changes, files and commits are among them. Each list is in the order of the rows.
type Page struct {
	Rows           []string
	Changes        []Change
	Files, Commits []Heading
}

// Change is one thing to read before approving, such as a hunk, a row of a table, a command or a new text.
type Change struct {
	// Key names it at every width, and with or without the unchanged lines. Two places that show the same change have the same key.
	Key string
	// Lines holds the rows of each of its lines, without a diff's unchanged ones. It is never empty.
	Lines []Span
	// Optional means that it is not counted, because another place shows it or it is in the header.
	Optional bool
}

// Span is the rows from From up to, but not including, To.
type Span struct{ From, To int }

// Heading is the first row of a file or a commit. Its Name is not yet escaped.
type Heading struct {
	Row  int
	Name string
}

// Span returns the rows from the change's first line to its last.
func (c Change) Span() Span { return Span{c.Lines[0].From, c.Lines[len(c.Lines)-1].To} }

func (p *Page) add(rows ...string) { p.Rows = append(p.Rows, rows...) }

// Append adds another page below p.
func (p *Page) Append(other Page) {
	offset := len(p.Rows)
	for _, c := range other.Changes {
		lines := make([]Span, len(c.Lines))
		for i, l := range c.Lines {
			lines[i] = Span{l.From + offset, l.To + offset}
		}
		p.Changes = append(p.Changes, Change{c.Key, lines, c.Optional})
	}
	for _, h := range other.Files {
		p.Files = append(p.Files, Heading{h.Row + offset, h.Name})
	}
	for _, h := range other.Commits {
		p.Commits = append(p.Commits, Heading{h.Row + offset, h.Name})
	}
	p.add(other.Rows...)
}
