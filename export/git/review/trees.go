package review

import (
	"encoding/hex"
	"path"
	"slices"
	"strconv"
	"strings"

	"agentapprovals/gate"
)

const maxPathBytes = 4096

// entry is a file or a folder in a tree. Its ID is in binary, as the tree has it.
type entry struct {
	name, id string
	mode     Mode
}

// key sorts as git does, which takes a folder's name to end in a slash.
func (e entry) key() string {
	if e.mode == folder {
		return e.name + "/"
	}
	return e.name
}

func (e entry) version(dir string) Version {
	return Version{Path: dir + e.name, Mode: e.mode, ID: hex.EncodeToString([]byte(e.id))}
}

// absent is the other side of a file that is added or deleted.
func (e entry) absent() entry { return entry{e.name, strings.Repeat("\x00", len(e.id)), Absent} }

func (b *builder) readTree(o object) ([]entry, error) {
	text, err := o.text("tree", &b.read)
	if err != nil {
		return nil, err
	}
	idBytes := len(o.id) / 2
	entries := make([]entry, 0, len(text)/(idBytes+len("100644 name\x00")))
	for text != "" {
		head, rest, _ := strings.Cut(text, "\x00")
		octal, name, _ := strings.Cut(head, " ")
		mode, err := strconv.ParseUint(octal, 8, 32)
		if err != nil || name == "" || len(rest) < idBytes {
			return nil, gate.Errorf(gate.CodeInvalid, "the tree %s is corrupt", o.id)
		}
		entries, text = append(entries, entry{name, rest[:idBytes], modeOf(mode)}), rest[idBytes:]
	}
	return entries, nil
}

// modeOf reads a mode as git does. Old repositories have some that git no longer writes.
func modeOf(bits uint64) Mode {
	switch kind := bits & 0o170000; {
	case kind == 0o040000:
		return folder
	case kind == 0o120000:
		return Symlink
	case kind != 0o100000:
		return Submodule
	case bits&0o100 != 0:
		return Executable
	}
	return Regular
}

// comparison is two trees, and where the files that differ between them go.
type comparison struct {
	old, new string
	files    *[]*File
}

// folderPair is a folder that differs. Its dir ends in a slash, or is empty at the top.
type folderPair struct {
	*comparison
	dir, oldID, newID string
}

// walkTrees lists the files that differ, and resolves the trees' names to IDs. git gathers a whole diff
// before it prints any, and a tiny pack can hold a billion paths, so we walk the trees and count as we go.
func (b *builder) walkTrees(all []*comparison) error {
	var level []folderPair
	for _, c := range all {
		level = append(level, folderPair{c, "", c.old, c.new})
	}
	for len(level) > 0 {
		var names []string
		for _, p := range level {
			names = append(names, p.oldID, p.newID)
		}
		var next []folderPair
		var before []entry
		err := b.objects.each(names, func(i int, o object) error {
			p := level[i/2]
			entries, err := b.readTree(o)
			switch {
			case err != nil:
				return err
			case i%2 == 0:
				if before = entries; p.dir == "" {
					p.old = o.id
				}
				return nil
			case p.dir == "":
				p.new = o.id
			case p.newID != "" && len(entries) == 0:
				return gate.Errorf(gate.CodeInvalid, "a commit has the empty folder %.200q, which no diff shows; make the commit again with `git commit`", p.dir)
			}
			below, err := b.compareFolder(p, before, entries)
			next = append(next, below...)
			return err
		})
		if err != nil {
			return err
		}
		level = next
	}
	for _, c := range all {
		slices.SortFunc(*c.files, func(x, y *File) int { return strings.Compare(x.New.Path, y.New.Path) })
	}
	return nil
}

// compareFolder adds the files that differ in one folder, and returns the folders that do.
func (b *builder) compareFolder(p folderPair, before, after []entry) (below []folderPair, err error) {
	for len(before)+len(after) > 0 {
		var from, to entry
		switch {
		case len(before) > 0 && len(after) > 0 && before[0].key() == after[0].key():
			from, to, before, after = before[0], after[0], before[1:], after[1:]
		case len(after) == 0 || len(before) > 0 && before[0].key() < after[0].key():
			from, to, before = before[0], before[0].absent(), before[1:]
		default:
			from, to, after = after[0].absent(), after[0], after[1:]
		}
		if from == to {
			continue
		}
		length := len(p.dir) + len(to.name)
		if length > maxPathBytes {
			return nil, gate.Errorf(gate.CodeLimit, "the commits' paths are longer than the limit of %d bytes; use shorter names or fewer folders", maxPathBytes)
		} else if err := b.changes.spend(1); err != nil {
			return nil, err
		} else if err := b.shown.spend(int64(length)); err != nil {
			return nil, err
		}
		f := &File{Old: from.version(p.dir), New: to.version(p.dir)}
		if from.mode == folder || to.mode == folder {
			below = append(below, folderPair{p.comparison, f.New.Path + "/", f.Old.tree(), f.New.tree()})
		} else {
			*p.files = append(*p.files, f)
		}
	}
	return below, nil
}

func (v Version) tree() string {
	if v.Mode == folder {
		return v.ID
	}
	return ""
}

// readTip returns what a commit has at the paths that change, and whatever in the folders above
// them could be part of a repository. It reads no other folder.
func (b *builder) readTip(commit string, changes []*File) (map[string]Version, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	// wanted maps each folder to the names in it.
	wanted := map[string]map[string]bool{}
	for _, f := range changes {
		for rest, known := f.New.Path, false; rest != "" && !known; {
			dir, name := path.Split(rest)
			if known = wanted[dir] != nil; !known {
				wanted[dir] = map[string]bool{}
			}
			wanted[dir][name], rest = true, strings.TrimSuffix(dir, "/")
		}
	}
	tip := map[string]Version{}
	for dirs, trees := []string{""}, []string{treeOf(commit)}; len(dirs) > 0; {
		var nextDirs, nextTrees []string
		err := b.objects.each(trees, func(i int, o object) error {
			entries, err := b.readTree(o)
			dir := dirs[i]
			names := wanted[dir]
			for _, e := range entries {
				if e.mode == folder && names[e.name] && wanted[dir+e.key()] != nil {
					nextDirs, nextTrees = append(nextDirs, dir+e.key()), append(nextTrees, e.version(dir).ID)
				}
				if isRepositoryPart(e.name) || e.mode != folder && (names[e.name] || strings.EqualFold(e.name, "HEAD")) {
					tip[dir+e.name] = e.version(dir)
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		dirs, trees = nextDirs, nextTrees
	}
	return tip, nil
}
