package review

import (
	"bufio"
	"bytes"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"agentapprovals/export/git/repo"
)

// content is what the last commit holds at the paths that changed on the way.
type content struct {
	ids  map[string]bool
	seed maphash.Seed
	// gone has the hashes of the added lines that it lacks.
	gone map[uint64]bool
}

func (c content) hash(line string) uint64 { return maphash.String(c.seed, strings.TrimSpace(line)) }

// has reports whether all that a change adds is still there. A line may have moved to another file.
func (c content) has(f *File) bool {
	if !f.New.isBlob() || c.ids[f.New.ID] {
		return true
	}
	for line := range f.addedLines() {
		if c.gone[c.hash(line)] {
			return false
		}
	}
	return f.New.SHA256 == ""
}

func (b *builder) keptContent(commits []*Commit, tip map[string]Version) (content, error) {
	c := content{ids: map[string]bool{}, seed: maphash.MakeSeed(), gone: map[uint64]bool{}}
	texts := map[string]bool{}
	for _, v := range tip {
		c.ids[v.ID] = true
		if known := b.blobs[v.ID]; known != nil && known.sha256 == "" && known.size <= repo.MaxOutput {
			texts[v.ID] = true
		}
	}
	for _, commit := range commits {
		for _, f := range commit.Files {
			if !c.ids[f.New.ID] {
				for line := range f.addedLines() {
					c.gone[c.hash(line)] = true
				}
			}
		}
	}
	if delete(c.gone, c.hash("")); len(c.gone) == 0 {
		return c, nil
	}
	return c, b.objects.each(slices.Collect(maps.Keys(texts)), func(_ int, o object) error {
		lines := bufio.NewScanner(o.content)
		for lines.Buffer(nil, repo.MaxOutput+1); len(c.gone) > 0 && lines.Scan(); {
			delete(c.gone, maphash.Bytes(c.seed, bytes.TrimSpace(lines.Bytes())))
		}
		return lines.Err()
	})
}
