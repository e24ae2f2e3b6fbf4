package inbox

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"agentapprovals/cmd/aactl/internal/review/render"
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// page is one payload being read. Another payload is another page, and starts unread.
type page struct {
	// stored is the proposal as the daemon holds it. shown is that, or the preview of edit.
	stored, shown api.Review
	edit          *api.Edit
	// refused is why the owner's edit has no preview.
	refused gate.Checks
	draft   string
	history api.History
	drift   *api.Drift

	rows []string
	// end is the number of rows up to the end of the payload. What comes late goes after them.
	end, top int
	// endSince is when the end came into view, and zero while it is out of view.
	endSince time.Time
	read     bool

	// reason outlives a rejection that was not sent.
	reason string

	pattern *regexp.Regexp
	// match is the row of the current match.
	match int
}

func (p *page) driftable() bool {
	return p.stored.Kind == api.KindPlan && p.stored.State == gate.Pending && p.draft == ""
}

func (p *page) layOut(style render.Style) {
	style.Width = max(style.Width, minWidth)
	p.rows = style.Field("Draft", p.draft)
	if p.refused != nil {
		p.rows = append(p.rows, style.Checks(p.refused)...)
	} else {
		p.rows = append(p.rows, style.Sheet(p.shown, p.history, time.Local)...)
	}
	if p.end > 0 {
		p.top = p.top * len(p.rows) / p.end
	}
	p.end = len(p.rows)
	if p.drift != nil && p.drift.Message != "" {
		p.rows = slices.Concat(p.rows, []string{""}, style.Drift(*p.drift))
	}
}

// observe keeps the view inside the page, and notes whether the end has stayed in it for a frame.
func (p *page) observe(room int, visible bool) {
	p.top = max(min(p.top, len(p.rows)-room), 0)
	p.read = p.read || !p.endSince.IsZero() && time.Since(p.endSince) >= lull
	switch {
	case !visible || room == 0 || p.end <= p.top || p.end > p.top+room:
		p.endSince = time.Time{}
	case p.endSince.IsZero():
		p.endSince = time.Now()
	}
}

func (p *page) endShown() bool { return p.read || !p.endSince.IsZero() }

// found returns the rows on which a match starts, though it may run on into the next.
func (p *page) found() (rows []int) {
	next := ""
	for i, row := range slices.Backward(p.rows) {
		text := ansi.Strip(row)
		if at := p.pattern.FindStringIndex(text + next); at != nil && at[0] < len(text) {
			rows = append(rows, i)
		}
		gutter, rest, _ := strings.Cut(text, "│ ")
		if next = ""; strings.Trim(gutter, " +-") == "" {
			next = rest
		}
	}
	slices.Reverse(rows)
	return rows
}

// seek goes to the next match, or with a step of -1 the previous one, and returns which of how many it is.
func (p *page) seek(step, room int) (nth, of int) {
	rows := p.found()
	if len(rows) == 0 {
		return 0, 0
	}
	i, _ := slices.BinarySearch(rows, p.match+max(step, 0))
	i = (i + min(step, 0) + len(rows)) % len(rows)
	if p.match = rows[i]; p.match < p.top || p.match >= p.top+room {
		p.top = p.match - room/3
	}
	return i + 1, len(rows)
}

// view returns the rows in view, with the current match in reverse video, or underlined if it is wrapped.
func (p *page) view(room int) []string {
	rows := slices.Clone(p.rows[p.top:min(p.top+room, len(p.rows))])
	for i, row := range rows {
		if text := ansi.Strip(row); p.pattern != nil && p.top+i == p.match {
			rows[i] = p.pattern.ReplaceAllString(text, "\x1b[7m${0}\x1b[0m")
			if rows[i] == text {
				rows[i] = "\x1b[4m" + text + "\x1b[0m"
			}
		}
	}
	return rows
}
