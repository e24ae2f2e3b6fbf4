package render

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentapprovals/export/git/review"
)

// Commits lays out a range of commits: its warnings, the commits and files in short, and then each commit whole.
func (s Style) Commits(r *review.Review) []string {
	return slices.Concat(s.Warnings(r.Warnings, len(r.Warnings)), s.overview(r, false), s.diffs(r, false, map[string]bool{}))
}

// overview lists the commits and the files of the net change. In a forced range that also undoes the lost commits.
func (s Style) overview(r *review.Review, forced bool) (rows []string) {
	if len(r.Commits) > 0 {
		rows = []string{"", s.paint(bold, Count(len(r.Commits), "commit")+":")}
	}
	for _, c := range r.Commits {
		rows = append(rows, s.hang(fmt.Sprintf("  %.12s ", c.ID), yellow, c.Summary().Subject, plain)...)
	}
	totals := Totals(r)
	if forced {
		totals += ", counting what is lost"
	}
	rows = slices.Concat(rows, []string{""}, s.title(totals))
	for _, f := range r.Files {
		rows = append(rows, s.Hang(fmt.Sprintf("  %6s %6s  ", fmt.Sprint("+", f.Added), fmt.Sprint("-", f.Removed)), f.New.Path)...)
	}
	return rows
}

// diffs shows each commit that is not shown yet, and the net change if the commits do not add up to it.
func (s Style) diffs(r *review.Review, forced bool, shown map[string]bool) (rows []string) {
	for _, c := range r.Commits {
		if shown[c.ID] {
			rows = append(rows, "", s.paint(yellow, fmt.Sprintf("commit %.12s", c.ID))+" is shown above")
		} else {
			rows, shown[c.ID] = append(rows, s.commit(c)...), true
		}
	}
	switch {
	case len(r.Files) > 0 && forced:
		rows = append(rows, "", s.paint(yellow, "The net change, counting what is lost"))
	case len(r.Files) > 0 && r.HasMerge():
		rows = append(rows, "", s.paint(yellow, "The net change of all these commits"))
	default:
		return rows
	}
	for _, f := range r.Files {
		rows = append(rows, s.file(f)...)
	}
	return rows
}

// Totals sums up the net change.
func Totals(r *review.Review) string {
	var added, removed int
	for _, f := range r.Files {
		added, removed = added+f.Added, removed+f.Removed
	}
	return fmt.Sprintf("%s changed, +%d -%d", Count(len(r.Files), "file"), added, removed)
}

// Warnings shows up to most warnings of each kind, so that many of one kind cannot bury another.
func (s Style) Warnings(warnings []review.Warning, most int) (rows []string) {
	total, shown := map[review.Kind]int{}, map[review.Kind]int{}
	for _, w := range warnings {
		total[w.Kind]++
	}
	for _, w := range warnings {
		if shown[w.Kind]++; shown[w.Kind] > most {
			continue
		}
		text := w.Subject + " " + w.Message
		if shown[w.Kind] == most && total[w.Kind] > most {
			text += fmt.Sprintf(" (and %d more of this kind, above)", total[w.Kind]-most)
		}
		rows = append(rows, s.field("Warning", text, yellow)...)
	}
	return rows
}

func (s Style) commit(c *review.Commit) []string {
	rows := slices.Concat([]string{"", s.paint(yellow, "commit "+c.ID)}, s.Field("Author", person(c.Author)))
	if c.Committer != c.Author {
		rows = append(rows, s.Field("Committer", person(c.Committer))...)
	}
	for _, header := range c.Headers {
		rows = append(rows, s.field("Header", header, faint)...)
	}
	for line := range strings.Lines(c.Message) {
		rows = append(rows, s.quotedLine(line)...)
	}
	if len(c.Parents) > 1 {
		what := "it has no change of its own"
		if len(c.Files) > 0 {
			what = "below is how it differs from what git makes of them unaided"
		}
		rows = append(rows, s.Field("Merge", fmt.Sprintf("of %.12s and %.12s; %s", c.Parents[0], c.Parents[1], what))...)
	}
	for _, f := range c.Files {
		rows = append(rows, s.file(f)...)
	}
	return rows
}

var timestamp = regexp.MustCompile(` (\d{1,11}) ([+-]\d{4})$`)

// person writes the time at the end of an author's line as a date.
func person(line string) string {
	m := timestamp.FindStringSubmatch(line)
	if m == nil {
		return line
	}
	seconds, _ := strconv.ParseInt(m[1], 10, 64)
	return strings.TrimSuffix(line, m[0]) + ", " + time.Unix(seconds, 0).Format("2006-01-02 15:04 MST")
}

var modeNames = map[review.Mode]string{
	review.Regular: "file", review.Executable: "executable", review.Symlink: "symlink", review.Submodule: "submodule",
}

func (s Style) file(f *review.File) []string {
	label := "Changed"
	switch {
	case f.Old.Mode == review.Absent:
		label = "Added"
	case f.New.Mode == review.Absent:
		label = "Deleted"
	case f.Old.Path != f.New.Path:
		label = "Renamed"
	}
	rows := append([]string{""}, s.field(label, f.New.Path, heading)...)
	if label == "Renamed" {
		rows = append(rows, s.Field("From", f.Old.Path)...)
	}
	showMode := f.Old.Mode != f.New.Mode && slices.ContainsFunc([]review.Mode{f.Old.Mode, f.New.Mode}, func(m review.Mode) bool { return m != review.Absent && m != review.Regular })
	for _, side := range []struct {
		review.Version
		sign  string
		color sgr
	}{{f.Old, "- ", red}, {f.New, "+ ", green}} {
		var facts []string
		if showMode && side.Mode != review.Absent {
			facts = append(facts, fmt.Sprintf("%s (mode %s)", modeNames[side.Mode], side.Mode))
		}
		if side.Mode == review.Submodule {
			facts = append(facts, "at commit "+side.ID)
		}
		if side.SHA256 != "" {
			facts = append(facts, fmt.Sprintf("binary, %d bytes, SHA-256 %s", side.Size, side.SHA256))
		}
		if facts != nil {
			rows = append(rows, s.hang(side.sign, side.color, strings.Join(facts, ", "), side.color)...)
		}
	}
	return append(rows, s.hunks(f.Hunks)...)
}

func (s Style) hunks(hunks []review.Hunk) (rows []string) {
	if len(hunks) == 0 {
		return nil
	}
	last := hunks[len(hunks)-1]
	digits := len(strconv.Itoa(max(last.OldStart, last.NewStart) + len(last.Lines)))
	crlf := !slices.ContainsFunc(hunks, func(h review.Hunk) bool {
		return slices.ContainsFunc(h.Lines, func(line string) bool { return line[0] != '\\' && !strings.HasSuffix(line, "\r") })
	})
	if crlf {
		rows = s.Field("Format", "CRLF line ends")
	}
	for i, h := range hunks {
		if i > 0 {
			rows = append(rows, s.paint(faint, "  ..."))
		}
		from, to := h.OldStart, h.NewStart
		for _, line := range h.Lines {
			text := line[1:]
			if crlf {
				text = strings.TrimSuffix(text, "\r")
			}
			switch line[0] {
			case '-':
				rows = append(rows, s.line("-", from, digits, text, red)...)
				from++
			case '+':
				rows = append(rows, s.line("+", to, digits, text, green)...)
				to++
			case ' ':
				rows = append(rows, s.line(" ", to, digits, text, plain)...)
				from, to = from+1, to+1
			default:
				rows = append(rows, s.paint(faint, "  (no newline at the end)"))
			}
		}
	}
	return rows
}
