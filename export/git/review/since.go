package review

import (
	"slices"
	"strings"
)

// Since is how a push differs from an earlier one. It is worked out from the two reviews alone,
// because the earlier push's objects are gone.
type Since struct {
	// DroppedRefs and NewRefs are in only one of the pushes. MovedRefs are in both, with different new values.
	DroppedRefs, NewRefs, MovedRefs []*Ref
	Kept, Dropped, New              []*Summary
	// Ranges are those of the later push that the earlier one had a version of.
	Ranges []RangeSince
}

// RangeSince lists the files whose net result differs.
type RangeSince struct {
	Refs []string
	// Rebased means that the two versions start from different commits, whose own differences are left out.
	Rebased bool
	Files   []FileSince
}

// FileSince goes from a file as the earlier push left it to the file as the later one does.
type FileSince struct {
	*File
	// OfPatches means that the two pushes changed different versions of the file. The hunks then
	// compare the two patches, so each line has two signs, and the line numbers mean nothing.
	OfPatches bool
}

// Since compares p with an earlier push.
func (p *Push) Since(earlier *Push) Since {
	var s Since
	for _, r := range earlier.Refs {
		if p.ref(r.Ref) == nil {
			s.DroppedRefs = append(s.DroppedRefs, r)
		}
	}
	for _, r := range p.Refs {
		if was := earlier.ref(r.Ref); was == nil {
			s.NewRefs = append(s.NewRefs, r)
		} else if was.New != r.New {
			s.MovedRefs = append(s.MovedRefs, r)
		}
	}
	_, s.Dropped = earlier.splitCommits(p)
	s.Kept, s.New = p.splitCommits(earlier)
	for _, r := range p.Ranges {
		if was := earlier.versionOf(r); was != nil {
			s.Ranges = append(s.Ranges, RangeSince{r.Refs, was.Base != r.Base, filesSince(was.Files, r.Files)})
		}
	}
	return s
}

func (p *Push) ref(name string) *Ref {
	if i := slices.IndexFunc(p.Refs, func(r *Ref) bool { return r.Ref == name }); i >= 0 {
		return p.Refs[i]
	}
	return nil
}

// splitCommits returns p's commits that other has too, and those that it lacks.
func (p *Push) splitCommits(other *Push) (shared, own []*Summary) {
	theirs, seen := map[string]bool{}, map[string]bool{}
	for _, r := range other.Ranges {
		for _, c := range r.Commits {
			theirs[c.ID] = true
		}
	}
	for _, r := range p.Ranges {
		for _, c := range r.Commits {
			switch {
			case seen[c.ID]:
			case theirs[c.ID]:
				shared = append(shared, c.Summary())
			default:
				own = append(own, c.Summary())
			}
			seen[c.ID] = true
		}
	}
	return shared, own
}

// versionOf returns p's range for one of the same refs or, since a branch can be renamed, with the same first commit.
func (p *Push) versionOf(r *Range) *Range {
	sameRef := func(own *Range) bool {
		return slices.ContainsFunc(own.Refs, func(ref string) bool { return slices.Contains(r.Refs, ref) })
	}
	sameStart := func(own *Range) bool {
		return len(own.Commits) > 0 && len(r.Commits) > 0 && own.Commits[0].ID == r.Commits[0].ID
	}
	for _, matches := range []func(*Range) bool{sameRef, sameStart} {
		if i := slices.IndexFunc(p.Ranges, matches); i >= 0 {
			return p.Ranges[i]
		}
	}
	return nil
}

// filesSince pairs the files of two net changes by where they end up, or else by where they come from.
func filesSince(earlier, later []*File) (files []FileSince) {
	add := func(was, now *File) {
		if f, differs := fileSince(was, now); differs {
			files = append(files, f)
		}
	}
	earlierByNew, earlierByOld := indexFiles(earlier)
	laterByNew, laterByOld := indexFiles(later)
	paired := map[*File]bool{}
	for _, now := range later {
		was := earlierByNew[now.New.Path]
		if was == nil {
			was = earlierByOld[now.Old.Path]
			// One push renames what the other deletes, and the new path has a pair of its own.
			if was != nil && now.isDeleted() && laterByNew[was.New.Path] != nil {
				continue
			}
		}
		paired[was] = true
		add(was, now)
	}
	for _, was := range earlier {
		if now := laterByOld[was.Old.Path]; !paired[was] && (now == nil || !was.isDeleted()) {
			add(was, now)
		}
	}
	slices.SortStableFunc(files, func(x, y FileSince) int { return strings.Compare(x.New.Path, y.New.Path) })
	return files
}

func indexFiles(files []*File) (byNew, byOld map[string]*File) {
	byNew, byOld = map[string]*File{}, map[string]*File{}
	for _, f := range files {
		byNew[f.New.Path], byOld[f.Old.Path] = f, f
	}
	return byNew, byOld
}

// fileSince compares two changes to a file. One that is nil leaves the file as the other found it.
func fileSince(was, now *File) (f FileSince, differs bool) {
	if was == nil {
		was = &File{Old: now.Old, New: now.Old}
	} else if now == nil {
		now = &File{Old: was.Old, New: was.Old}
	}
	f.File = &File{Old: was.New, New: now.New}
	switch {
	case f.Old.ID == f.New.ID:
	case was.Old.ID == now.Old.ID:
		f.Diff = interdiff(was.Hunks, now.Hunks)
	default:
		f.Diff, f.OfPatches = diffOfPatches(was.Hunks, now.Hunks), true
		// The same patch to another base gives another blob, and that is no news.
		isText := f.texts() == textPair{f.Old.ID, f.New.ID}
		if isText && f.Hunks == nil && was.Hunks != nil && f.Old.Path == f.New.Path && f.Old.Mode == f.New.Mode {
			return f, false
		}
	}
	return f, f.Old != f.New
}
